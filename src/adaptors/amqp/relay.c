/* The relay. A message is acknowledged only once it is in the final store or confirmed in the queue beside,
 * so a failure at any point leaves it with the broker.
 *
 * A message that the store failed on is held and tried again, not handed back: a quorum queue counts each
 * return towards the limit at which it drops the message. */
#include <idtally/amqp.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "adaptors/amqp/link.h"
#include "adaptors/amqp/message.h"
#include "base/deadline.h"

enum {
    DEFAULT_PREFETCH = 16,
    DEFAULT_TIMEOUT_MS = 5000,
    HEARTBEAT_S = 60 /* none is served during an apply, and losing the connection costs only a redelivery */
};

struct idt_amqp_relay {
    idti_amqp_address address;
    idt_amqp_relay_options options;
    idt_store *store;
    pid_t process;
    atomic_uint_fast64_t applied, redelivered, set_aside, rejects, failures;
    pthread_mutex_t turn; /* guards the rest */
    idti_amqp_link consumer;
    idti_amqp_link aside; /* deliveries would come between a message and its confirm on the consumer's */
    uint64_t held_tag;    /* of the message in `body`; 0 if none */
    idti_text body;
};

static uint64_t answer_deadline(const idt_amqp_relay *relay) {
    return idti_deadline_in(relay->options.timeout_ms);
}

static int subscribe(idt_amqp_relay *relay) {
    const idti_amqp_address *address = &relay->address;
    idti_amqp_link *link = &relay->consumer;
    uint64_t deadline = answer_deadline(relay);
    amqp_bytes_t queue = amqp_cstring_bytes(address->queue);
    int status = idti_amqp_connect(link, address, HEARTBEAT_S, deadline);
    if (!status)
        status = idti_amqp_ensure_queue(link, address->queue, deadline);
    if (!status && address->exchange)
        status = idti_amqp_ensure_exchange(link, address->exchange, deadline);
    if (!status && address->exchange) {
        /* To a consistent-hash exchange, the binding key is the queue's weight. */
        amqp_queue_bind_t bind = {.queue = queue,
                                  .exchange = amqp_cstring_bytes(address->exchange),
                                  .routing_key = amqp_cstring_bytes("1")};
        status = idti_amqp_call(link, AMQP_QUEUE_BIND_METHOD, &bind, AMQP_QUEUE_BIND_OK_METHOD, deadline);
    }
    amqp_basic_qos_t limit = {.prefetch_count = (uint16_t)relay->options.prefetch};
    if (!status)
        status = idti_amqp_call(link, AMQP_BASIC_QOS_METHOD, &limit, AMQP_BASIC_QOS_OK_METHOD, deadline);
    if (!status)
        status = idti_amqp_call(link, AMQP_BASIC_CONSUME_METHOD, &(amqp_basic_consume_t){.queue = queue},
                                AMQP_BASIC_CONSUME_OK_METHOD, deadline);
    return status;
}

static int receive_content(idt_amqp_relay *relay, uint8_t type, amqp_frame_t *frame) {
    int status = idti_amqp_receive(&relay->consumer, frame, answer_deadline(relay));
    if (!status && frame->frame_type != type)
        return idti_fail(IDT_ERR_STORE, "RabbitMQ broke off a message");
    return status;
}

/* amqp_read_message has no deadline. */
static int receive_body(idt_amqp_relay *relay) {
    amqp_frame_t frame;
    idti_text_clear(&relay->body);
    int status = receive_content(relay, AMQP_FRAME_HEADER, &frame);
    for (uint64_t size = status ? 0 : frame.payload.properties.body_size; relay->body.length < size;) {
        status = receive_content(relay, AMQP_FRAME_BODY, &frame);
        if (status)
            return status;
        idti_text_bytes(&relay->body, frame.payload.body_fragment.bytes, frame.payload.body_fragment.len);
        if (relay->body.failed)
            return idti_fail_memory();
    }
    return status;
}

/* Sets `held_tag` if a message comes in time. */
static int receive_message(idt_amqp_relay *relay, uint32_t wait_ms) {
    int status = relay->consumer.state ? IDT_OK : subscribe(relay);
    for (uint64_t deadline = idti_deadline_in(wait_ms); !status;) {
        amqp_frame_t frame;
        status = idti_amqp_receive(&relay->consumer, &frame, deadline);
        if (status == IDT_ERR_TIMEOUT)
            return idt_set_error(IDT_OK, "");
        amqp_method_number_t method =
            !status && frame.frame_type == AMQP_FRAME_METHOD ? frame.payload.method.id : 0;
        if (method == AMQP_BASIC_CANCEL_METHOD)
            return idti_fail(IDT_ERR_STORE, "RabbitMQ: the queue %s was deleted or has failed",
                             relay->address.queue);
        if (method == AMQP_BASIC_DELIVER_METHOD) {
            const amqp_basic_deliver_t *delivery = frame.payload.method.decoded;
            relay->held_tag = delivery->delivery_tag;
            relay->redelivered += delivery->redelivered != 0;
            return receive_body(relay);
        }
    }
    return status;
}

