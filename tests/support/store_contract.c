#include "support/store_contract.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/deadline.h"
#include "store/store.h"

#define for_each_kind(kind) for (uint32_t kind = IDT_KEY_NUMBER; (kind) <= IDT_KEY_TEXT; (kind)++)

idt_store *store_subject_open(const store_subject *subject, idt_store_options options) {
    options.size = sizeof options;
    if (!options.name)
        options.name = test_new_name();
    if (!options.timeout_ms)
        options.timeout_ms = 60000; /* the machine may be loaded */
    idt_store *store;
    if (subject->open(subject->url, &options, &store))
        test_abort(idt_last_error(), __FILE__, __LINE__);
    return store;
}

static idt_store *open_kind(void **state, uint32_t kind, uint32_t part_keys) {
    return store_subject_open(*state, (idt_store_options){.key_kind = kind, .part_keys = part_keys});
}

static idt_store *open_again(const store_subject *subject, const idt_store *store, uint32_t part_keys) {
    return store_subject_open(subject, (idt_store_options){.name = idt_store_name(store),
                                                           .key_kind = idt_store_key_kind(store),
                                                           .part_keys = part_keys});
}

static void deltas_add_up_and_repeats_do_not(void **state) {
    for_each_kind(kind) {
        idt_store *store = open_kind(state, kind, 0);
        assert_int_equal(test_total(store, 1), 0);
        uint64_t keys[] = {0, 1, (1ull << 53) + 1, INT64_MAX, 1ull << 63, UINT64_MAX};
        int64_t deltas[] = {1, -2, 3, 4, (1ll << 40) + 1, 6}, totals[8];
        idt_batch *first = test_batch(test_first_label(), kind, keys, deltas, 6);
        idt_batch *second = test_batch(test_next_label(first->label), kind, keys + 1, deltas, 2);
        idt_batch *empty = test_batch(test_next_label(second->label), kind, NULL, NULL, 0);
        const idt_batch *offers[] = {first, first, second, empty, first, second, empty};
        for (size_t i = 0; i < COUNT_OF(offers); i++)
            assert_ok(idt_store_apply(store, offers[i]));

        idt_store *other = open_again(*state, store, 0);
        assert_ok(idt_store_apply(other, first));
        uint64_t asked[] = {UINT64_MAX, 1, 77, 0, 1ull << 63, 1, INT64_MAX, (1ull << 53) + 1};
        assert_ok(test_read(other, asked, 8, NULL, totals, NULL));
        assert_memory_equal(totals, ((int64_t[]){6, -1, 0, 1, (1ll << 40) + 1, -1, 4, 1}), sizeof totals);
        assert_int_equal(test_count_rejects(store, 0), 0);
        idt_batch_free(first);
        idt_batch_free(second);
        idt_batch_free(empty);
        idt_store_close(other);
        idt_store_close(store);
    }
}

static int sum_lengths_times_totals(void *sum, const idt_store_keys *keys, const int64_t *totals) {
    for (size_t i = 0; i < keys->count; i++)
        *(int64_t *)sum += (int64_t)(keys->lengths[i] + 1) * totals[i];
    return IDT_OK;
}

static void text_keys_are_any_bytes_compared_exactly(void **state) {
    static char longest[2][IDT_KEY_MAX];
    uint64_t random = test_seed();
    for (size_t i = 0; i < IDT_KEY_MAX; i++)
        longest[0][i] = longest[1][i] = (char)(i < 2 ? 0xff : test_random(&random));
    longest[0][IDT_KEY_MAX - 1] = 0;
    longest[1][IDT_KEY_MAX - 1] = 1;
    const void *keys[] = {"",         "\0", "\"},{",    "'); DROP TABLE x; --",
                          "01",       "1",  "A",        "NULL",
                          "\\",       "a",  "a\0b",     "a ",
                          "\xc3\x28", "á",  longest[0], longest[1]};
    size_t lengths[] = {0, 1, 4, 20, 2, 1, 1, 4, 1, 1, 3, 2, 2, 2, IDT_KEY_MAX, IDT_KEY_MAX};
    int64_t deltas[COUNT_OF(keys)], totals[COUNT_OF(keys)], expected = 0, scanned = 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        deltas[i] = (int64_t)i + 1;
        expected += (int64_t)(lengths[i] + 1) * deltas[i];
    }
    idt_store *store = open_kind(state, IDT_KEY_TEXT, 5);
    assert_ok(test_apply_keys(store, keys, lengths, deltas, COUNT_OF(keys)));
    assert_ok(idt_store_totals_keys(store, keys, lengths, COUNT_OF(keys), totals));
    assert_memory_equal(totals, deltas, sizeof totals);
    assert_ok(idt_store_scan(store, sum_lengths_times_totals, &scanned));
    assert_int_equal(scanned, expected);
    idt_store_close(store);
}

