/* The publishing store and the relay on a healthy broker. */
#include <unistd.h>

#include "support/amqp_admin.h"
#include "support/failing_memory.h"

static test_queue open_queue(const char *parameters, uint32_t kind) {
    return test_queue_open(test_server_url("rabbitmq"), parameters, (idt_store_options){.key_kind = kind});
}

static amqp_table_entry_t text_argument(const char *name, const char *value) {
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(value)}}};
}

static void await_applied(idt_amqp_relay *relay, uint64_t messages) {
    while (test_relay_stats(relay).applied < messages)
        assert_int_equal(test_relay_next(relay), IDT_RELAY_APPLIED);
}

static void batches_of_every_kind_arrive_once(void **) {
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        test_queue queue = open_queue("", kind);
        size_t count = test_scale(12000, 300000);
        idt_batch *large = test_run_batch(test_first_label(), kind, count, 3);
        idt_batch *empty = test_run_batch(test_next_label(large->label), kind, 0, 0);
        const idt_batch *offers[] = {large, empty, large};
        for (size_t i = 0; i < COUNT_OF(offers); i++)
            assert_ok(idt_store_apply(queue.publisher, offers[i]));
        assert_ok(test_apply_one(queue.publisher, 1, INT64_MAX));
        assert_int_equal(test_amqp_declare(queue.name, NULL), 32 + 1 + 32 + 1);

        idt_amqp_relay *relay = test_relay_open(queue.url, queue.final, 0);
        await_applied(relay, 66);
        assert_int_equal(test_relay_stats(relay).rejects, 1);
        idt_amqp_relay_close(relay);
        assert_int_equal(test_totals_other_than(queue.final, count, 3), 0);
        assert_int_equal(test_amqp_declare(queue.name, NULL), 0);
        idt_batch_free(large);
        idt_batch_free(empty);
        test_queue_close(&queue);
    }
}

static void an_exchange_spreads_keys_over_queues_that_may_change(void **) {
    char exchange[64], other_url[400];
    snprintf(exchange, sizeof exchange, "exchange=%s", test_new_name());
    test_queue queue = open_queue(exchange, IDT_KEY_NUMBER);
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 1000, 1);
    assert_fails(idt_store_apply(queue.publisher, batch), IDT_ERR_STORE, "no exchange");
    test_amqp_declare_exchange(strchr(exchange, '=') + 1);
    assert_fails(idt_store_apply(queue.publisher, batch), IDT_ERR_STORE, "to no queue");

    idt_amqp_relay_close(test_relay_open(queue.url, queue.final, 0));
    assert_ok(idt_store_apply(queue.publisher, batch));
    snprintf(other_url, sizeof other_url, "%s?%s", test_server_url("rabbitmq"), exchange);
    idt_amqp_relay *other = test_relay_open(other_url, queue.final, 0);
    assert_ok(idt_store_apply(queue.publisher, batch)); /* a repeat, some of it to the new queue */
    uint32_t moved = 64 - test_amqp_declare(queue.name, NULL);
    assert_in_range(moved, 1, 31);
    await_applied(other, moved);
    assert_in_range(test_totals_other_than(queue.final, 1000, 1), 1, 999);
    idt_amqp_relay *relay = test_relay_open(queue.url, queue.final, 0);
    await_applied(relay, 64 - moved);
    assert_int_equal(test_totals_other_than(queue.final, 1000, 1), 0);
    idt_amqp_relay_close(relay);
    idt_amqp_relay_close(other);
    idt_batch_free(batch);
    test_queue_close(&queue);
}

static void a_full_queue_fails_the_flush(void **) {
    test_queue queue = open_queue("", IDT_KEY_NUMBER);
    amqp_table_entry_t limits[] = {{amqp_cstring_bytes("x-max-length"), {AMQP_FIELD_KIND_I32, {.i32 = 1}}},
                                   text_argument("x-overflow", "reject-publish")};
    test_amqp_declare(queue.name, &(amqp_table_t){2, limits});
    assert_ok(test_apply_one(queue.publisher, 1, 1));
    assert_fails(test_apply_one(queue.publisher, 1, 1), IDT_ERR_STORE, "full");
    amqp_message_t message = test_amqp_take(queue.name);
    assert_int_equal(message.properties.delivery_mode, AMQP_DELIVERY_PERSISTENT);
    amqp_destroy_message(&message);
    assert_ok(test_apply_one(queue.publisher, 1, 1));
    test_queue_close(&queue);
}

