/* What is particular to Redis and Valkey: the stored layout, the ledger's bounds, and the server's traps. */
#include <signal.h>
#include <time.h>

#include <idtally/uuid.h>

#include "store/store.h"
#include "support/failing_memory.h"
#include "support/redis_admin.h"

#define assert_redis(expected, ...) assert_string_equal(test_redis(*state, __VA_ARGS__), expected)
#define LEDGER "idtally:{%s/0}:totals:ledger"
#define TOTALS "idtally:{%s/0}:totals"
#define BATCH "00000000-0006-0000-0000-000000000000"
#define SOURCE "00000000-0000-0000-0000-000000000007"

static idt_store *open_numbers(void **state, const char *rest) {
    return test_redis_open(*state, rest, (idt_store_options){});
}

static void apply_as(idt_store *store, idti_batch_label label, size_t keys) {
    idt_batch *batch = test_run_batch(label, IDT_KEY_NUMBER, keys, 1);
    assert_ok(idt_store_apply(store, batch));
    idt_batch_free(batch);
}

static void version_1_of_the_layout_is_read_and_written(void **state) {
    idt_store *store = open_numbers(state, "");
    const char *name = idt_store_name(store);
    test_redis(*state, "HSET " LEDGER " layout %s " SOURCE " %s " SOURCE "/" BATCH " %s", name,
               "1 shards=1 keys=number utc_offset_s=0 group_separator=0",
               "{\"bounds\":[\"00000000000000000001\",\"00000000000000000006\"],\"newest\":6,\"finished\":5,"
               "\"used\":5,"
               "\"horizon\":-1}",
               "{\"parts\":\"1\",\"left\":1,\"done\":{\"0/1\":2},\"last\":\"2\"}");
    test_redis(*state, "HSET " TOTALS " 1 10 2 10 3 9", name);
    test_redis(*state, "ZADD idtally:{%s/0}:totals:rejects 1700000000000001 %s", name,
               "1700000000000001 2 -4 " SOURCE " 18446744073709551615");

    idti_batch_label label = {.source[15] = 7, .sequence = 5};
    apply_as(store, label, 3);
    label.sequence = label.id[5] = 6;
    uint8_t included[3];
    int64_t totals[3];
    assert_ok(test_read(store, (uint64_t[]){3, 2, 1}, 3, &label, totals, included));
    assert_memory_equal(included, ((uint8_t[]){0, 1, 1}), 3);
    apply_as(store, label, 3);
    assert_redis("1 10 2 10 3 10", "HGETALL " TOTALS, name);
    assert_redis("0", "HEXISTS " LEDGER " " SOURCE "/" BATCH, name);
    assert_non_null(strstr(test_redis(*state, "HGET " LEDGER " " SOURCE, name),
                           "\"bounds\":[\"00000000000000000001\",\"00000000000000000007\"]"));
    idt_store_reject reject;
    size_t count;
    assert_ok(idt_store_rejects(store, 0, &reject, 1, &count));
    assert_true(count == 1 && reject.number == UINT64_MAX && reject.delta == -4 &&
                reject.time_ms == 1700000000000);

    uint64_t last;
    idt_store_lease lease = {.pool = name, .first_worker = 3, .last_worker = 3, .ttl_ms = 9000, .owner = 1};
    test_redis(*state, "HSET idtally:lease:%s version 1 3 %s", name, "0 41 0 00000009007199254740993");
    test_redis(*state, "HSET idtally:sequence:%s version 1 value 9007199254740992", name);
    assert_ok(idti_store_lease_take(store, &lease));
    assert_true(lease.fence == 42 && lease.ceiling == 9007199254740993);
    assert_ok(idti_store_reserve(store, name, 0, 1, &last));
    assert_int_equal(last, 9007199254740993);
    idt_store_close(store);

    store = test_redis_open(*state, "?shards=16", (idt_store_options){.key_kind = IDT_KEY_TEXT});
    assert_ok(test_apply_keys(store, (const void *[]){"123456789"}, (size_t[]){9}, (int64_t[]){4}, 1));
    assert_redis("4", "HGET idtally:{%s/3}:totals 123456789", idt_store_name(store)); /* its CRC is 0x31c3 */
    idt_store_close(store);
}