static void names_are_apart_and_foreign_batches_are_refused(void **state) {
    idt_store *views = open_kind(state, IDT_KEY_NUMBER, 0), *likes = open_kind(state, IDT_KEY_NUMBER, 0);
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 1, 5);
    assert_ok(idt_store_apply(views, batch));
    assert_int_equal(test_total(likes, 1), 0);
    assert_ok(idt_store_apply(likes, batch));
    batch->label = test_next_label(batch->label);
    snprintf(batch->name, sizeof batch->name, "%s", idt_store_name(views));
    assert_fails(idt_store_apply(likes, batch), IDT_ERR_ARGUMENT, "the batch counts");
    assert_ok(idt_store_apply(views, batch));
    idt_batch_free(batch);
    batch = test_run_batch(test_first_label(), IDT_KEY_UUID, 1, 5);
    assert_fails(idt_store_apply(likes, batch), IDT_ERR_ARGUMENT, "wrong key kind");
    assert_int_equal(test_total(views, 1), 10);
    assert_int_equal(test_total(likes, 1), 5);
    idt_batch_free(batch);
    idt_store_close(views);
    idt_store_close(likes);
}

/* Part `index` holds every `parts`th of the keys 0 to 11. */
static int apply_part(idt_store *store, idti_batch_label label, uint32_t index, uint32_t parts,
                      int64_t delta) {
    uint64_t keys[12];
    int64_t deltas[12];
    idt_store_part part = {.size = sizeof part,
                           .sequence = label.sequence,
                           .index = index,
                           .parts = parts,
                           .keys.numbers = keys,
                           .deltas = deltas};
    memcpy(part.batch_id, label.id, 16);
    memcpy(part.source, label.source, 16);
    for (uint64_t key = index; key < COUNT_OF(keys); key += parts) {
        keys[part.keys.count] = key;
        deltas[part.keys.count++] = delta;
    }
    return idt_store_apply_part(store, &part, NULL);
}

static void parts_come_in_any_order_any_number_of_times(void **state) {
    enum {
        BATCHES = 20,
        MOST_PARTS = 3
    };
    uint64_t random = test_seed();
    idt_store *store = open_kind(state, IDT_KEY_NUMBER, 5);
    for (uint64_t round = 0; round < test_scale(1, 20); round++) {
        idti_batch_label labels[BATCHES] = {test_first_label()};
        for (size_t i = 1; i < BATCHES; i++)
            labels[i] = test_next_label(labels[i - 1]);
        bool seen[BATCHES][MOST_PARTS] = {};
        int64_t model[MOST_PARTS * 2], totals[MOST_PARTS * 2];
        uint64_t keys[] = {0, 1, 2, 3, 4, 5};
        assert_ok(idt_store_totals(store, keys, 6, model));
        for (int step = 0; step < 150; step++) {
            size_t batch = test_random(&random) % BATCHES;
            uint32_t parts = batch % MOST_PARTS + 1, index = (uint32_t)(test_random(&random) % parts);
            assert_ok(apply_part(store, labels[batch], index, parts, 1ll << batch));
            for (size_t key = index; !seen[batch][index] && key < 6; key += parts)
                model[key] += 1ll << batch;
            seen[batch][index] = true;
            assert_ok(idt_store_totals(store, keys, 6, totals));
            assert_memory_equal(totals, model, sizeof totals);
        }
    }
    assert_int_equal(test_count_rejects(store, 0), 0);
    idt_store_close(store);
}

static void a_batch_split_anew_is_never_doubled(void **state) {
    idt_store *store = open_kind(state, IDT_KEY_NUMBER, 0);
    idti_batch_label label = test_first_label();
    assert_ok(apply_part(store, label, 0, 2, 1));
    for (uint32_t offer = 0; offer < 6; offer++)
        assert_ok(apply_part(store, label, offer / 2, 3, 1));
    for (uint64_t key = 0; key < 12; key++)
        assert_int_equal(test_total(store, key), key % 2 == 0);
    assert_int_equal(test_count_rejects(store, IDT_REJECT_UNSURE), 12);
    idt_store_close(store);
}

