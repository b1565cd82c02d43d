/* The queue through cut connections, an alarm, a frozen broker, a crash, and relays that are killed. */
#include <signal.h>
#include <unistd.h>

#include <idtally/sqlite.h>

#include "base/deadline.h"
#include "support/amqp_admin.h"
#include "support/crowd.h"
#include "support/proxy.h"

static const char *broker_url(void) {
    if (!test_server_url("rabbitmq"))
        skip();
    return test_server_url("rabbitmq");
}

/* Relays until the keys 1 to `count` have reached `total`, and then whatever repeats are left. */
static void assert_exact(test_queue *queue, size_t count, int64_t total) {
    idt_amqp_relay *relay = test_relay_open(queue->url, queue->final, 0);
    for (uint64_t deadline = idti_deadline_in(120000);;) {
        uint32_t outcome;
        assert_ok(idt_amqp_relay_step(relay, 200, &outcome));
        if (!outcome && !test_totals_other_than(queue->final, count, total))
            break;
        if (idti_monotonic_ns() >= deadline)
            fail_msg("%s, with %zu totals other than %lld", outcome ? "still relaying" : "the queue is empty",
                     (size_t)test_totals_other_than(queue->final, count, total), (long long)total);
    }
    idt_amqp_relay_close(relay);
    assert_int_equal(test_count_rejects(queue->final, 0), 0);
}

static void a_lost_confirm_or_acknowledgement_doubles_nothing(void **) {
    test_proxy *proxy = test_proxy_open(broker_url());
    test_queue queue = test_queue_open(test_proxy_url(proxy), "", (idt_store_options){});
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 100, 1);
    assert_ok(idt_store_apply(queue.publisher, batch));
    for (test_cut when = TEST_CUT_BEFORE; when <= TEST_CUT_LATE; when++) {
        batch->label = test_next_label(batch->label);
        test_proxy_cut(proxy, when, "IDTB", 0);
        assert_ok(idt_store_apply(queue.publisher, batch));
        test_proxy_settle(proxy);
    }
    assert_int_equal(test_proxy_cuts(proxy), 3);
    assert_in_range(test_amqp_declare(queue.name, NULL), 5, 6);

    idt_amqp_relay *relay = test_relay_open(queue.url, queue.final, 1);
    test_proxy_cut(proxy, TEST_CUT_BEFORE, "\x50", 0); /* the number of basic.ack */
    while (!test_relay_stats(relay).redelivered)
        test_relay_next(relay);
    idt_amqp_relay_close(relay);
    assert_exact(&queue, 100, 4);
    idt_batch_free(batch);
    test_queue_close(&queue);
    test_proxy_close(proxy);
}

/* The crash that this guards against loses only one new queue in twelve, so the order is what is tested. */
static void a_new_queue_gets_no_message_until_the_broker_has_synced_it(void **) {
    test_proxy *proxy = test_proxy_open(broker_url());
    test_queue queue = test_queue_open(test_proxy_url(proxy), "", (idt_store_options){});
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 100, 1);
    test_proxy_cut(proxy, TEST_CUT_AFTER, ".idtally-sync", 1);
    assert_int_equal(idt_store_apply(queue.publisher, batch), IDT_ERR_STORE);
    assert_int_equal(test_amqp_declare(queue.name, NULL), 0);
    assert_ok(idt_store_apply(queue.publisher, batch));
    assert_exact(&queue, 100, 1);
    idt_batch_free(batch);
    test_queue_close(&queue);
    test_proxy_close(proxy);
}

/* More than the sockets hold, so that the wait is in a write. */
static idt_batch *huge_batch(void) {
    enum {
        KEYS = 16000
    };
    idt_batch *batch;
    assert_ok(idti_batch_new(IDT_KEY_TEXT, KEYS, (size_t)KEYS * IDT_KEY_MAX, &batch));
    batch->label = test_first_label();
    for (uint64_t i = 0; i < KEYS; i++) {
        uint8_t key[IDT_KEY_MAX] = {};
        test_key(IDT_KEY_TEXT, i, key);
        idti_batch_append_key(batch, key, sizeof key, 1);
    }
    return batch;
}

