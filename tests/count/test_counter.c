/* The counter in one thread: what each call does, and what it refuses. */
#include "support/counters.h"

#include "count/counter_table.h"
#include "count/sort.h"

static idt_batch *take(idt_counter *counter) {
    idt_batch *batch;
    assert_ok(idt_counter_take(counter, &batch));
    return batch;
}

static void commit_and_free(idt_counter *counter, idt_batch *batch) {
    assert_ok(idt_counter_commit(counter, batch));
    idt_batch_free(batch);
}

static void every_number_is_a_key(void **) {
    idt_counter *counter;
    assert_ok(idt_counter_open(NULL, &counter));
    assert_int_equal(idt_counter_key_kind(counter), IDT_KEY_NUMBER);
    assert_null(take(counter));
    const uint64_t keys[] = {0, 1, UINT64_C(1) << 63, UINT64_MAX};
    const int64_t deltas[] = {5, -7, INT64_MAX, INT64_MIN};
    for (size_t i = COUNT_OF(keys); i-- > 0;)
        assert_ok(idt_counter_add(counter, keys[i], deltas[i]));
    int64_t pending[4];
    assert_ok(idt_counter_pending_many(counter, keys, 4, pending));
    assert_memory_equal(pending, deltas, sizeof deltas);

    idt_batch *batch = take(counter);
    assert_int_equal(idt_batch_count(batch), 4);
    assert_int_equal(idt_batch_key_kind(batch), IDT_KEY_NUMBER);
    assert_memory_equal(idt_batch_numbers(batch), keys, sizeof keys);
    assert_memory_equal(idt_batch_deltas(batch), deltas, sizeof deltas);
    assert_null(idt_batch_key(batch, 0, NULL));
    assert_int_equal(idt_batch_id(batch)[6] >> 4, 7);
    assert_string_equal(idt_batch_name(batch), "");
    commit_and_free(counter, batch);
    assert_ok(idt_counter_close(counter));
}

static void text_keys_are_exact_and_sorted_as_bytes(void **) {
    static const char longest[IDT_KEY_MAX] = "z";
    const void *keys[] = {"",        "\0",        "\0\0",     "A",     "a",   "a\0",
                          "abcdefg", "abcdefg\0", "abcdefgh", longest, "\xff"};
    const size_t lengths[] = {0, 1, 2, 1, 1, 2, 7, 8, 8, sizeof longest, 1};
    idt_counter *counter = counter_open(NULL, IDT_KEY_TEXT, 0);
    for (size_t i = COUNT_OF(keys); i-- > 0;)
        assert_ok(idt_counter_add_key(counter, keys[i], lengths[i], (int64_t)i));
    size_t accepted;
    assert_ok(idt_counter_add_many_keys(counter, keys, lengths, NULL, COUNT_OF(keys), &accepted));
    assert_int_equal(accepted, COUNT_OF(keys));
    int64_t pending[COUNT_OF(keys)];
    assert_ok(idt_counter_pending_many_keys(counter, keys, lengths, COUNT_OF(keys), pending));

    idt_batch *batch = take(counter);
    assert_int_equal(idt_batch_count(batch), COUNT_OF(keys));
    assert_null(idt_batch_numbers(batch));
    for (size_t i = 0, length; i < COUNT_OF(keys); i++) {
        assert_memory_equal(idt_batch_key(batch, i, &length), keys[i], lengths[i]);
        assert_int_equal(length, lengths[i]);
        assert_int_equal(idt_batch_deltas(batch)[i], i + 1);
        assert_int_equal(pending[i], i + 1);
    }
    commit_and_free(counter, batch);
    assert_ok(idt_counter_close(counter));
}

static void a_batch_is_offered_until_it_is_committed(void **) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_NUMBER, 0),
                *other = counter_open(NULL, IDT_KEY_NUMBER, 0);
    assert_ok(idt_counter_add(counter, 1, 5));
    idt_batch *first = take(counter);
    assert_ok(idt_counter_add(counter, 1, 2));
    idt_batch *again = take(counter);
    assert_memory_equal(idt_batch_id(first), idt_batch_id(again), 16);
    assert_int_equal(idt_batch_deltas(again)[0], 5);
    assert_int_equal(counter_pending_index(counter, 1), 7);
    assert_fails(idt_counter_commit(other, first), IDT_ERR_ARGUMENT, "not taken from this counter");
    commit_and_free(counter, again);
    assert_int_equal(counter_pending_index(counter, 1), 2);

    idt_batch *second = take(counter);
    assert_true(memcmp(idt_batch_id(first), idt_batch_id(second), 16) < 0);
    assert_memory_equal(idt_batch_source(first), idt_batch_source(second), 16);
    assert_int_equal(idt_batch_sequence(first), 1);
    assert_int_equal(idt_batch_sequence(second), 2);
    commit_and_free(counter, first);
    assert_int_equal(counter_pending_index(counter, 1), 2);
    commit_and_free(counter, second);
    assert_int_equal(counter_stats(counter).flushes, 2);
    assert_ok(idt_counter_close(counter));
    assert_ok(idt_counter_close(other));
}