typedef struct tally {
    uint32_t kind;
    size_t keys;
    int64_t sum;
    uint64_t key_sum;
    int result;
} tally;

static uint64_t number_of(uint32_t kind, const idt_store_keys *keys, size_t index) {
    if (kind == IDT_KEY_NUMBER)
        return keys->numbers[index];
    const uint8_t *key = keys->bytes[index];
    uint64_t number = 0;
    for (size_t i = 8; i < keys->lengths[index]; i++)
        number = kind == IDT_KEY_UUID ? number << 8 | key[i] : number * 10 + key[i] - '0';
    return number;
}

static int add_to_tally(void *argument, const idt_store_keys *keys, const int64_t *totals) {
    tally *self = argument;
    for (size_t i = 0; i < keys->count; i++, self->keys++) {
        self->sum += totals[i];
        self->key_sum += number_of(self->kind, keys, i);
    }
    return self->result;
}

static void a_large_batch_is_applied_read_and_scanned(void **state) {
    size_t count = test_scale(3000, 300000);
    for_each_kind(kind) {
        idt_store *store = open_kind(state, kind, (uint32_t)test_scale(700, 0));
        idt_batch *batch = test_run_batch(test_first_label(), kind, count, 3);
        assert_ok(idt_store_apply(store, batch));
        assert_ok(idt_store_apply(store, batch));
        assert_int_equal(test_totals_other_than(store, count, 3), 0);
        tally all = {.kind = kind};
        assert_ok(idt_store_scan(store, add_to_tally, &all));
        assert_int_equal(all.keys, count);
        assert_int_equal(all.sum, 3 * count);
        assert_int_equal(all.key_sum, count * (count + 1) / 2);
        tally stopped = {.kind = kind, .result = IDT_ERR_MEMORY};
        assert_int_equal(idt_store_scan(store, add_to_tally, &stopped), IDT_ERR_MEMORY);
        assert_in_range(stopped.keys, 1, count - 1);
        idt_batch_free(batch);
        idt_store_close(store);
    }
}

static void processes_apply_one_batch_at_once(void **state) {
    idt_store *store = open_kind(state, IDT_KEY_NUMBER, 0);
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 2000, 1);
    pid_t children[4];
    for (uint32_t i = 0; i < COUNT_OF(children); i++)
        if (!(children[i] = test_fork())) { /* they also race to create the tables */
            idt_store *own = open_again(*state, store, 100);
            if (idt_store_apply(own, batch))
                test_abort(idt_last_error(), __FILE__, __LINE__);
            require(test_totals_other_than(own, 2000, 1) == 0);
            _exit(0);
        }
    for (size_t i = 0; i < COUNT_OF(children); i++)
        assert_int_equal(test_wait(children[i]), 0);
    assert_int_equal(test_totals_other_than(store, 2000, 1), 0);
    idt_batch_free(batch);
    idt_store_close(store);
}

static void a_total_out_of_range_is_a_reject_that_blocks_nothing(void **state) {
    const store_subject *subject = *state;
    int64_t highest = subject->highest_total ? subject->highest_total : INT64_MAX;
    for_each_kind(kind) {
        idt_store *store = open_kind(state, kind, 0);
        assert_ok(test_apply(store, (uint64_t[]){7, UINT64_MAX}, (int64_t[]){highest, -highest}, 2));
        uint64_t keys[] = {5, 6, 7, 8, 9, UINT64_MAX}, rejects;
        idt_batch *batch = test_batch(test_first_label(), kind, keys, (int64_t[]){1, 2, 3, 4, 5, -6}, 6);
        assert_ok(idti_store_apply(store, batch, &rejects));
        assert_int_equal(rejects, 2);
        assert_ok(idti_store_apply(store, batch, &rejects));
        assert_int_equal(rejects, 0);
        int64_t totals[6];
        assert_ok(test_read(store, keys, 6, NULL, totals, NULL));
        assert_memory_equal(totals, ((int64_t[]){1, 2, highest, 4, 5, -highest}), sizeof totals);

        idt_store_reject listed[3];
        size_t count;
        assert_ok(idt_store_rejects(store, 0, listed, 3, &count));
        assert_int_equal(count, 2);
        assert_int_equal(listed[0].delta + listed[1].delta, 3 - 6);
        for (size_t i = 0; i < count; i++) {
            uint64_t number = listed[i].delta == 3 ? 7 : UINT64_MAX;
            uint8_t key[TEST_KEY_SIZE];
            size_t length = kind == IDT_KEY_NUMBER ? 0 : test_key(kind, number, key);
            assert_int_equal(listed[i].number, kind == IDT_KEY_NUMBER ? number : 0);
            assert_int_equal(listed[i].key_length, length);
            assert_memory_equal(listed[i].key, key, length);
            assert_int_equal(listed[i].reason, IDT_REJECT_RANGE);
            assert_memory_equal(listed[i].batch_id, batch->label.id, 16);
            uint64_t now_ms = idti_read_ns(CLOCK_REALTIME) / IDTI_NS_PER_MS;
            assert_in_range(listed[i].time_ms, now_ms - 600000, now_ms + 1000);
        }
        assert_ok(idt_store_remove_rejects(store, listed, 1));
        assert_ok(idt_store_rejects(store, 0, listed + 2, 1, &count));
        assert_int_equal(listed[2].position, listed[1].position);
        assert_int_equal(test_count_rejects(store, 0), 1);
        idt_batch_free(batch);
        idt_store_close(store);
    }
}