static void apply_in_time(idt_store *store, const idt_batch *batch) {
    int status;
    while ((status = idt_store_apply(store, batch)) == IDT_ERR_TIMEOUT)
        continue;
    assert_ok(status);
}

static void an_alarm_or_a_frozen_broker_ends_in_a_time_out(void **) {
    test_queue queue =
        test_queue_open(broker_url(), "", (idt_store_options){.key_kind = IDT_KEY_TEXT, .timeout_ms = 1000});
    idt_batch *small = test_run_batch(test_first_label(), IDT_KEY_TEXT, 10, 1), *huge = huge_batch();
    apply_in_time(queue.publisher, small);
    small->label = test_next_label(small->label);

    test_server("starve", "rabbitmq");
    int statuses[5];
    for (size_t i = 0; i < 2; i++)
        statuses[i] = idt_store_apply(queue.publisher, small);
    bool named = strstr(idt_last_error(), "low on memory");
    test_server("feed", "rabbitmq");
    apply_in_time(queue.publisher, small);

    idt_amqp_relay *relay;
    assert_ok(idt_amqp_relay_open(queue.url, queue.final,
                                  &(idt_amqp_relay_options){sizeof(idt_amqp_relay_options), 0, 200}, &relay));
    test_server("freeze", "rabbitmq");
    statuses[2] = idt_store_apply(queue.publisher, huge);
    statuses[3] = idt_store_apply(queue.publisher, small); /* while it connects */
    statuses[4] = idt_amqp_relay_step(relay, 0, NULL);
    test_server("thaw", "rabbitmq");
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        assert_int_equal(statuses[i], IDT_ERR_TIMEOUT);
    assert_true(named);
    assert_exact(&queue, 10, 2);
    idt_amqp_relay_close(relay);
    idt_batch_free(small);
    idt_batch_free(huge);
    test_queue_close(&queue);
}

static pid_t fork_relay(const test_queue *queue) {
    pid_t child = test_fork();
    if (child)
        return child;
    idt_store *final = store_subject_open(&(store_subject){.url = queue->database, .open = idt_sqlite_open},
                                          (idt_store_options){.name = queue->name});
    idt_amqp_relay *relay;
    require(idt_amqp_relay_open(queue->url, final, NULL, &relay) == IDT_OK);
    for (;;)
        if (idt_amqp_relay_step(relay, 1000, NULL))
            test_sleep_us(50000);
}

static void kill_relay(pid_t relay) {
    kill(relay, SIGKILL);
    assert_int_equal(test_wait(relay), 128 + SIGKILL);
}

static void four_processes_stay_exact_through_killed_relays_and_a_crash(void **) {
    test_queue queue = test_queue_open(broker_url(), "", (idt_store_options){});
    test_crowd *crowd = test_crowd_start(&(store_subject){.url = queue.url, .open = idt_amqp_open},
                                         (idt_store_options){.name = queue.name});
    pid_t relays[] = {fork_relay(&queue), fork_relay(&queue)};
    uint64_t random = test_seed();
    for (uint64_t i = 0; i < test_scale(10, 300); i++) {
        test_crowd_await_success(crowd);
        test_sleep_us(test_random(&random) % 60000);
        kill_relay(relays[i % 2]);
        relays[i % 2] = fork_relay(&queue);
    }
    test_server("crash", "rabbitmq");
    test_crowd_await_failure(crowd);
    test_server("revive", "rabbitmq");
    int64_t total = test_crowd_finish(crowd);
    for (size_t i = 0; i < COUNT_OF(relays); i++)
        kill_relay(relays[i]);
    assert_exact(&queue, CROWD_KEYS, total);
    test_queue_close(&queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lost_confirm_or_acknowledgement_doubles_nothing),
        cmocka_unit_test(a_new_queue_gets_no_message_until_the_broker_has_synced_it),
        cmocka_unit_test(an_alarm_or_a_frozen_broker_ends_in_a_time_out),
        cmocka_unit_test(four_processes_stay_exact_through_killed_relays_and_a_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