/* The reason is the last error, and stays so. */
static int set_aside(idt_amqp_relay *relay) {
    char reason[IDTI_ERROR_SIZE], queue[IDTI_AMQP_NAME_SIZE];
    snprintf(reason, sizeof reason, "%s", idt_last_error());
    snprintf(queue, sizeof queue, "%s" IDTI_AMQP_ASIDE, relay->address.queue);
    amqp_table_entry_t header = {amqp_cstring_bytes("idtally-reason"),
                                 {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(reason)}}};
    amqp_basic_properties_t properties = {._flags = AMQP_BASIC_HEADERS_FLAG, .headers = {1, &header}};
    uint64_t deadline = answer_deadline(relay);
    idti_amqp_link *link = &relay->aside;
    int status = link->state ? IDT_OK : idti_amqp_connect_publisher(link, &relay->address, queue, deadline);
    if (!status)
        status = idti_amqp_publish(link, "", queue, &properties,
                                   (amqp_bytes_t){relay->body.length, relay->body.data}, deadline);
    if (!status)
        status = idti_amqp_await_confirms(link, deadline);
    if (status) {
        idti_amqp_drop(link);
        return status;
    }
    relay->set_aside++;
    idti_describe("moved a message to %s: %s", queue, reason);
    return IDT_OK;
}

static int deal_with_message(idt_amqp_relay *relay, uint32_t *outcome) {
    idti_message message;
    const char *name = idt_store_name(relay->store);
    int status = idti_message_read(relay->body.data, relay->body.length, &message);
    if (!status && strcmp(message.name, name) != 0)
        status =
            idti_fail(IDT_ERR_PARSE, "it counts \"%s\", but the store counts \"%s\"", message.name, name);
    if (!status && message.part.key_kind != idt_store_key_kind(relay->store))
        status = idti_fail(IDT_ERR_PARSE, "it has another key kind than the store");
    if (status == IDT_ERR_PARSE) {
        status = set_aside(relay);
        *outcome = IDT_RELAY_SET_ASIDE;
    } else if (!status) {
        uint64_t rejects;
        status = idt_store_apply_part(relay->store, &message.part, &rejects);
        relay->rejects += rejects;
        relay->applied += !status;
        *outcome = IDT_RELAY_APPLIED;
    }
    free(message.arrays);
    return status;
}

static int step(idt_amqp_relay *relay, uint32_t wait_ms, uint32_t *outcome) {
    int status = relay->held_tag ? IDT_OK : receive_message(relay, wait_ms);
    if (!status && relay->held_tag) {
        status = deal_with_message(relay, outcome);
        if (status)
            return status;
        status = idti_amqp_check(&relay->consumer, amqp_basic_ack(relay->consumer.state, IDTI_AMQP_CHANNEL,
                                                                  relay->held_tag, false));
    }
    relay->held_tag = 0;
    if (status)
        idti_amqp_drop(&relay->consumer);
    return status == IDT_ERR_NOT_FOUND ? IDT_ERR_STORE : status;
}

static int check_relay(const idt_amqp_relay *relay) {
    if (!relay)
        return idti_fail_null("relay");
    if (relay->process != getpid())
        return idti_fail(IDT_ERR_FORKED, "the relay was opened before a fork: open another in this process");
    return IDT_OK;
}

int idt_amqp_relay_step(idt_amqp_relay *relay, uint32_t wait_ms, uint32_t *outcome) {
    uint32_t done = IDT_RELAY_IDLE;
    int status = check_relay(relay);
    if (!status) {
        pthread_mutex_lock(&relay->turn);
        status = step(relay, wait_ms, &done);
        pthread_mutex_unlock(&relay->turn);
        relay->failures += status != IDT_OK;
    }
    if (outcome)
        *outcome = status ? IDT_RELAY_IDLE : done;
    return status;
}

int idt_amqp_relay_get_stats(idt_amqp_relay *relay, idt_amqp_relay_stats *stats) {
    int status = stats ? check_relay(relay) : idti_fail_null("stats");
    if (status)
        return status;
    idt_amqp_relay_stats result = {.applied = relay->applied,
                                   .redelivered = relay->redelivered,
                                   .set_aside = relay->set_aside,
                                   .rejects = relay->rejects,
                                   .failures = relay->failures};
    return idti_result_write(stats, &result, sizeof result);
}

int idt_amqp_relay_open(const char *url, idt_store *store, const idt_amqp_relay_options *options,
                        idt_amqp_relay **relay) {
    if (!relay)
        return idti_fail_null("relay");
    *relay = NULL;
    idt_amqp_relay_options settings;
    int status = store ? idti_options_read(&settings, sizeof settings, options) : idti_fail_null("store");
    if (status)
        return status;
    if (settings.prefetch > UINT16_MAX)
        return idti_fail(IDT_ERR_ARGUMENT, "prefetch must be 1 to %d", UINT16_MAX);
    if (!settings.prefetch)
        settings.prefetch = DEFAULT_PREFETCH;
    if (!settings.timeout_ms)
        settings.timeout_ms = DEFAULT_TIMEOUT_MS;
    idt_amqp_relay *made = malloc(sizeof *made);
    if (!made)
        return idti_fail_memory();
    *made = (idt_amqp_relay){
        .options = settings, .store = store, .process = getpid(), .turn = PTHREAD_MUTEX_INITIALIZER};
    status = idti_amqp_address_read(&made->address, url, idt_store_name(store));
    if (status)
        idt_amqp_relay_close(made);
    else
        *relay = made;
    return status;
}

void idt_amqp_relay_close(idt_amqp_relay *relay) {
    if (!relay)
        return;
    /* In a forked child the lock may be held for ever, by a step that left things half changed. */
    if (pthread_mutex_trylock(&relay->turn) == 0) {
        void (*end)(idti_amqp_link *) = relay->process == getpid() ? idti_amqp_close : idti_amqp_drop;
        end(&relay->consumer);
        end(&relay->aside);
        idti_text_free(&relay->body);
        pthread_mutex_unlock(&relay->turn);
    }
    idti_url_free(&relay->address.url);
    free(relay);
}