static void another_layout_is_refused_and_left_alone(void **state) {
    idt_store *first = open_numbers(state, "?shards=4");
    const char *name = idt_store_name(first);
    assert_ok(test_apply_one(first, 9, 5));
    idt_store *follower = test_redis_open(*state, "", (idt_store_options){.name = name});
    idt_store *wider = test_redis_open(*state, "?shards=8", (idt_store_options){.name = name});
    idt_store *text =
        test_redis_open(*state, "", (idt_store_options){.name = name, .key_kind = IDT_KEY_TEXT});
    int64_t total;
    assert_fails(test_apply_one(wider, 9, 1), IDT_ERR_STORE, "shards=4");
    assert_fails(test_apply_one(text, 9, 1), IDT_ERR_STORE, "keys=number");
    assert_fails(test_read(text, (uint64_t[]){9}, 1, NULL, &total, NULL), IDT_ERR_STORE, "keys=number");
    assert_int_equal(test_total(follower, 9), 5);

    test_redis(*state, "HSET " LEDGER " layout 2", name);
    test_redis(*state, "HSET idtally:lease:%s version 2", name);
    test_redis(*state, "HSET idtally:sequence:%s version 2", name);
    assert_fails(test_apply_one(first, 9, 1), IDT_ERR_STORE, "layout in Redis is now");
    assert_fails(test_apply_one(first, 9, 1), IDT_ERR_STORE, "newer");
    assert_fails(idti_store_lease_take(first, &(idt_store_lease){.pool = name, .ttl_ms = 1, .owner = 1}),
                 IDT_ERR_STORE, "newer");
    assert_fails(idti_store_reserve(first, name, 0, 1, &(uint64_t){0}), IDT_ERR_STORE, "newer");
    idt_store *all[] = {first, follower, wider, text};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        idt_store_close(all[i]);
}

static void reading_creates_nothing(void **state) {
    idt_store *store = open_numbers(state, "");
    assert_int_equal(test_total(store, 1), 0);
    assert_int_equal(test_count_rejects(store, 0), 0);
    assert_redis("", "KEYS *%s*", idt_store_name(store));
    idt_store_close(store);
}

static void a_value_that_is_no_integer_is_a_reject_and_a_wrong_type_an_error(void **state) {
    idt_store *store = open_numbers(state, "");
    const char *name = idt_store_name(store);
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 3, 1);
    test_redis(*state, "SET " TOTALS " text", name);
    assert_fails(idt_store_apply(store, batch), IDT_ERR_STORE, "WRONGTYPE");
    test_redis(*state, "DEL " TOTALS, name);
    test_redis(*state, "HSET " TOTALS " 2 many", name);
    assert_ok(idt_store_apply(store, batch));
    assert_redis("1 many 1", "HMGET " TOTALS " 1 2 3", name);
    assert_int_equal(test_count_rejects(store, IDT_REJECT_REFUSED), 1);
    assert_fails(idt_store_totals(store, (uint64_t[]){2}, 1, &(int64_t){0}), IDT_ERR_STORE,
                 "no 64-bit integer");
    idt_batch_free(batch);
    idt_store_close(store);
}

static void large_numbers_never_pass_through_a_double(void **state) {
    idt_store *store = open_numbers(state, "");
    uint64_t keys[] = {1, 2, 3, 4};
    int64_t deltas[] = {(1ll << 53) + 1, 100000000000000000, INT64_MAX, INT64_MIN}, totals[4];
    idti_batch_label label = test_first_label();
    label.sequence = INT64_MAX;
    idt_batch *batch = test_batch(label, IDT_KEY_NUMBER, keys, deltas, 4);
    assert_ok(idt_store_apply(store, batch));
    assert_ok(idt_store_apply(store, batch));
    uint8_t included[4];
    assert_ok(test_read(store, keys, 4, &label, totals, included));
    assert_memory_equal(totals, deltas, sizeof totals);
    label.sequence--;
    apply_as(store, label, 1);
    assert_int_equal(test_total(store, 1), (1ll << 53) + 2);
    idt_batch_free(batch);
    idt_store_close(store);
}

