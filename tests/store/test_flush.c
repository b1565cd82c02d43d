/* Flushing, totals and the flusher, into SQLite behind a store that can be made to fail or hang. */
#include "support/counter_sqlite.h"

#include <idtally/custom_store.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/deadline.h"
#include "count/counter_lane.h"
#include "support/command.h"

enum {
    PASS,
    FAIL,
    LOSE_REPLY,
    HANG
};

typedef struct rig {
    const char *database_path;
    idt_counter *counter;
    idt_store *database, *faulty;
    _Atomic int mode, applies, closes;
    _Atomic bool signals_blocked, done;
    uint64_t apply_times[8];
    _Atomic int64_t started, returned;
} rig;

static int apply_faultily(void *context, const idt_store_part *part, uint64_t *rejects) {
    rig *it = context;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    it->signals_blocked = sigismember(&mask, SIGTERM) && sigismember(&mask, SIGPIPE);
    if (it->applies < (int)COUNT_OF(it->apply_times))
        it->apply_times[it->applies] = idti_monotonic_ns();
    it->applies++;
    while (it->mode == HANG)
        test_sleep_us(1000);
    int mode = it->mode;
    if (mode != FAIL)
        require(idt_store_apply_part(it->database, part, rejects) == IDT_OK);
    return mode == PASS ? IDT_STORE_DONE : idt_set_error(IDT_ERR_STORE, "the server is \"down\"");
}

static void close_faulty(void *context) {
    ((rig *)context)->closes++;
}

static int set_up(void **state) {
    static rig it;
    it =
        (rig){.database_path = test_path("views.db"), .counter = counter_open(NULL, IDT_KEY_NUMBER, 8 * MIB)};
    it.database = counter_sqlite(it.database_path, IDT_KEY_NUMBER);
    idt_store_functions functions = {
        .size = sizeof functions, .apply = apply_faultily, .close = close_faulty};
    *state = &it;
    return idt_store_open(&functions, &it, NULL, &it.faulty);
}

static int tear_down(void **state) {
    rig *it = *state;
    idt_store_close(it->faulty);
    idt_store_close(it->database);
    return idt_counter_close(it->counter);
}

static int64_t stored(rig *it, uint64_t key) {
    int64_t total;
    assert_ok(idt_store_totals(it->database, &key, 1, &total));
    return total;
}

static idt_flusher *start(rig *it, idt_flusher_options options) {
    options.size = sizeof options;
    idt_flusher *flusher;
    require(idt_flusher_start(it->counter, it->faulty, &options, &flusher) == IDT_OK);
    return flusher;
}

static void failed_writes_and_lost_replies_count_once(void **state) {
    rig *it = *state;
    for (int mode = FAIL; mode <= LOSE_REPLY; mode++) {
        uint64_t key = (uint64_t)mode;
        assert_ok(idt_counter_add(it->counter, key, 5));
        it->mode = mode;
        assert_fails(idt_counter_flush(it->counter, it->faulty), IDT_ERR_STORE, "down");
        assert_int_equal(stored(it, key), mode == FAIL ? 0 : 5);
        assert_ok(idt_counter_add(it->counter, key, 2));
        assert_int_equal(counter_total_index(it->counter, it->database, key), 7);
        it->mode = PASS;
        assert_ok(idt_counter_flush(it->counter, it->faulty));
        assert_int_equal(stored(it, key), 7);
    }
    idt_counter_stats stats = counter_stats(it->counter);
    assert_true(stats.flushes == 4 && stats.flush_failures == 2 && stats.keys_waiting == 0);
    char text[IDT_COUNTER_METRICS_SIZE];
    assert_ok(idt_counter_metrics(it->counter, text, sizeof text, NULL));
    assert_non_null(strstr(text, "the server is \\\"down\\\"\"} 1\n"));
}

static void a_bad_row_is_a_reject_and_blocks_nothing(void **state) {
    rig *it = *state;
    for (int round = 0; round < 2; round++) {
        assert_ok(idt_counter_add_many(it->counter, (uint64_t[]){1, 2}, (int64_t[]){INT64_MAX, -1}, 2, NULL));
        assert_ok(idt_counter_flush(it->counter, it->database));
    }
    assert_true(stored(it, 1) == INT64_MAX && stored(it, 2) == -2);
    assert_int_equal(counter_stats(it->counter).rejects, 1);
}

static void a_fork_does_not_double(void **state) {
    rig *it = *state;
    assert_ok(idt_counter_add(it->counter, 1, 5));
    pid_t child = test_fork();
    if (child == 0) {
        require(idt_counter_flush(it->counter, it->database) == IDT_ERR_FORKED);
        _exit(idt_counter_flush(it->counter, counter_sqlite(it->database_path, IDT_KEY_NUMBER)) != IDT_OK);
    }
    assert_ok(idt_counter_flush(it->counter, it->database));
    assert_int_equal(test_wait(child), 0);
    assert_int_equal(stored(it, 1), 5);
}

