#include "support/test.h"

#if defined(IDT_WITH_AMQP) && defined(IDT_WITH_SQLITE)
#include <idtally/sqlite.h>

#include "base/deadline.h"
#include "support/amqp_admin.h"

enum {
    PATIENCE_MS = 60000
};

test_queue test_queue_open(const char *base, const char *parameters, idt_store_options options) {
    if (!base)
        skip();
    test_queue queue = {.database = test_path("final.db")};
    snprintf(queue.name, sizeof queue.name, "%s", test_new_name());
    snprintf(queue.url, sizeof queue.url, "%s?queue=%s&%s", base, queue.name, parameters);
    options.name = queue.name;
    queue.publisher = store_subject_open(&(store_subject){.url = queue.url, .open = idt_amqp_open}, options);
    options.timeout_ms = 0;
    queue.final =
        store_subject_open(&(store_subject){.url = queue.database, .open = idt_sqlite_open}, options);
    return queue;
}

void test_queue_close(test_queue *queue) {
    idt_store_close(queue->publisher);
    idt_store_close(queue->final);
    test_amqp_delete(queue->name);
}

idt_amqp_relay *test_relay_open(const char *url, idt_store *final, uint32_t prefetch) {
    idt_amqp_relay_options options = {
        .size = sizeof options, .prefetch = prefetch, .timeout_ms = PATIENCE_MS};
    idt_amqp_relay *relay;
    require(idt_amqp_relay_open(url, final, &options, &relay) == IDT_OK);
    require(idt_amqp_relay_step(relay, 0, NULL) == IDT_OK);
    return relay;
}

idt_amqp_relay_stats test_relay_stats(idt_amqp_relay *relay) {
    idt_amqp_relay_stats stats = {.size = sizeof stats};
    require(idt_amqp_relay_get_stats(relay, &stats) == IDT_OK);
    return stats;
}

uint32_t test_relay_next(idt_amqp_relay *relay) {
    uint32_t outcome;
    for (uint64_t deadline = idti_deadline_in(PATIENCE_MS);
         idt_amqp_relay_step(relay, 1000, &outcome) || !outcome;) {
        require(idti_monotonic_ns() < deadline);
        test_sleep_us(10000);
    }
    return outcome;
}

static idti_amqp_link connect_admin(void) {
    idti_amqp_address address;
    idti_amqp_link link;
    require(idti_amqp_address_read(&address, test_server_url("rabbitmq"), "admin") == IDT_OK);
    require(idti_amqp_connect_publisher(&link, &address, NULL, idti_deadline_in(PATIENCE_MS)) == IDT_OK);
    idti_url_free(&address.url);
    return link;
}

uint32_t test_amqp_declare(const char *queue, const amqp_table_t *arguments) {
    idti_amqp_link link = connect_admin();
    const amqp_queue_declare_ok_t *declared =
        amqp_queue_declare(link.state, IDTI_AMQP_CHANNEL, amqp_cstring_bytes(queue), !arguments, true, false,
                           false, arguments ? *arguments : amqp_empty_table);
    require(declared);
    uint32_t waiting = declared->message_count;
    idti_amqp_close(&link);
    return waiting;
}

void test_amqp_declare_exchange(const char *exchange) {
    idti_amqp_link link = connect_admin();
    require(idti_amqp_ensure_exchange(&link, exchange, idti_deadline_in(PATIENCE_MS)) == IDT_OK);
    idti_amqp_close(&link);
}

void test_amqp_delete(const char *queue) {
    idti_amqp_link link = connect_admin();
    require(amqp_queue_delete(link.state, IDTI_AMQP_CHANNEL, amqp_cstring_bytes(queue), false, false));
    idti_amqp_close(&link);
}

void test_amqp_put(const char *queue, const void *body, size_t length) {
    idti_amqp_link link = connect_admin();
    uint64_t deadline = idti_deadline_in(PATIENCE_MS);
    require(idti_amqp_publish(&link, "", queue, &(amqp_basic_properties_t){},
                              (amqp_bytes_t){length, (void *)body}, deadline) == IDT_OK);
    require(idti_amqp_await_confirms(&link, deadline) == IDT_OK);
    idti_amqp_close(&link);
}

amqp_message_t test_amqp_take(const char *queue) {
    idti_amqp_link link = connect_admin();
    amqp_message_t message;
    amqp_rpc_reply_t reply = amqp_basic_get(link.state, IDTI_AMQP_CHANNEL, amqp_cstring_bytes(queue), true);
    require(reply.reply_type == AMQP_RESPONSE_NORMAL && reply.reply.id == AMQP_BASIC_GET_OK_METHOD);
    require(amqp_read_message(link.state, IDTI_AMQP_CHANNEL, &message, 0).reply_type == AMQP_RESPONSE_NORMAL);
    idti_amqp_close(&link);
    return message;
}
#endif