static void a_piece_may_hold_more_than_lua_unpacks_and_needs_no_script_cache(void **state) {
    idt_store *store = test_redis_open(*state, "", (idt_store_options){.part_keys = 20000});
    apply_as(store, test_first_label(), 20000);
    assert_redis("OK", "SCRIPT FLUSH");
    apply_as(store, test_first_label(), 20000);
    assert_int_equal(test_totals_other_than(store, 20000, 2), 0);
    idt_store_close(store);
}

static void a_full_or_refusing_server_takes_nothing_and_rejects_nothing(void **state) {
    idt_store *store = open_numbers(state, "");
    assert_ok(test_apply_one(store, 1, 1));
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 5000, 1);
    assert_redis("OK", "CONFIG SET maxmemory 1");
    int status = idt_store_apply(store, batch);
    assert_redis("OK", "CONFIG SET maxmemory 0");
    assert_fails(status, IDT_ERR_STORE, "OOM");
    assert_redis("OK", "CONFIG SET min-replicas-to-write 1");
    status = idt_store_apply(store, batch);
    assert_redis("OK", "CONFIG SET min-replicas-to-write 0");
    assert_fails(status, IDT_ERR_STORE, "NOREPLICAS");
    assert_int_equal(test_totals_other_than(store, 5000, 0), 1);
    assert_ok(idt_store_apply(store, batch));
    assert_int_equal(test_totals_other_than(store, 5000, 1), 1);
    assert_int_equal(test_count_rejects(store, 0), 0);
    idt_batch_free(batch);
    idt_store_close(store);
}

static void a_server_that_evicts_is_refused_unless_allowed(void **state) {
    idt_store *store = open_numbers(state, ""), *allowed = open_numbers(state, "?allow_eviction=1");
    assert_redis("OK", "CONFIG SET maxmemory 10gb maxmemory-policy allkeys-lru");
    int statuses[] = {test_apply_one(allowed, 1, 1),
                      idt_store_totals(store, (uint64_t[]){1}, 1, &(int64_t){0}),
                      idti_store_reserve(store, "evicted", 0, 1, &(uint64_t){0})};
    int status = test_apply_one(store, 1, 1);
    assert_redis("OK", "CONFIG SET maxmemory-policy volatile-lru");
    assert_memory_equal(statuses, ((int[]){IDT_OK, IDT_OK, IDT_ERR_STORE}), sizeof statuses);
    assert_fails(status, IDT_ERR_STORE, "maxmemory-policy");

    /* That policy evicts only keys with an expiry, and ours have none. */
    const char *name = idt_store_name(store);
    assert_ok(test_apply_one(store, 1, 1));
    assert_ok(idti_store_lease_take(store, &(idt_store_lease){.pool = name, .ttl_ms = 9000, .owner = 1}));
    assert_redis("OK", "CONFIG SET maxmemory 0 maxmemory-policy noeviction");
    assert_redis("-1", "TTL " LEDGER, name);
    assert_redis("-1", "TTL idtally:lease:%s", name);
    idt_store_close(store);
    idt_store_close(allowed);
}

static idt_store *open_as(void **state, const char *login, const char *rest) {
    char url[200];
    snprintf(url, sizeof url, "redis://%s%s%s", login, strchr(test_redis_url(*state, ""), '@'), rest);
    return store_subject_open(&(store_subject){.url = url, .open = idt_redis_open}, (idt_store_options){});
}