static void a_store_of_another_kind_or_name_is_refused(void **state) {
    rig *it = *state;
    idt_counter *file = counter_open(test_path("counter"), IDT_KEY_NUMBER, 0);
    idt_store *texts = counter_sqlite(test_path("texts.db"), IDT_KEY_TEXT), *likes;
    assert_ok(idt_sqlite_open(it->database_path,
                              &(idt_store_options){sizeof(idt_store_options), .name = "likes"}, &likes));
    assert_ok(idt_counter_add(file, 1, 1));
    assert_fails(idt_counter_flush(file, texts), IDT_ERR_ARGUMENT, "key kind");
    assert_ok(idt_counter_flush(file, it->database));
    assert_ok(idt_counter_add(file, 1, 1));
    idt_flusher *flusher;
    int64_t total;
    assert_fails(idt_counter_flush(file, likes), IDT_ERR_FILE, "counts \"views\", not \"likes\"");
    assert_fails(idt_flusher_start(file, likes, NULL, &flusher), IDT_ERR_FILE, "likes");
    assert_fails(idt_counter_totals(file, likes, (uint64_t[]){1}, 1, &total), IDT_ERR_FILE, "likes");
    assert_fails(idt_counter_totals(file, it->database, (uint64_t[]){1}, 1, NULL), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_counter_flush(NULL, likes), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_counter_flush(file, NULL), IDT_ERR_ARGUMENT, "NULL");
    assert_int_equal(counter_total_index(file, it->database, 1), 2);
    idt_store_close(texts);
    idt_store_close(likes);
    assert_ok(idt_counter_close(file));
}

enum {
    WATCHED = 12
};

static void add_flush_or_read(void *context, size_t index) {
    rig *it = context;
    for (uint64_t round = 0; !it->done; round++) {
        if (index == 0) {
            it->started++;
            for (uint64_t key = 0; key < WATCHED; key++)
                require(counter_add_index(it->counter, key, 1) == IDT_OK);
            it->returned++;
            test_sleep_us(200);
        } else if (index == 1) {
            require(idt_counter_flush(it->counter, it->database) == IDT_OK);
            it->done = counter_stats(it->counter).flushes > test_scale(100, 5000);
        } else {
            int64_t least = it->returned,
                    total = counter_total_index(it->counter, it->database, round % WATCHED);
            require(least <= total && total <= it->started);
        }
    }
}

static void totals_are_exact_while_batches_move_in_parts(void **) {
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind += 2) {
        rig it = {.counter = counter_open(NULL, kind, 0)};
        idt_store_options options = {
            .size = sizeof options, .key_kind = kind, .part_keys = 5, .timeout_ms = 60000};
        assert_ok(idt_sqlite_open(test_path("views.db"), &options, &it.database));
        test_threads(3, add_flush_or_read, &it);
        idt_store_close(it.database);
        counter_drop(it.counter);
    }
}

static void a_stopped_writer_holds_up_nobody(void **state) {
    rig *it = *state;
    assert_ok(idt_counter_add(it->counter, 1, 5));
    uint32_t lane;
    assert_ok(idti_lane_borrow(it->counter, &lane));
    for (int64_t round = 1; round <= 3; round++) {
        assert_ok(idt_counter_add(it->counter, 1, 10));
        assert_fails(idt_counter_flush(it->counter, it->database), IDT_ERR_BUSY, "stopped in mid-call");
        assert_int_equal(stored(it, 1), 10 * round);
        assert_int_equal(counter_total_index(it->counter, it->database, 1), 10 * round + 5);
    }
    /* It goes on in a new table, so this flush needs two batches. */
    idti_key key = idti_number_key(it->counter, 1);
    assert_ok(idti_lane_add(it->counter, lane, &key, 100));
    idti_lane_return(it->counter, lane);
    assert_ok(idt_counter_flush(it->counter, it->database));
    assert_int_equal(stored(it, 1), 135);
}

static void stopping_flushes_first(void **state) {
    rig *it = *state;
    idt_flusher *flusher = start(it, (idt_flusher_options){.interval_ms = UINT32_MAX});
    assert_ok(idt_counter_add(it->counter, 1, 5));
    assert_ok(idt_flusher_stop(flusher));
    assert_int_equal(stored(it, 1), 5);
    assert_true(it->signals_blocked);

    flusher = start(it, (idt_flusher_options){});
    it->mode = FAIL;
    assert_ok(idt_counter_add(it->counter, 1, 2));
    assert_fails(idt_flusher_stop(flusher), IDT_ERR_STORE, "down");
    assert_ok(idt_counter_flush(it->counter, it->database));
    assert_int_equal(stored(it, 1), 7);
    assert_ok(idt_flusher_stop(NULL));
}

static void a_quiet_key_is_written_on_time(void **state) {
    rig *it = *state;
    idt_flusher *flusher = start(it, (idt_flusher_options){.interval_ms = 10});
    for (int64_t round = 1; round <= 2; round++) {
        assert_ok(idt_counter_add(it->counter, 1, 1));
        assert_eventually(stored(it, 1) == round);
    }
    assert_ok(idt_flusher_stop(flusher));
}

