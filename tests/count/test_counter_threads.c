/* The counter under threads and forks, and its use of memory. */
#include "support/counters.h"

#include <unistd.h>

#include "count/counter_lane.h"

enum {
    KEYS = 6000
};

typedef struct crowd {
    idt_counter *counter;
    size_t writers;
    uint64_t adds; /* by each writer */
    _Atomic size_t finished;
    _Atomic int64_t added[KEYS];
    int64_t taken[KEYS];
} crowd;

static void write_randomly(crowd *all, uint64_t random) {
    for (uint64_t done = 0; done < all->adds; done++) {
        uint64_t keys[40];
        size_t count = all->counter->key_kind == IDT_KEY_NUMBER && done % 64 == 0 ? COUNT_OF(keys) : 1;
        for (size_t i = 0; i < count; i++) {
            keys[i] = test_random(&random) % (1 + test_random(&random) % KEYS);
            atomic_fetch_add_explicit(&all->added[keys[i]], count > 1 ? 1 : -2, memory_order_relaxed);
        }
        require((count > 1 ? idt_counter_add_many(all->counter, keys, NULL, count, NULL)
                           : counter_add_index(all->counter, keys[0], -2)) == IDT_OK);
    }
    all->finished++;
}

static void write_or_drain(void *context, size_t index) {
    crowd *all = context;
    if (index < all->writers)
        write_randomly(all, test_seed() + index);
    else
        while (all->finished < all->writers)
            counter_drain(all->counter, all->taken, KEYS);
}

static crowd *crowd_open(uint32_t kind, size_t writers, uint64_t adds) {
    crowd *all = shared_memory(sizeof *all);
    all->counter = counter_open(NULL, kind, 0);
    all->writers = writers;
    all->adds = adds;
    return all;
}

static void crowd_check(crowd *all) {
    counter_drain(all->counter, all->taken, KEYS);
    for (size_t i = 0; i < KEYS; i++)
        assert_int_equal(all->taken[i], all->added[i]);
    assert_int_equal(counter_units_claimed(all->counter), 0);
    assert_ok(idt_counter_close(all->counter));
}

static void drains_under_writers_lose_nothing(void **) {
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        size_t writers = kind == IDT_KEY_UUID ? 3 : 16;
        crowd *all = crowd_open(kind, writers, test_scale(400000, 40000000) / writers);
        test_threads(writers + 1, write_or_drain, all);
        crowd_check(all);
    }
}

static void forked_children_share_the_counter(void **) {
    crowd *all = crowd_open(IDT_KEY_NUMBER, 4, test_scale(100000, 5000000));
    pid_t children[4];
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        if ((children[i] = test_fork()) != 0)
            continue;
        write_randomly(all, i);
        _exit(idt_counter_close(all->counter) != IDT_OK); /* not the last, so nothing is lost */
    }
    write_or_drain(all, all->writers);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        assert_int_equal(test_wait(children[i]), 0);
    crowd_check(all);
}

static void the_last_process_reports_the_loss(void **) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_NUMBER, 0);
    _Atomic bool *parent_closed = shared_memory(sizeof *parent_closed);
    assert_ok(idt_counter_add(counter, 1, 5));
    pid_t child = test_fork();
    if (child == 0) {
        while (!*parent_closed)
            test_sleep_us(100);
        _exit(counter_pending_index(counter, 1) != 5 || idt_counter_close(counter) != IDT_ERR_UNFLUSHED);
    }
    assert_ok(idt_counter_close(counter));
    *parent_closed = true;
    assert_int_equal(test_wait(child), 0);
}

static void short_lived_threads_leave_nothing_behind(void **) {
    crowd *all = crowd_open(IDT_KEY_NUMBER, 10, 20);
    for (int round = 0; round < 100; round++)
        test_threads(10, write_or_drain, all);
    assert_in_range(counter_stats(all->counter).lanes, 1, 12);
    crowd_check(all);
}

typedef struct watch {
    idt_counter *counter;
    _Atomic int64_t started, returned, committing, committed; /* of key 1 */
    _Atomic bool done;
} watch;