static void messages_of_a_relay_that_died_come_later_and_count(void **) {
    test_queue queue = open_queue("", IDT_KEY_NUMBER);
    idt_amqp_relay *first = test_relay_open(queue.url, queue.final, 2);
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 1, 1);
    for (int i = 0; i < 5; i++, batch->label = test_next_label(batch->label)) {
        batch->deltas[0] = 1 << i;
        assert_ok(idt_store_apply(queue.publisher, batch));
    }
    assert_int_equal(test_amqp_declare(queue.name, NULL), 3);
    idt_amqp_relay *second = test_relay_open(queue.url, queue.final, 2);
    await_applied(second, 3);
    assert_int_equal(test_total(queue.final, 1), 4 + 8 + 16);
    idt_amqp_relay_close(first);
    await_applied(second, 5);
    assert_int_equal(test_total(queue.final, 1), 31);
    assert_int_equal(test_relay_stats(second).redelivered, 2);
    idt_amqp_relay_close(second);
    idt_batch_free(batch);
    test_queue_close(&queue);
}

static int apply_unless_down(void *context, const idt_store_part *part, uint64_t *rejects) {
    idt_store *final = *(idt_store **)context;
    if (!final)
        return idt_set_error(IDT_ERR_PARSE,
                             "the database is down"); /* no status of a store blames the message */
    return idt_store_apply_part(final, part, rejects) ? IDT_ERR_STORE : IDT_STORE_DONE;
}

static void a_message_is_held_while_the_store_is_down(void **) {
    test_queue queue = open_queue("", IDT_KEY_NUMBER);
    amqp_table_entry_t quorum[] = {
        text_argument("x-queue-type", "quorum"),
        {amqp_cstring_bytes("x-delivery-limit"), {AMQP_FIELD_KIND_I32, {.i32 = 2}}}};
    test_amqp_declare(queue.name, &(amqp_table_t){2, quorum});
    idt_store *final = NULL, *flaky;
    assert_ok(idt_store_open(
        &(idt_store_functions){.size = sizeof(idt_store_functions), .apply = apply_unless_down}, &final,
        &(idt_store_options){.size = sizeof(idt_store_options), .name = queue.name}, &flaky));
    for (int round = 0; round < 2; round++) {
        idt_amqp_relay *relay;
        assert_ok(idt_amqp_relay_open(queue.url, flaky, NULL, &relay));
        if (round == 0)
            assert_ok(test_apply_one(queue.publisher, 1, 5));
        for (int i = 0; i < 30; i++)
            assert_fails(idt_amqp_relay_step(relay, 60000, NULL), IDT_ERR_PARSE, "is down");
        assert_int_equal(test_relay_stats(relay).failures, 30);
        if (round == 1) {
            final = queue.final;
            await_applied(relay, 1);
        }
        idt_amqp_relay_close(relay);
    }
    assert_int_equal(test_total(queue.final, 1), 5);
    idt_store_close(flaky);
    test_queue_close(&queue);
}

static void what_the_store_cannot_take_is_set_aside_whole(void **) {
    test_queue queue = open_queue("", IDT_KEY_NUMBER);
    idt_amqp_relay *relay = test_relay_open(queue.url, queue.final, 0);
    store_subject subject = {.url = queue.url, .open = idt_amqp_open};
    idt_store *likes = store_subject_open(&subject, (idt_store_options){.name = "likes"});
    idt_store *text =
        store_subject_open(&subject, (idt_store_options){.name = queue.name, .key_kind = IDT_KEY_TEXT});
    static char large[300000] = "IDTB\2";
    test_amqp_put(queue.name, large, sizeof large);
    test_amqp_put(queue.name, "", 0);
    assert_ok(test_apply_one(text, 1, 1));
    assert_ok(test_apply_one(likes, 1, 7));
    assert_ok(test_apply_one(queue.publisher, 1, 5));
    static const char *const causes[] = {"version 2", "not an idtally batch", "key kind", "counts \"likes\""};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        assert_int_equal(test_relay_next(relay), IDT_RELAY_SET_ASIDE);
        assert_non_null(strstr(idt_last_error(), causes[i]));
    }
    assert_int_equal(test_relay_next(relay), IDT_RELAY_APPLIED);
    assert_int_equal(test_relay_stats(relay).set_aside, 4);
    idt_amqp_relay_close(relay);
    assert_int_equal(test_total(queue.final, 1), 5);
    assert_int_equal(test_amqp_declare(queue.name, NULL), 0);

    char aside[64];
    snprintf(aside, sizeof aside, "%s.aside", queue.name);
    assert_int_equal(test_amqp_declare(aside, NULL), 4);
    amqp_message_t message = test_amqp_take(aside);
    assert_int_equal(message.body.len, sizeof large);
    assert_memory_equal(message.body.bytes, large, sizeof large);
    amqp_bytes_t reason = message.properties.headers.entries[0].value.value.bytes;
    assert_non_null(memmem(reason.bytes, reason.len, causes[0], strlen(causes[0])));
    amqp_destroy_message(&message);
    idt_store_close(likes);
    idt_store_close(text);
    test_queue_close(&queue);
}

