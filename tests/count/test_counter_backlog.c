/* The delayed adds of large tables. test_counter_steps.c kills a writer among them. */
#include "support/counters.h"

#include "count/counter_backlog.h"

enum {
    KEYS = 200000
};

static int64_t added[KEYS], taken[KEYS];

static idt_counter *open_empty(const char *path, uint32_t kind, uint64_t max_bytes) {
    memset(added, 0, sizeof added);
    memset(taken, 0, sizeof taken);
    return counter_open(path, kind, max_bytes);
}

static void add(idt_counter *counter, uint64_t index, int64_t delta) {
    assert_ok(counter_add_index(counter, index, delta));
    added[index] += delta;
}

static bool is_delaying(const idt_counter *counter) {
    return counter->chains[0] & IDTI_DELAYING;
}

static void drain_and_close(idt_counter *counter) {
    counter_drain(counter, taken, KEYS);
    assert_memory_equal(taken, added, sizeof added);
    assert_int_equal(counter_units_claimed(counter), 0);
    assert_ok(idt_counter_close(counter));
}

static void tables_grow_into_delaying_and_through_it(void **) {
    uint64_t random = test_seed();
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        idt_counter *counter = open_empty(NULL, kind, 0);
        size_t starts = 0;
        for (uint64_t i = 0; i < KEYS; i++) {
            bool was_delaying = is_delaying(counter);
            add(counter, i, 1);
            add(counter, test_random(&random) % (i + 1), (int64_t)(test_random(&random) % 7) - 3);
            starts += !was_delaying && is_delaying(counter);
        }
        assert_in_range(starts, 2, 20);
        assert_in_range(counter_stats(counter).keys_waiting, KEYS - 1, KEYS + IDTI_BACKLOG_KEYS);
        drain_and_close(counter);
    }
}

static void a_read_sees_delayed_adds_and_ends_the_delay(void **) {
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        idt_counter *counter = open_empty(NULL, kind, 0);
        for (int round = 0; round < 2; round++) {
            counter_expect_many_keys(counter);
            for (uint64_t i = 0; i < 100; i++)
                add(counter, i % 3, 5);
            assert_true(is_delaying(counter));
            for (uint64_t i = 0; i <= IDTI_BACKLOG_KEYS; i++) {
                assert_int_equal(counter_pending_index(counter, i % 5), added[i % 5] - taken[i % 5]);
                add(counter, i % 5, 1);
            }
            assert_false(is_delaying(counter));
            counter_drain(counter, taken, KEYS);
        }
        drain_and_close(counter);
    }
}

static void a_batch_in_flight_keeps_its_delayed_adds(void **) {
    idt_counter *counter = open_empty(NULL, IDT_KEY_NUMBER, 0);
    counter_expect_many_keys(counter);
    add(counter, 7, 2);
    assert_int_equal(counter_stats(counter).keys_waiting, 1);
    idt_batch *batch;
    assert_ok(idt_counter_take(counter, &batch));
    idt_batch_free(batch);
    add(counter, 7, 3);
    assert_int_equal(counter_pending_index(counter, 7), 5);
    drain_and_close(counter);
}

static void many_at_once_follow_delayed_adds(void **) {
    idt_counter *counter = open_empty(NULL, IDT_KEY_NUMBER, 0);
    counter_expect_many_keys(counter);
    static uint64_t keys[KEYS];
    for (uint64_t i = 0; i < KEYS; i++)
        added[keys[i] = i]++;
    add(counter, 1, 1);
    assert_true(is_delaying(counter));
    assert_ok(idt_counter_add_many(counter, keys, NULL, KEYS, NULL));
    drain_and_close(counter);
}

static void the_longest_and_the_empty_key_are_delayed(void **) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_TEXT, 0);
    counter_expect_many_keys(counter);
    char key[IDT_KEY_MAX];
    memset(key, 'k', sizeof key);
    int64_t longest = 0, empty = 0, found;
    for (size_t between = 0; between <= IDTI_BACKLOG_KEYS; between++, longest++) {
        for (size_t i = 0; i < between; i++, empty++)
            assert_ok(idt_counter_add_key(counter, "", 0, 1));
        assert_ok(idt_counter_add_key(counter, key, sizeof key, 1));
    }
    assert_true(is_delaying(counter));
    assert_ok(idt_counter_pending_key(counter, key, sizeof key, &found));
    assert_int_equal(found, longest);
    assert_ok(idt_counter_pending_key(counter, "", 0, &found));
    assert_int_equal(found, empty);
    counter_drop(counter);
}

/* Adds a key that is new, under the hash of `known`, whose slot both quick comparisons then look at. */
static void add_lookalike(idt_counter *counter, const idti_key *known, const uint8_t *bytes, size_t length) {
    idti_key key = {.hash = known->hash, .bytes = bytes, .length = length};
    uint32_t chain = (uint32_t)counter->chains[0], open = idti_open_chain(chain);
    idti_table table = idti_table_at(counter, open);
    idti_slot *slot = idti_hashed_slot(counter->base, open, key.hash);
    if (length >= 16 && length <= 32)
        assert_false(idti_own_slot_holds(counter, open, slot, &key));
    uint64_t keys = table.head->keys;
    assert_true(idti_backlog_add(counter, chain, &key, 1));
    assert_ok(idti_backlog_fold(counter, 0, chain, true));
    assert_int_equal(table.head->keys, keys + 1);
}