static void add_watched(watch *it) {
    for (uint64_t i = 0; i < test_scale(150000, 20000000); i++) {
        it->started++;
        require(counter_add_index(it->counter, 1, 1) == IDT_OK);
        it->returned++;
        require(counter_add_index(it->counter, 2 + i % (KEYS - 2), 1) == IDT_OK); /* so that tables grow */
    }
    it->done = true;
}

static void drain_watched(watch *it) {
    static int64_t taken[KEYS];
    memset(taken, 0, sizeof taken);
    for (uint64_t round = 0; !it->done; round++) {
        idt_batch *batch;
        require(idt_counter_take(it->counter, &batch) == IDT_OK);
        counter_sum_batch(batch, taken, KEYS);
        it->committing = taken[1];
        require(!batch || idt_counter_commit(it->counter, batch) == IDT_OK);
        it->committed = taken[1];
        idt_batch_free(batch);
        test_sleep_us(round % 4 ? 0 : 2000);
    }
    counter_drain(it->counter, taken, KEYS);
}

static void add_drain_or_read(void *context, size_t index) {
    watch *it = context;
    if (index == 0)
        add_watched(it);
    if (index == 1)
        drain_watched(it);
    for (;;) {
        int64_t least = it->returned, committed = it->committed;
        int64_t pending = counter_pending_index(it->counter, 1), committing = it->committing;
        if (it->done)
            return;
        require(pending >= least - committing && pending <= it->started - committed);
    }
}

static void pending_is_right_while_tables_come_and_go(void **) {
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind += 2) {
        watch it = {.counter = counter_open(NULL, kind, 0)};
        test_threads(3, add_drain_or_read, &it);
        assert_ok(idt_counter_close(it.counter));
    }
}

static void thousands_of_stopped_calls_hold_up_no_add(void **) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_NUMBER, 0);
    uint32_t lane;
    for (size_t held = 0; held < IDTI_MAX_LANES - 1; held++)
        assert_ok(idti_lane_borrow(counter, &lane));
    assert_ok(idt_counter_add(counter, 1, 1));
    assert_ok(idti_lane_borrow(counter, &lane));
    assert_fails(idt_counter_add(counter, 1, 1), IDT_ERR_BUSY, "4096 lanes");
    for (lane = 0; lane < IDTI_MAX_LANES; lane++)
        idti_lane_return(counter, lane);
    int64_t taken[2] = {};
    counter_drain(counter, taken, 2);
    assert_int_equal(taken[1], 1);
    assert_ok(idt_counter_add(counter, 1, 1));
    assert_int_not_equal(idti_open_chain(counter->chains[0]), 0); /* writers drift back */
    counter_drain(counter, taken, 2);
    assert_ok(idt_counter_close(counter));
}

static void many_keys_cost_at_most_64_bytes_each(void **) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_NUMBER, 0);
    assert_in_range(counter_bytes_backed(counter), 0, 256 * 1024 - 1);
    uint64_t keys = test_scale(400000, 10000000);
    for (uint64_t key = 0; key < keys; key++) {
        assert_ok(idt_counter_add(counter, key << 22, 1));
        assert_ok(idt_counter_add(counter, key / 2 << 22, 0));
        if (key > 20000 && key % 4096 == 0)
            assert_in_range(counter_bytes_backed(counter), 0, 64 * key);
    }
    idt_batch *batch;
    assert_ok(idt_counter_take(counter, &batch));
    assert_int_equal(idt_batch_count(batch), keys);
    for (uint64_t i = 0; i < keys; i++)
        assert_true(idt_batch_numbers(batch)[i] == i << 22 && idt_batch_deltas(batch)[i] == 1);
    assert_ok(idt_counter_commit(counter, batch));
    idt_batch_free(batch);
    assert_in_range(counter_bytes_backed(counter), 0, 256 * 1024 - 1);
    assert_ok(idt_counter_close(counter));
}

