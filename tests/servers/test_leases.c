/* Worker leases and sequences on every server, also while the connection or the server fails. */
#include "support/lease_suite.h"

#include <idtally/mysql.h>
#include <idtally/postgres.h>
#include <idtally/redis.h>

#include "support/proxy.h"
#include "support/servers.h"

static lease_subject subject;

static idt_store *open_impatient(const char *url) {
    idt_store *store;
    assert_ok(subject.open(url, &(idt_store_options){sizeof(idt_store_options), .timeout_ms = 2000}, &store));
    return store;
}

static uint64_t await_number(idt_sequence *sequence) {
    uint64_t number;
    for (int tries = 0; idt_sequence_next(sequence, &number) != IDT_OK; test_sleep_us(50000))
        assert_in_range(tries++, 0, 600);
    return number;
}

static void both_outlast_a_frozen_server_and_a_crash(void **) {
    static const char *const faults[][2] = {{"freeze", "thaw"}, {"crash", "revive"}};
    idt_store *store = open_impatient(subject.url);
    idt_lease_options options = {sizeof options, fresh_label(), .workers = 1, .ttl_ms = 400,
                                 .wait_ms = 60000};
    idt_snowflake *generator;
    idt_sequence *sequence;
    assert_ok(idt_snowflake_open_leased(store, &options, NULL, &generator));
    uint64_t id = await_id(generator), number = 0;
    for (size_t i = 0; i <= COUNT_OF(faults); i++) {
        /* A new handle each time, which knows no floor of its own. */
        assert_ok(idt_sequence_open(store, options.pool, NULL, &sequence));
        uint64_t next_number = await_number(sequence), next_id = await_id(generator);
        assert_true(next_number > number && next_id > id);
        number = next_number, id = next_id;
        idt_sequence_close(sequence);
        if (i == COUNT_OF(faults))
            break;
        test_server(faults[i][0], subject.name);
        uint64_t last = await_stop(generator);
        id = last ? last : id;
        test_server(faults[i][1], subject.name);
    }
    assert_int_equal(lease_stats(generator).losses, 0);
    idt_snowflake_close(generator);
    idt_store_close(store);
}

static void cut_connections_repeat_no_number(void **) {
    if (strcmp(subject.name, "cluster") == 0)
        skip(); /* its nodes send clients past the proxy */
    char url[512];
    const char *without_tls = strstr(subject.url, "postgresql://") ? "?sslmode=disable"
                              : strstr(subject.url, "mysql://")    ? "?ssl-mode=DISABLED"
                                                                   : "";
    snprintf(url, sizeof url, "%s%s", subject.url, without_tls);
    test_proxy *proxy = test_proxy_open(url);
    idt_store *stores[] = {open_impatient(test_proxy_url(proxy)), open_impatient(subject.url)};
    const char *name = fresh_label();
    const char *markers[] = {name, "INSERT INTO idtally__sequences"};
    uint64_t numbers[12];
    size_t count = 0;
    for (test_cut cut = TEST_CUT_BEFORE; cut <= TEST_CUT_LATE; cut++)
        for (size_t i = 0; i < COUNT_OF(markers); i++)
            for (size_t direct = 0; direct < 2; direct++) {
                idt_sequence *sequence;
                assert_ok(idt_sequence_open(stores[direct], name, NULL, &sequence));
                test_proxy_cut(proxy, cut, direct ? NULL : markers[i], 0);
                numbers[count++] = await_number(sequence);
                test_proxy_settle(proxy);
                idt_sequence_close(sequence);
            }
    assert_true(test_proxy_cuts(proxy) >= 3);
    assert_no_repeats(numbers, count);
    assert_true(numbers[count - 1] > count); /* some reservations were made and never heard of */
    idt_store_close(stores[0]);
    idt_store_close(stores[1]);
    test_proxy_close(proxy);
}

int main(void) {
    static const lease_subject subjects[] = {
#ifdef IDT_WITH_POSTGRES
        {"postgres", .open = idt_postgres_open}, {"pgbouncer", .open = idt_postgres_open},
#endif
#ifdef IDT_WITH_MYSQL
        {"mariadb", .open = idt_mysql_open},     {"mysql", .open = idt_mysql_open},
#endif
#ifdef IDT_WITH_REDIS
        {"redis", .open = idt_redis_open},       {"valkey", .open = idt_redis_open},
        {"cluster", .open = idt_redis_open},
#endif
    };
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cut_connections_repeat_no_number),
        cmocka_unit_test(both_outlast_a_frozen_server_and_a_crash),
    };
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        subject = subjects[i];
        if (!(subject.url = test_server_url(subject.name)))
            continue;
        failed += lease_suite_run(&subject);
        failed += sequence_suite_run(&subject);
        failed += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failed;
}