static void keys_with_one_hash_stay_apart(void **) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_TEXT, 0);
    counter_expect_many_keys(counter);
    for (size_t length = 0; length <= 48; length++) {
        uint8_t bytes[64] = {};
        idti_key known = idti_byte_key(counter, bytes, length);
        assert_ok(idt_counter_add_key(counter, bytes, length, 1));
        assert_ok(idti_backlog_fold(counter, 0, (uint32_t)counter->chains[0], true));
        add_lookalike(counter, &known, bytes, length + 1);
        for (size_t i = 0; i < length; i++) {
            bytes[i] = 1;
            add_lookalike(counter, &known, bytes, length);
            bytes[i] = 0;
        }
    }
    counter_drop(counter);
}

static void a_full_counter_refuses_no_delayed_add_afterwards(void **) {
    idt_counter *counter = open_empty(NULL, IDT_KEY_UUID, 8 * MIB);
    bool delayed = false;
    int status;
    for (uint64_t i = 0; (status = counter_add_index(counter, i, 1)) == IDT_OK; i++) {
        assert_in_range(i, 0, KEYS - 1);
        added[i]++;
        delayed |= is_delaying(counter);
    }
    assert_int_equal(status, IDT_ERR_FULL);
    assert_true(delayed);
    drain_and_close(counter);
}

static void delayed_adds_are_saved_for_a_reboot(void **) {
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        const char *path = test_path("counter");
        idt_counter *counter = open_empty(path, kind, 0);
        counter_expect_many_keys(counter);
        for (uint64_t i = 0; i < 100; i++)
            add(counter, i % 70, 1);
        assert_true(is_delaying(counter));
        assert_ok(idt_counter_close(counter));
        counter_pretend_reboot();
        drain_and_close(counter_open(path, kind, 0));
    }
}

static void a_damaged_backlog_is_an_error(void **) {
    uint64_t random = test_seed();
    size_t noticed = 0;
    for (size_t round = 0; round < test_scale(40, 2000); round++) {
        idt_counter *counter = counter_open(NULL, round % 4 ? IDT_KEY_TEXT : IDT_KEY_NUMBER, 0);
        counter_expect_many_keys(counter);
        for (uint64_t i = 0; i < 20; i++)
            assert_ok(counter_add_index(counter, i, 1));
        idti_table table = idti_table_at(counter, idti_open_chain(counter->chains[0]));
        idti_word *words = &idti_backlog_of(&table)->state;
        for (int i = 0; i < 20; i++)
            words[i || round % 2 ? test_random(&random) % 100 : 0] =
                test_random(&random) >> test_random(&random) % 64;
        uint8_t key[IDT_KEY_MAX] = {};
        int64_t delta;
        idt_batch *batch;
        int statuses[3] = {round % 4 ? idt_counter_pending_key(counter, key, 9, &delta)
                                     : idt_counter_pending(counter, 1, &delta)};
        for (uint64_t i = 0; i < 100 && statuses[1] == IDT_OK; i++)
            statuses[1] = counter_add_index(counter, i, 1);
        statuses[2] = idt_counter_take(counter, &batch);
        for (size_t i = 0; i < COUNT_OF(statuses); i++) {
            assert_true(statuses[i] == IDT_OK || statuses[i] == IDT_ERR_FILE);
            noticed += statuses[i] == IDT_ERR_FILE;
        }
        idt_batch_free(batch);
        counter_drop(counter);
    }
    assert_true(noticed);
}

typedef struct race {
    idt_counter *counter;
    _Atomic int64_t started, returned; /* of key 1 */
    _Atomic bool done;
} race;

/* The writer takes up delaying again after every fold, so that reads meet folds all the time. */
static void add_or_read(void *context, size_t index) {
    race *it = context;
    for (uint64_t i = 0; index == 0 && i < test_scale(300000, 30000000); i++) {
        it->started++;
        require(counter_add_index(it->counter, 1, 1) == IDT_OK);
        it->returned++;
        require(counter_add_index(it->counter, 2 + i % 50, 1) == IDT_OK);
        if (i % 64 == 0)
            it->counter->chains[0] |= IDTI_DELAYING;
    }
    if (index == 0)
        it->done = true;
    while (!it->done) {
        int64_t least = it->returned, seen = counter_pending_index(it->counter, 1);
        require(least <= seen && seen <= it->started);
    }
}

static void reads_among_folds_are_exact(void **) {
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_UUID; kind++) {
        race it = {.counter = counter_open(NULL, kind, 0)};
        counter_expect_many_keys(it.counter);
        test_threads(2, add_or_read, &it);
        assert_int_equal(counter_pending_index(it.counter, 1), it.returned);
        counter_drop(it.counter);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_grow_into_delaying_and_through_it),
        cmocka_unit_test(a_read_sees_delayed_adds_and_ends_the_delay),
        cmocka_unit_test(a_batch_in_flight_keeps_its_delayed_adds),
        cmocka_unit_test(many_at_once_follow_delayed_adds),
        cmocka_unit_test(the_longest_and_the_empty_key_are_delayed),
        cmocka_unit_test(keys_with_one_hash_stay_apart),
        cmocka_unit_test(a_full_counter_refuses_no_delayed_add_afterwards),
        cmocka_unit_test(delayed_adds_are_saved_for_a_reboot),
        cmocka_unit_test(a_damaged_backlog_is_an_error),
        cmocka_unit_test(reads_among_folds_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