static void a_deleted_queue_is_noticed_and_made_again(void **) {
    test_queue queue = open_queue("", IDT_KEY_NUMBER);
    idt_amqp_relay *relay = test_relay_open(queue.url, queue.final, 0);
    assert_ok(test_apply_one(queue.publisher, 1, 1));
    await_applied(relay, 1);
    test_amqp_delete(queue.name);
    assert_fails(idt_amqp_relay_step(relay, 60000, NULL), IDT_ERR_STORE, "deleted");
    assert_fails(test_apply_one(queue.publisher, 1, 100), IDT_ERR_STORE, "to no queue");
    assert_ok(test_apply_one(queue.publisher, 1, 2));
    await_applied(relay, 2);
    assert_int_equal(test_total(queue.final, 1), 3);
    idt_amqp_relay_close(relay);
    test_queue_close(&queue);
}

static void tls_connections_outlive_a_child_that_closes_them(void **) {
    char authority[200];
    snprintf(authority, sizeof authority, "cacert=%s", getenv("IDT_TLS_CA"));
    test_queue queue = test_queue_open(test_server_url("rabbitmq_tls"), authority, (idt_store_options){});
    idt_amqp_relay *relay = test_relay_open(queue.url, queue.final, 0);
    assert_ok(test_apply_one(queue.publisher, 1, 1));
    pid_t child = test_fork();
    if (!child) {
        require(idt_amqp_relay_step(relay, 0, NULL) == IDT_ERR_FORKED);
        require(test_apply_one(queue.publisher, 1, 100) == IDT_ERR_FORKED);
        idt_amqp_relay_close(relay);
        idt_store_close(queue.publisher);
        _exit(0);
    }
    assert_int_equal(test_wait(child), 0);
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 9000, 2);
    assert_ok(idt_store_apply(queue.publisher, batch));
    await_applied(relay, 2);
    assert_int_equal(test_total(queue.final, 1), 3);
    assert_int_equal(test_relay_stats(relay).failures, 0);
    idt_batch_free(batch);
    idt_amqp_relay_close(relay);
    test_queue_close(&queue);
}

static void assert_refused(const char *url, const char *cause) {
    idt_store *store =
        store_subject_open(&(store_subject){.url = url, .open = idt_amqp_open}, (idt_store_options){});
    assert_fails(test_apply_one(store, 1, 1), IDT_ERR_STORE, cause);
    assert_null(strstr(idt_last_error(), "w0rd"));
    idt_store_close(store);
}

static void a_wrong_password_or_certificate_is_refused(void **) {
    const char *plain = test_server_url("rabbitmq"), *tls = test_server_url("rabbitmq_tls");
    if (!plain)
        skip();
    require(plain);
    char url[300];
    snprintf(url, sizeof url, "amqp://idtally:passw0rd%s", strchr(plain, '@'));
    assert_refused(url, "ACCESS_REFUSED");
    snprintf(url, sizeof url, "%s/nowhere", plain);
    assert_refused(url, "nowhere");
    snprintf(url, sizeof url, "amqps%s?cacert=%s", strchr(plain, ':'), getenv("IDT_TLS_CA"));
    assert_refused(url, "SSL");
    assert_refused(tls, "cert");
    snprintf(url, sizeof url, "amqps://idtally:passw0rd@localhost%s?cacert=%s", strrchr(tls, ':'),
             getenv("IDT_TLS_CA"));
    assert_refused(url, "hostname");
}

static void each_allocation_may_fail(void **) {
    test_queue queue = open_queue("", IDT_KEY_NUMBER);
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 500, 1);
    for (long allowed = 0, status = 1; status; allowed++) {
        idt_amqp_relay *relay = NULL;
        allocations_left = allowed;
        status = idt_store_apply(queue.publisher, batch);
        status = status ? status : idt_amqp_relay_open(queue.url, queue.final, NULL, &relay);
        status = status ? status : idt_amqp_relay_step(relay, 60000, NULL);
        allocations_left = -1;
        assert_true(status == IDT_OK || status == IDT_ERR_MEMORY);
        idt_amqp_relay_close(relay);
    }
    assert_int_equal(test_totals_other_than(queue.final, 500, 1), 0);
    idt_batch_free(batch);
    test_queue_close(&queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_of_every_kind_arrive_once),
        cmocka_unit_test(an_exchange_spreads_keys_over_queues_that_may_change),
        cmocka_unit_test(a_full_queue_fails_the_flush),
        cmocka_unit_test(messages_of_a_relay_that_died_come_later_and_count),
        cmocka_unit_test(a_message_is_held_while_the_store_is_down),
        cmocka_unit_test(what_the_store_cannot_take_is_set_aside_whole),
        cmocka_unit_test(a_deleted_queue_is_noticed_and_made_again),
        cmocka_unit_test(tls_connections_outlive_a_child_that_closes_them),
        cmocka_unit_test(a_wrong_password_or_certificate_is_refused),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
