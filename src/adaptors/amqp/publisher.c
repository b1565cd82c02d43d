/* The store that publishes. A failed batch is published again in full, and the final store drops repeats. */
#include <idtally/amqp.h>

#include <stdlib.h>

#include "adaptors/amqp/link.h"
#include "adaptors/amqp/message.h"
#include "adaptors/common/pool.h"
#include "base/deadline.h"

enum {
    WINDOW_BYTES = 4 << 20 /* that share a deadline */
};

typedef struct publisher {
    idti_amqp_address address;
    char name[IDTI_STORE_NAME_MAX + 1];
    uint32_t timeout_ms;
    idti_pool turn; /* at the link */
    idti_amqp_link link;
    bool waiting; /* the last call failed with the link blocked, and left it open */
} publisher;

static int publish_next(publisher *self, idti_split *split, idti_text *body, uint64_t deadline) {
    unsigned partition;
    int status = idti_split_next(split, self->name, body, &partition);
    if (status)
        return status;
    char routing_key[12];
    snprintf(routing_key, sizeof routing_key, "%u", partition);
    amqp_basic_properties_t properties = {._flags = AMQP_BASIC_CONTENT_TYPE_FLAG,
                                          .content_type = amqp_cstring_bytes("application/x-idtally-batch")};
    const char *exchange = self->address.exchange;
    return idti_amqp_publish(&self->link, exchange ? exchange : "",
                             exchange ? routing_key : self->address.queue, &properties,
                             (amqp_bytes_t){body->length, body->data}, deadline);
}

/* A broker does not notice that a blocked connection was closed, so one is kept and waited on. Otherwise
 * each try during an alarm would leave another behind. */
static int await_confirms(publisher *self, uint64_t deadline) {
    int status = idti_amqp_await_confirms(&self->link, deadline);
    self->waiting = status == IDT_ERR_TIMEOUT && self->link.blocked;
    return status;
}

static int publish_all(publisher *self, idti_split split, uint64_t deadline) {
    const idti_amqp_address *address = &self->address;
    int status = self->link.state
                     ? await_confirms(self, deadline)
                     : idti_amqp_connect_publisher(&self->link, address,
                                                   address->exchange ? NULL : address->queue, deadline);
    idti_text body = {};
    for (size_t messages = 0, bytes = 0; !status && split.written < split.messages;) {
        status = publish_next(self, &split, &body, deadline);
        bytes += body.length;
        if (!status &&
            (++messages == IDTI_AMQP_WINDOW || bytes >= WINDOW_BYTES || split.written == split.messages)) {
            status = await_confirms(self, deadline);
            deadline = idti_deadline_in(self->timeout_ms);
            messages = bytes = 0;
        }
    }
    idti_text_free(&body);
    return status;
}

static int apply(void *context, const idt_store_part *part, uint64_t *rejects) {
    (void)rejects;
    publisher *self = context;
    uint64_t deadline = idti_deadline_in(self->timeout_ms);
    idti_split split;
    void **turn;
    int status = idti_split_start(&split, part, self->address.exchange);
    if (!status)
        status = idti_pool_take(&self->turn, deadline, &turn);
    if (!status) {
        /* A connection that has been idle may be stale, and gets one successor. */
        for (bool again = true; again;) {
            bool was_open = self->link.state;
            status = publish_all(self, split, deadline);
            again = status && was_open && self->link.broke;
            if (status && !self->waiting)
                idti_amqp_drop(&self->link);
        }
        idti_pool_give(&self->turn, turn);
    }
    free(split.order);
    return status ? status : IDT_STORE_DONE;
}

static void free_publisher(publisher *self) {
    idti_url_free(&self->address.url);
    free(self);
}

static void close_publisher(void *context) {
    idti_amqp_close(&((publisher *)context)->link);
    free_publisher(context);
}

static void abandon_publisher(void *context) {
    publisher *self = context;
    if (!self->turn.taken[0]) /* or the link may be half changed */
        idti_amqp_drop(&self->link);
    free_publisher(self);
}

int idt_amqp_open(const char *url, const idt_store_options *options, idt_store **store) {
    static const idt_store_functions functions = {
        .size = sizeof functions, .apply = apply, .close = close_publisher, .abandon = abandon_publisher};
    if (!store)
        return idti_fail_null("store");
    *store = NULL;
    idt_store_options settings;
    int status = idti_store_options_read(&settings, options);
    if (status)
        return status;
    if (settings.table || settings.key_column || settings.count_column)
        return idti_fail(IDT_ERR_ARGUMENT,
                         "a queue has no tables: give table and columns to the relay's store");
    publisher *self = calloc(1, sizeof *self);
    if (!self)
        return idti_fail_memory();
    memcpy(self->name, settings.name, strlen(settings.name));
    self->timeout_ms = settings.timeout_ms;
    idti_pool_init(&self->turn, 1);
    status = idti_amqp_address_read(&self->address, url, self->name);
    if (!status)
        status = idt_store_open(&functions, self, options, store);
    if (status)
        free_publisher(self);
    return status;
}