static void accounts_databases_and_sockets_are_honoured(void **state) {
    idt_store *store = open_as(state, ":not-the-secret", "");
    assert_fails(test_apply_one(store, 1, 1), IDT_ERR_STORE, "WRONGPASS");
    assert_null(strstr(idt_last_error(), "not-the-secret"));
    idt_store_close(store);
    store = open_as(state, "", "");
    assert_fails(test_apply_one(store, 1, 1), IDT_ERR_STORE, "NOAUTH");
    idt_store_close(store);

    assert_redis("OK", "ACL SETUSER limited reset on >pw ~idtally:* +@all -@dangerous -hincrby");
    store = open_as(state, "limited:pw", "/5");
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 300, 1);
    batch->deltas[299] = INT64_MAX; /* only this one needs HINCRBY, so the script stops half way */
    assert_fails(idt_store_apply(store, batch), IDT_ERR_STORE, "Redis: ");
    assert_in_range(test_totals_other_than(store, 300, 0), 1, 299);
    assert_redis("OK", "ACL SETUSER limited +hincrby");
    assert_ok(idt_store_apply(store, batch));
    assert_int_equal(test_totals_other_than(store, 299, 1), 0);
    assert_int_equal(test_total(store, 300), INT64_MAX);
    assert_int_equal(test_count_rejects(store, 0), 0);
    assert_redis("", "KEYS *%s*", idt_store_name(store));
    assert_non_null(strstr(test_redis(*state, "INFO keyspace"), "db5:"));
    idt_batch_free(batch);
    idt_store_close(store);

    char url[200];
    snprintf(url, sizeof url, "valkey://limited:pw@?socket=%s/%s.sock", getenv("IDT_SERVERS"),
             (char *)*state);
    store = store_subject_open(&(store_subject){.url = url, .open = idt_redis_open}, (idt_store_options){});
    assert_ok(test_apply_one(store, 1, 1));
    idt_store_close(store);

    store = open_numbers(state, "/99999");
    assert_fails(test_apply_one(store, 1, 1), IDT_ERR_STORE, "database 99999");
    idt_store_close(store);
}

static void a_closed_connection_raises_no_sigpipe_and_is_replaced(void **state) {
    idt_store *store = test_redis_open(*state, "", (idt_store_options){.part_keys = 100000});
    signal(SIGPIPE, SIG_DFL);
    assert_ok(test_apply_one(store, 0, 1));
    test_redis(*state, "CLIENT KILL TYPE normal");
    apply_as(store, test_first_label(), 300000); /* too much for one write, and the second is the fatal one */
    assert_int_equal(test_total(store, 300000), 1);
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    assert_false(sigismember(&blocked, SIGPIPE));
    assert_true(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
    test_redis(*state, "DEL " TOTALS, idt_store_name(store));
    idt_store_close(store);
}

static idti_batch_label label_of_age(idti_batch_label label, uint64_t days) {
    uint64_t ms = ((uint64_t)time(NULL) - days * 86400) * 1000;
    for (int i = 5; i >= 0; i--, ms >>= 8)
        label.id[i] = (uint8_t)ms;
    return label;
}

static void a_clone_of_a_source_is_counted_too(void **state) {
    idt_store *store = test_redis_open(*state, "", (idt_store_options){.part_keys = 1});
    idti_batch_label original = label_of_age(test_first_label(), 1), clone = label_of_age(original, 0);
    apply_as(store, original, 3);
    uint8_t included;
    assert_ok(test_read(store, (uint64_t[]){1}, 1, &clone, &(int64_t){0}, &included));
    assert_int_equal(included, 0);
    for (int i = 0; i < 3; i++)
        apply_as(store, i == 1 ? original : clone, 3);
    assert_int_equal(test_totals_other_than(store, 3, 2), 0);
    idt_store_close(store);
}

static void pruning_bounds_the_ledger_and_never_doubles_or_strands(void **state) {
    idt_store *store = open_numbers(state, "");
    const char *name = idt_store_name(store);
    idti_batch_label forgotten = label_of_age(test_first_label(), 200),
                     kept = label_of_age(test_first_label(), 300);
    apply_as(store, forgotten, 1);
    apply_as(store, kept, 1);
    char source[37];
    idt_uuid_format(forgotten.source, source);
    test_redis(
        *state, "EVAL %s 1 " LEDGER " %s",
        "local old = cjson.decode(redis.call('HGET', KEYS[1], ARGV[1])) old.used = old.newest "
        "redis.call('HSET', KEYS[1], ARGV[1], cjson.encode(old)) "
        "for i = 1, 10100 do redis.call('HSET', KEYS[1], string.format('%036d', i), cjson.encode(old)) end",
        name, source);
    for (int i = 0; i < 10; i++)
        assert_ok(test_apply_one(store, 2, 1));
    assert_in_range((int)strtol(test_redis(*state, "HLEN " LEDGER, name), NULL, 10), 9900, 10001);

    test_redis(*state, "HDEL " LEDGER " %s", name, source); /* if its turn has not come yet */
    for (int i = 0; i < 2; i++) {
        apply_as(store, forgotten, 1);
        apply_as(store, kept, 1);
    }
    assert_int_equal(test_total(store, 1), 2);
    assert_int_equal(test_count_rejects(store, IDT_REJECT_UNSURE), 1);
    apply_as(store, label_of_age(test_next_label(kept), 250), 1);
    apply_as(store, label_of_age(test_next_label(forgotten), 150), 1);
    assert_int_equal(test_total(store, 1), 4);
    idt_store_close(store);
}

static void each_allocation_may_fail(void **state) {
    idt_store *store = NULL;
    idt_store_options options = {
        .size = sizeof options, .name = test_new_name(), .part_keys = 4, .timeout_ms = 60000};
    const char *url = test_redis_url(*state, "?shards=2");
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 20, 1);
    int64_t totals[2];
    for (long allowed = 0, status = 1; status; allowed++) {
        idt_store_reject reject;
        allocations_left = allowed;
        status = idt_redis_open(url, &options, &store);
        status = status ? status : idt_store_apply(store, batch);
        status = status ? status : idt_store_totals(store, (uint64_t[]){1, 20}, 2, totals);
        status = status ? status : idt_store_rejects(store, 0, &reject, 1, &(size_t){0});
        allocations_left = -1;
        assert_true(status == IDT_OK || status == IDT_ERR_MEMORY);
        idt_store_close(store);
    }
    assert_memory_equal(totals, ((int64_t[]){1, 1}), sizeof totals);
    idt_batch_free(batch);
}