static void deltas_that_cancel_make_no_batch_and_no_gap(void **) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_NUMBER, 0);
    for (uint64_t sequence = 1; sequence <= 3; sequence++) {
        assert_ok(idt_counter_add_many(counter, (uint64_t[]){4, 4}, (int64_t[]){3, -3}, 2, NULL));
        assert_null(take(counter));
        assert_ok(idt_counter_add(counter, 4, -1));
        idt_batch *batch = take(counter);
        assert_int_equal(idt_batch_sequence(batch), sequence);
        commit_and_free(counter, batch);
    }
    assert_ok(idt_counter_close(counter));
}

static void random_use_matches_a_model(void **) {
    enum {
        KEYS = 20000
    };
    static int64_t added[KEYS], taken[KEYS];
    uint64_t random = test_seed();
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        idt_counter *counter = counter_open(NULL, kind, 0);
        idt_batch *batch = NULL;
        for (uint64_t step = 0; step < test_scale(100000, 5000000); step++) {
            uint64_t index = test_random(&random) % (1 + test_random(&random) % KEYS);
            int64_t delta = (int64_t)(test_random(&random) % 9) - 3;
            assert_ok(counter_add_index(counter, index, delta));
            added[index] += delta;
            assert_int_equal(counter_pending_index(counter, index), added[index] - taken[index]);
            if (test_random(&random) % 10000)
                continue;
            if (batch) {
                counter_sum_batch(batch, taken, KEYS);
                commit_and_free(counter, batch);
            }
            batch = batch ? NULL : take(counter);
        }
        idt_batch_free(batch);
        counter_drain(counter, taken, KEYS);
        assert_memory_equal(added, taken, sizeof added);
        assert_int_equal(counter_units_claimed(counter), 0);
        assert_ok(idt_counter_close(counter));
    }
}

static void add_many_equals_single_adds(void **) {
    enum {
        KEYS = 30000,
        MOST = 3000
    };
    static int64_t added[KEYS], taken[KEYS], deltas[MOST];
    static uint64_t keys[MOST];
    uint64_t random = test_seed();
    idt_counter *counter = counter_open(NULL, IDT_KEY_NUMBER, 0);
    for (int round = 0; round < 200; round++) {
        size_t count = test_random(&random) % (round % 2 ? MOST : 70), accepted;
        for (size_t i = 0; i < count; i++) {
            keys[i] = test_random(&random) % (1 + test_random(&random) % (round % 3 ? KEYS : 3));
            deltas[i] = round % 5 ? 1 : (int64_t)(test_random(&random) % 99) - 40;
            added[keys[i]] += deltas[i];
        }
        assert_ok(idt_counter_add_many(counter, keys, round % 5 ? NULL : deltas, count, &accepted));
        assert_int_equal(accepted, count);
        if (round % 70 == 0)
            counter_drain(counter, taken, KEYS);
    }
    counter_drain(counter, taken, KEYS);
    assert_memory_equal(added, taken, sizeof added);
    assert_ok(idt_counter_close(counter));
}

/* Random keys pass 0.83 slots each on their way into a full table. */
static void regular_keys_spread_under_any_seed(void **) {
    static const uint64_t strides[] = {1, 1000, 4096, 1 << 22, UINT64_C(1) << 32, UINT64_C(1) << 44};
    enum {
        ORDER = 13
    };
    uint64_t random = 1;
    for (size_t round = 0; round < 100 * COUNT_OF(strides); round++) {
        idt_counter seeded = {.seed = test_random(&random) | UINT64_C(1) << 63 | 1};
        bool used[1 << ORDER] = {false};
        uint64_t passed = 0;
        for (uint64_t i = 1; i <= idti_table_limit(ORDER); i++) {
            size_t slot =
                idti_number_key(&seeded, i * strides[round % COUNT_OF(strides)]).hash >> (32 - ORDER);
            for (; used[slot]; passed++)
                slot = (slot + 1) % COUNT_OF(used);
            used[slot] = true;
        }
        assert_in_range(passed, 0, 2 * idti_table_limit(ORDER));
    }
}

