/* Exactly once while connections break and the server freezes, crashes and comes back. */
#include "base/deadline.h"
#include "store/store.h"
#include "support/crowd.h"
#include "support/proxy.h"
#include "support/servers.h"

static const char *server_of(const store_subject *subject) {
    return subject->server ? subject->server : subject->name;
}

static test_proxy *put_behind_proxy(store_subject *subject) {
    test_proxy *proxy = test_proxy_open(subject->plain_url ? subject->plain_url : subject->url);
    subject->url = test_proxy_url(proxy);
    return proxy;
}

static void apply_until_done(idt_store *store, const idt_batch *batch) {
    for (int tries = 0; idt_store_apply(store, batch); tries++) {
        if (tries == 600)
            test_abort(idt_last_error(), __FILE__, __LINE__);
        test_sleep_us(50000);
    }
}

static void a_connection_cut_around_any_commit_doubles_nothing(void **state) {
    store_subject subject = *(store_subject *)*state;
    test_proxy *proxy = put_behind_proxy(&subject);
    idt_store *store = store_subject_open(&subject, (idt_store_options){.part_keys = 10});
    idti_batch_label label = test_first_label();
    int64_t batches = 0;
    assert_ok(test_apply_one(store, 99, 1));
    for (test_cut when = TEST_CUT_BEFORE; when <= TEST_CUT_LATE; when++)
        for (unsigned part = 0; part < 3; part++, label = test_next_label(label)) {
            idt_batch *batch = test_run_batch(label, IDT_KEY_NUMBER, 30, 1);
            test_proxy_cut(proxy, when, subject.commit_marker, part);
            apply_until_done(store, batch);
            test_proxy_settle(proxy);
            assert_int_equal(test_proxy_cuts(proxy), ++batches);
            assert_int_equal(test_totals_other_than(store, 30, batches), 0);
            idt_batch_free(batch);
        }

    /* A number whose reply was lost is skipped, not handed out again. */
    uint64_t first, second = 0;
    assert_ok(idti_store_reserve(store, idt_store_name(store), 0, 1, &first));
    test_proxy_cut(proxy, TEST_CUT_AFTER, idt_store_name(store), 0);
    if (idti_store_reserve(store, idt_store_name(store), 0, 1, &second))
        assert_ok(idti_store_reserve(store, idt_store_name(store), 0, 1, &second));
    assert_int_equal(second, first + 2);
    idt_store_close(store);
    test_proxy_close(proxy);
}

static void a_frozen_server_times_out_every_call(void **state) {
    const store_subject *subject = *state;
    idt_store *patient = store_subject_open(subject, (idt_store_options){});
    idt_store_options options = {.name = idt_store_name(patient), .timeout_ms = 300};
    idt_store *connected = store_subject_open(subject, options),
              *fresh = store_subject_open(subject, options);
    idt_batch *small = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 1, 1);
    idt_batch *large = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 20000, 1);
    int64_t total;
    assert_ok(idt_store_apply(patient, small));
    apply_until_done(connected, small);
    idt_store_totals(connected, (uint64_t[]){1}, 1, &total);

    test_server("freeze", server_of(subject));
    uint64_t start = idti_monotonic_ns(), last;
    int statuses[] = {idt_store_apply(connected, large),
                      idt_store_totals(connected, (uint64_t[]){1}, 1, &total), idt_store_apply(fresh, large),
                      idti_store_reserve(fresh, "frozen", 0, 1, &last)};
    idt_store_close(fresh);
    uint64_t waited_ms = (idti_monotonic_ns() - start) / IDTI_NS_PER_MS;
    test_server("thaw", server_of(subject));
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        assert_int_equal(statuses[i], IDT_ERR_TIMEOUT);
    assert_in_range(waited_ms, 600, 10000);

    apply_until_done(patient, large);
    apply_until_done(connected, large);
    assert_int_equal(test_totals_other_than(patient, 20000, 1), 1);
    assert_int_equal(test_total(patient, 1), 2);
    idt_batch_free(small);
    idt_batch_free(large);
    idt_store_close(connected);
    idt_store_close(patient);
}

static void four_hosts_keep_exact_totals_through_it_all(void **state) {
    store_subject subject = *(store_subject *)*state;
    idt_store *reader = store_subject_open(&subject, (idt_store_options){});
    assert_int_equal(test_total(reader, 1), 0);
    test_proxy *proxy = put_behind_proxy(&subject);
    test_crowd *crowd = test_crowd_start(
        &subject, (idt_store_options){.name = idt_store_name(reader), .timeout_ms = 1000, .part_keys = 64});
    for (uint64_t round = 0; round < test_scale(1, 4); round++) {
        for (unsigned cut = 0; cut < test_scale(9, 30); cut++) {
            unsigned cuts = test_proxy_cuts(proxy);
            test_proxy_cut(proxy, (test_cut)(cut % 3), subject.commit_marker, cut % 4);
            while (test_proxy_cuts(proxy) == cuts)
                test_crowd_await_success(crowd);
        }
        test_server("freeze", server_of(&subject));
        test_crowd_await_failure(crowd);
        test_server("thaw", server_of(&subject));
        test_crowd_await_success(crowd);
        test_server("crash", server_of(&subject));
        test_server("revive", server_of(&subject));
        test_crowd_await_success(crowd);
    }
    int64_t total = test_crowd_finish(crowd);
    test_proxy_settle(proxy);
    assert_int_equal(test_totals_other_than(reader, CROWD_KEYS, total), 0);
    assert_int_equal(test_count_rejects(reader, 0), 0);
    test_proxy_close(proxy);
    idt_store_close(reader);
}

int store_faults_run(const store_subject *subject) {
    const struct CMUnitTest tests[] = {
        subject_test(a_connection_cut_around_any_commit_doubles_nothing),
        subject_test(a_frozen_server_times_out_every_call),
        subject_test(four_hosts_keep_exact_totals_through_it_all),
    };
    return cmocka_run_group_tests_name(subject->name, tests, NULL, NULL);
}