static void memory_is_flat_over_ever_new_keys(void **) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_NUMBER, 0);
    idt_batch *batch = NULL;
    uint64_t keys = test_scale(2000000, 100000000), taken = 0;
    for (uint64_t key = 1; key <= keys; key++) {
        require(idt_counter_add(counter, key, 1) == IDT_OK);
        if (key % 25000 == 0 && !batch) {
            assert_ok(idt_counter_take(counter, &batch));
        } else if (key % 25000 == 0) {
            assert_in_range(counter_bytes_backed(counter), 0, 8 * MIB);
            assert_ok(idt_counter_commit(counter, batch));
            taken += idt_batch_count(batch);
            idt_batch_free(batch);
            batch = NULL;
        }
    }
    assert_int_equal(taken + counter_stats(counter).keys_waiting, keys);
    counter_drop(counter);
}

static void a_full_counter_keeps_what_it_has(void **) {
    static int64_t taken[1 << 20];
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        idt_counter *counter = counter_open(NULL, kind, 8 * MIB);
        for (int round = 0; round < 2; round++) {
            uint64_t accepted = 0;
            while (counter_add_index(counter, accepted, 2) == IDT_OK)
                accepted++;
            assert_in_range(accepted, kind == IDT_KEY_NUMBER ? 250000 : 50000, COUNT_OF(taken));
            assert_fails(counter_add_index(counter, accepted, 1), IDT_ERR_FULL, "max_bytes");
            assert_in_range(counter_bytes_backed(counter), 0, 8 * MIB);
            assert_ok(counter_add_index(counter, 1, 0)); /* a key that is there needs no room */
            assert_int_equal(counter_pending_index(counter, 1), 2);
            size_t done = 1;
            if (kind == IDT_KEY_NUMBER)
                assert_fails(idt_counter_add_many(counter, (uint64_t[]){1, accepted, 2}, (int64_t[]){0, 1, 1},
                                                  3, &done),
                             IDT_ERR_FULL, "max_bytes");
            assert_int_equal(done, 1);
            memset(taken, 0, sizeof taken);
            counter_drain(counter, taken, accepted);
            for (uint64_t i = 0; i < accepted; i++)
                assert_int_equal(taken[i], 2);
        }
        assert_int_equal(counter_stats(counter).refused_adds, kind == IDT_KEY_NUMBER ? 8 : 4);
        assert_ok(idt_counter_close(counter));
    }
}

static void overfill_or_drain(void *context, size_t index) {
    crowd *all = context;
    if (index == all->writers) {
        for (idt_batch *batch; all->finished < all->writers; idt_batch_free(batch)) {
            test_sleep_us(3000);
            require(idt_counter_take(all->counter, &batch) == IDT_OK);
            all->taken[0] += (int64_t)idt_batch_count(batch);
            require(!batch || idt_counter_commit(all->counter, batch) == IDT_OK);
        }
        return;
    }
    for (uint64_t accepted = 0; accepted < all->adds;) {
        int status = idt_counter_add(all->counter, index << 40 | accepted, 1);
        require(status == IDT_OK || status == IDT_ERR_FULL);
        accepted += status == IDT_OK;
    }
    all->finished++;
}

static void refused_writers_do_not_starve_the_drain(void **) {
    crowd all = {
        .counter = counter_open(NULL, IDT_KEY_NUMBER, MIB), .writers = 4, .adds = test_scale(50000, 2000000)};
    test_threads(all.writers + 1, overfill_or_drain, &all);
    assert_int_equal(all.taken[0] + counter_stats(all.counter).keys_waiting, all.writers * all.adds);
    counter_drop(all.counter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drains_under_writers_lose_nothing),
        cmocka_unit_test(forked_children_share_the_counter),
        cmocka_unit_test(the_last_process_reports_the_loss),
        cmocka_unit_test(short_lived_threads_leave_nothing_behind),
        cmocka_unit_test(pending_is_right_while_tables_come_and_go),
        cmocka_unit_test(thousands_of_stopped_calls_hold_up_no_add),
        cmocka_unit_test(many_keys_cost_at_most_64_bytes_each),
        cmocka_unit_test(memory_is_flat_over_ever_new_keys),
        cmocka_unit_test(a_full_counter_keeps_what_it_has),
        cmocka_unit_test(refused_writers_do_not_starve_the_drain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