static void the_sort_orders_every_pattern(void **) {
    enum {
        MOST = 70000
    };
    static idti_pair pairs[MOST], scratch[MOST];
    uint64_t random = test_seed();
    for (unsigned round = 0; round < 60; round++) {
        size_t count = test_random(&random) % (round % 4 ? 300 : MOST);
        uint64_t sum = 0;
        for (size_t i = 0; i < count; i++) {
            uint64_t bits = test_random(&random);
            uint64_t patterns[] = {bits, count - i, i << 40, bits >> bits % 64, UINT64_MAX - bits % 3};
            pairs[i] = (idti_pair){patterns[round % 5], patterns[round % 5] ^ i};
            sum += i;
        }
        idti_sort_pairs(pairs, scratch, count);
        for (size_t i = 0; i < count; i++) {
            assert_true(i == 0 || pairs[i - 1].key <= pairs[i].key);
            sum -= pairs[i].key ^ pairs[i].value;
        }
        assert_int_equal(sum, 0);
    }
}

/* Adds so many keys and drains them. Returns the units of the table that the first one went into. */
static size_t units_at_start_of_interval(idt_counter *counter, uint64_t keys) {
    assert_ok(idt_counter_add(counter, 1, 1));
    size_t units = counter_units_claimed(counter);
    for (uint64_t key = 2; key <= keys; key++)
        assert_ok(idt_counter_add(counter, key, 1));
    commit_and_free(counter, take(counter));
    return units;
}

static void tables_shrink_after_two_small_batches_or_an_empty_one(void **) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_NUMBER, 0);
    assert_int_equal(units_at_start_of_interval(counter, 20000), 1);
    size_t large = units_at_start_of_interval(counter, 10);
    assert_true(large * IDTI_UNIT > 20000 * sizeof(idti_slot));
    assert_int_equal(units_at_start_of_interval(counter, 10), large);
    assert_int_equal(units_at_start_of_interval(counter, 20000), 1);
    assert_null(take(counter));
    assert_int_equal(units_at_start_of_interval(counter, 10), 1);
    assert_ok(idt_counter_close(counter));
}

static void bad_options_are_named(void **) {
    idt_counter *counter;
    const struct {
        idt_counter_options options;
        const char *cause;
    } cases[] = {
        {{.key_kind = 3}, "key_kind 3"},
        {{.max_bytes = 1000}, "max_bytes"},
        {{.max_bytes = UINT64_MAX}, "max_bytes"},
        {{.flags = 2}, "unknown option"},
        {{.flags = IDT_COUNTER_EXISTING}, "needs a path"},
        {{.path = ""}, "path is empty"},
        {{.name = "0123456789012345678901234567890123456789012345678901234567890123"}, "at most 63"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        idt_counter_options options = cases[i].options;
        options.size = sizeof options;
        assert_fails(idt_counter_open(&options, &counter), IDT_ERR_ARGUMENT, cases[i].cause);
        assert_null(counter);
    }
    assert_fails(idt_counter_open(NULL, NULL), IDT_ERR_ARGUMENT, "NULL");

    /* A struct that ends before `name`, with rubbish in its padding and after it. */
    idt_counter_options older;
    memset(&older, 0xff, sizeof older);
    older.size = offsetof(idt_counter_options, name);
    older.path = NULL, older.max_bytes = 0, older.key_kind = IDT_KEY_UUID;
    assert_ok(idt_counter_open(&older, &counter));
    assert_ok(idt_counter_close(counter));
}

static void bad_calls_are_named_and_change_nothing(void **) {
    static const char bytes[IDT_KEY_MAX + 1];
    idt_counter *numbers = counter_open(NULL, IDT_KEY_NUMBER, 0),
                *uuids = counter_open(NULL, IDT_KEY_UUID, 0), *texts = counter_open(NULL, IDT_KEY_TEXT, 0);
    int64_t delta;
    size_t accepted = 9;
    idt_batch *batch;
    assert_fails(idt_counter_add(NULL, 1, 1), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_counter_add(texts, 1, 1), IDT_ERR_ARGUMENT, "key kind");
    assert_fails(idt_counter_add_key(NULL, bytes, 1, 1), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_counter_add_key(numbers, bytes, 8, 1), IDT_ERR_ARGUMENT, "key kind");
    assert_fails(idt_counter_add_key(uuids, bytes, 15, 1), IDT_ERR_ARGUMENT, "16 bytes");
    assert_fails(idt_counter_add_key(texts, bytes, sizeof bytes, 1), IDT_ERR_ARGUMENT, "at most 1024");
    assert_fails(idt_counter_add_key(texts, NULL, 1, 1), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_counter_add_many(numbers, NULL, NULL, 1, NULL), IDT_ERR_ARGUMENT, "NULL");
    assert_ok(idt_counter_add_many(numbers, NULL, NULL, 0, NULL));
    assert_fails(idt_counter_add_many_keys(uuids, (const void *[]){bytes, bytes}, (size_t[]){16, 3}, NULL, 2,
                                           &accepted),
                 IDT_ERR_ARGUMENT, "16 bytes");
    assert_int_equal(accepted, 0);
    assert_fails(idt_counter_pending(numbers, 1, NULL), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_counter_pending(uuids, 1, &delta), IDT_ERR_ARGUMENT, "key kind");
    assert_fails(idt_counter_pending_key(numbers, bytes, 1, &delta), IDT_ERR_ARGUMENT, "key kind");
    assert_fails(idt_counter_take(NULL, &batch), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_counter_take(numbers, NULL), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_counter_commit(numbers, NULL), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_counter_get_stats(numbers, &(idt_counter_stats){}), IDT_ERR_ARGUMENT, "size");
    assert_int_equal(counter_stats(uuids).refused_adds, 3);
    assert_int_equal(idt_batch_count(NULL), 0);
    assert_ok(idt_counter_close(numbers));
    assert_ok(idt_counter_close(uuids));
    assert_ok(idt_counter_close(texts));
    assert_ok(idt_counter_close(NULL));
}

static void closing_memory_reports_what_is_lost(void **) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_NUMBER, 0);
    assert_ok(idt_counter_add(counter, 1, 1));
    idt_batch_free(take(counter));
    assert_ok(idt_counter_add(counter, 2, 1));
    assert_fails(idt_counter_close(counter), IDT_ERR_UNFLUSHED, "2 keys");
}