static void tls_is_checked_or_refused_and_never_dropped(void **) {
    char url[300];
    snprintf(url, sizeof url, "%s?cacert=%s", test_redis_url("redis_tls", ""), getenv("IDT_TLS_CA"));
    idt_store *store;
#ifdef IDT_WITH_HIREDIS_SSL
    store_subject subject = {.url = url, .open = idt_redis_open};
    store = store_subject_open(&subject, (idt_store_options){});
    apply_as(store, test_first_label(), 50000);
    assert_int_equal(test_totals_other_than(store, 50000, 1), 0);
    idt_store_close(store);

    memcpy(strstr(url, "127.0.0.1"), "localhost", strlen("localhost"));
    store = store_subject_open(&subject, (idt_store_options){});
    assert_fails(test_apply_one(store, 1, 1), IDT_ERR_STORE, "hostname mismatch");
    idt_store_close(store);
    store = test_redis_open("redis_tls", "", (idt_store_options){});
    assert_fails(test_apply_one(store, 1, 1), IDT_ERR_STORE, "self-signed");
    idt_store_close(store);
    snprintf(url, sizeof url, "rediss%s", strchr(test_server_url("redis"), ':'));
    store = store_subject_open(&subject, (idt_store_options){.timeout_ms = 300});
    assert_int_not_equal(test_apply_one(store, 1, 1), IDT_OK);
    idt_store_close(store);
#else
    assert_fails(idt_redis_open(url, NULL, &store), IDT_ERR_UNSUPPORTED, "TLS");
#endif
}

static int run_on(const char *subject) {
    const struct CMUnitTest tests[] = {
        subject_test(version_1_of_the_layout_is_read_and_written),
        subject_test(another_layout_is_refused_and_left_alone),
        subject_test(reading_creates_nothing),
        subject_test(a_value_that_is_no_integer_is_a_reject_and_a_wrong_type_an_error),
        subject_test(large_numbers_never_pass_through_a_double),
        subject_test(a_piece_may_hold_more_than_lua_unpacks_and_needs_no_script_cache),
        subject_test(a_full_or_refusing_server_takes_nothing_and_rejects_nothing),
        subject_test(a_server_that_evicts_is_refused_unless_allowed),
        subject_test(accounts_databases_and_sockets_are_honoured),
        subject_test(a_closed_connection_raises_no_sigpipe_and_is_replaced),
        subject_test(a_clone_of_a_source_is_counted_too),
        subject_test(pruning_bounds_the_ledger_and_never_doubles_or_strands),
        subject_test(each_allocation_may_fail),
        subject_test(tls_is_checked_or_refused_and_never_dropped),
    };
    return cmocka_run_group_tests_name(subject, tests, NULL, NULL);
}

int main(void) {
    return run_on("redis") + run_on("valkey");
}