typedef struct race {
    idt_store *store;
    idt_batch *batch;
    atomic_bool applied;
} race;

static void apply_or_read(void *argument, size_t thread) {
    race *self = argument;
    if (thread == 0) {
        require(idt_store_apply(self->store, self->batch) == IDT_OK);
        self->applied = true;
        return;
    }
    uint64_t keys[41];
    int64_t totals[COUNT_OF(keys)];
    uint8_t included[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        keys[i] = i * 401 % 1000 + 1;
    for (bool last = false; !last;) {
        last = self->applied;
        require(test_read(self->store, keys, COUNT_OF(keys), &self->batch->label, totals, included) ==
                IDT_OK);
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            require(totals[i] == 10 + included[i] && (included[i] || !last));
    }
}

static void a_read_says_what_it_holds_of_a_batch_in_flight(void **state) {
    for_each_kind(kind) {
        race self = {.store = open_kind(state, kind, 50)};
        idt_batch *earlier = test_run_batch(test_first_label(), kind, 1000, 10);
        assert_ok(idt_store_apply(self.store, earlier));
        self.batch = test_run_batch(test_next_label(earlier->label), kind, 1000, 1);
        int64_t total;
        uint8_t included;
        assert_ok(test_read(self.store, (uint64_t[]){1}, 1, &self.batch->label, &total, &included));
        assert_int_equal(included, 0);
        test_threads(3, apply_or_read, &self);
        idt_batch_free(earlier);
        idt_batch_free(self.batch);
        idt_store_close(self.store);
    }
}

static void a_child_can_only_close_the_parents_store(void **state) {
    idt_store *store = open_kind(state, IDT_KEY_NUMBER, 0);
    assert_ok(test_apply_one(store, 1, 5));
    assert_int_equal(test_total(store, 1), 5);
    pid_t child = test_fork();
    if (!child) {
        int64_t total;
        require(test_apply_one(store, 1, 100) == IDT_ERR_FORKED);
        require(idt_store_totals(store, (uint64_t[]){1}, 1, &total) == IDT_ERR_FORKED);
        idt_store *own = open_again(*state, store, 0);
        idt_store_close(store);
        require(test_apply_one(own, 1, 2) == IDT_OK);
        idt_store_close(own);
        _exit(0);
    }
    assert_int_equal(test_wait(child), 0);
    assert_ok(test_apply_one(store, 1, 1));
    assert_int_equal(test_total(store, 1), 8);
    idt_store_close(store);
}

int store_contract_run(const store_subject *subject) {
    const struct CMUnitTest tests[] = {
        subject_test(processes_apply_one_batch_at_once),
        subject_test(deltas_add_up_and_repeats_do_not),
        subject_test(text_keys_are_any_bytes_compared_exactly),
        subject_test(names_are_apart_and_foreign_batches_are_refused),
        subject_test(parts_come_in_any_order_any_number_of_times),
        subject_test(a_batch_split_anew_is_never_doubled),
        subject_test(a_large_batch_is_applied_read_and_scanned),
        subject_test(a_total_out_of_range_is_a_reject_that_blocks_nothing),
        subject_test(a_read_says_what_it_holds_of_a_batch_in_flight),
        subject_test(a_child_can_only_close_the_parents_store),
    };
    return cmocka_run_group_tests_name(subject->name, tests, NULL, NULL) + store_lease_contract_run(subject);
}