static void stats_and_metrics_tell_what_waits(void **) {
    idt_counter_options options = {.size = sizeof options, .name = "a\"b\\c\n"};
    idt_counter *counter;
    assert_ok(idt_counter_open(&options, &counter));
    assert_string_equal(idt_counter_name(counter), options.name);
    assert_int_equal(counter_stats(counter).oldest_age_ms, 0);
    assert_ok(idt_counter_add_many(counter, (uint64_t[]){0, 7, 7, 8}, NULL, 4, NULL));
    test_sleep_us(20000);
    idt_counter_stats stats = counter_stats(counter);
    assert_int_equal(stats.keys_waiting, 3);
    assert_int_equal(stats.bytes_waiting, 48);
    assert_int_equal(stats.max_bytes, 1024 * MIB);
    assert_in_range(stats.oldest_age_ms, 19, 60000);

    char text[IDT_COUNTER_METRICS_SIZE];
    size_t length;
    assert_ok(idt_counter_metrics(counter, text, sizeof text, &length));
    assert_int_equal(length, strlen(text));
    assert_non_null(strstr(text, "gauge\nidtally_keys_waiting{name=\"a\\\"b\\\\c \"} 3\n"));
    assert_non_null(strstr(text, "# TYPE idtally_flushes_total counter\n"));
    assert_fails(idt_counter_metrics(counter, text, 100, NULL), IDT_ERR_BUFFER, "need");
    commit_and_free(counter, take(counter));
    stats = counter_stats(counter);
    assert_true(stats.keys_waiting == 0 && stats.table_bytes == 0 && stats.oldest_age_ms == 0);
    assert_ok(idt_counter_close(counter));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_number_is_a_key),
        cmocka_unit_test(text_keys_are_exact_and_sorted_as_bytes),
        cmocka_unit_test(a_batch_is_offered_until_it_is_committed),
        cmocka_unit_test(deltas_that_cancel_make_no_batch_and_no_gap),
        cmocka_unit_test(random_use_matches_a_model),
        cmocka_unit_test(add_many_equals_single_adds),
        cmocka_unit_test(regular_keys_spread_under_any_seed),
        cmocka_unit_test(the_sort_orders_every_pattern),
        cmocka_unit_test(tables_shrink_after_two_small_batches_or_an_empty_one),
        cmocka_unit_test(bad_options_are_named),
        cmocka_unit_test(bad_calls_are_named_and_change_nothing),
        cmocka_unit_test(closing_memory_reports_what_is_lost),
        cmocka_unit_test(stats_and_metrics_tell_what_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