static void a_filling_buffer_is_flushed_early(void **state) {
    rig *it = *state;
    idt_flusher *flusher =
        start(it, (idt_flusher_options){.interval_ms = UINT32_MAX, .threshold_bytes = 1600});
    for (uint64_t key = 1; key <= 100; key++) {
        if (key == 100)
            test_sleep_us(60000);
        assert_int_equal(it->applies, 0);
        assert_ok(idt_counter_add(it->counter, key, 1));
    }
    assert_eventually(stored(it, 100) == 1);
    assert_ok(idt_flusher_stop(flusher));
}

static void an_outage_backs_off_fills_up_and_then_drains(void **state) {
    rig *it = *state;
    it->mode = FAIL;
    idt_flusher *flusher =
        start(it, (idt_flusher_options){.interval_ms = 4, .max_backoff_ms = 128, .stop_timeout_ms = 60000});
    uint64_t accepted = 0;
    assert_ok(idt_counter_add(it->counter, accepted++, 1));
    assert_eventually(it->applies > 6);
    for (unsigned i = 0; i < 5; i++)
        assert_true(it->apply_times[i + 1] - it->apply_times[i] >= (UINT64_C(4) << i) * IDTI_NS_PER_MS);
    while (idt_counter_add(it->counter, accepted, 1) == IDT_OK)
        accepted++;
    assert_int_equal(counter_stats(it->counter).refused_adds, 1);
    it->mode = PASS;
    assert_eventually(counter_stats(it->counter).table_bytes == 0 && counter_units_claimed(it->counter) == 0);
    assert_ok(idt_counter_add(it->counter, accepted, 1));
    assert_ok(idt_flusher_stop(flusher));
    for (uint64_t key = accepted % 997; key <= accepted; key += 997)
        assert_int_equal(stored(it, key), 1);
}

static void a_hung_store_does_not_hang_the_stop(void **state) {
    rig *it = *state;
    it->mode = HANG;
    idt_flusher *flusher = start(it, (idt_flusher_options){.stop_timeout_ms = 50});
    assert_ok(idt_counter_add(it->counter, 1, 5));
    assert_fails(idt_flusher_stop(flusher), IDT_ERR_TIMEOUT, "50 ms");
    idt_store_close(it->faulty);
    assert_fails(idt_counter_close(it->counter), IDT_ERR_UNFLUSHED, "1 keys");
    it->faulty = NULL, it->counter = NULL;
    assert_int_equal(it->closes, 0);
    it->mode = PASS;
    assert_eventually(it->closes == 1);
    assert_int_equal(stored(it, 1), 5);
}

static void a_flusher_does_not_cross_fork(void **state) {
    rig *it = *state;
    idt_flusher *flusher = start(it, (idt_flusher_options){.interval_ms = UINT32_MAX});
    test_sleep_us(20000); /* a sanitizer's own locks must not be held by the new thread at the fork */
    pid_t child = test_fork();
    if (child == 0)
        _exit(idt_flusher_stop(flusher) != IDT_ERR_FORKED || idt_counter_add(it->counter, 1, 5) != IDT_OK ||
              idt_counter_close(it->counter) != IDT_OK);
    assert_int_equal(test_wait(child), 0);
    assert_ok(idt_flusher_stop(flusher));
    assert_int_equal(stored(it, 1), 5);
}

static void one_flusher_drains_and_another_takes_over(void **state) {
    rig *it = *state;
    pid_t child = test_fork();
    if (child == 0) {
        idt_flusher *flusher;
        idt_flusher_options options = {.size = sizeof options, .interval_ms = 5};
        require(idt_flusher_start(it->counter, counter_sqlite(it->database_path, IDT_KEY_NUMBER), &options,
                                  &flusher) == IDT_OK);
        for (;;)
            pause();
    }
    assert_eventually(it->counter->state->flusher_lock != 0);
    idt_flusher *flusher = start(it, (idt_flusher_options){.interval_ms = 1});
    for (int64_t round = 1; round <= 5; round++) {
        assert_ok(idt_counter_add(it->counter, 1, 1));
        assert_eventually(stored(it, 1) == round);
    }
    assert_int_equal(it->applies, 0);
    kill(child, SIGKILL);
    test_wait(child);
    assert_ok(idt_counter_add(it->counter, 1, 1));
    assert_eventually(stored(it, 1) == 6);
    assert_ok(idt_flusher_stop(flusher));
}

#define rigged(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        rigged(failed_writes_and_lost_replies_count_once),
        rigged(a_bad_row_is_a_reject_and_blocks_nothing),
        rigged(a_fork_does_not_double),
        rigged(a_store_of_another_kind_or_name_is_refused),
        cmocka_unit_test(totals_are_exact_while_batches_move_in_parts),
        rigged(a_stopped_writer_holds_up_nobody),
        rigged(stopping_flushes_first),
        rigged(a_quiet_key_is_written_on_time),
        rigged(a_filling_buffer_is_flushed_early),
        rigged(an_outage_backs_off_fills_up_and_then_drains),
        rigged(a_flusher_does_not_cross_fork),
        rigged(one_flusher_drains_and_another_takes_over),
        rigged(a_hung_store_does_not_hang_the_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
