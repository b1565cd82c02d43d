/* No repeats, order and honest time, for every kind of ID that is generated. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/deadline.h"
#include "base/hash.h"
#include "id/engine.h"
#include "support/id_kinds.h"
#include "support/test.h"

#define EACH_KIND(count) for (const id_kind *kind = id_kinds; kind < id_kinds + (count); kind++)

static void open_snowflake(void) {
    idt_snowflake_close(id_kinds_snowflake);
    idt_snowflake_options options = {.size = sizeof options, .flags = IDT_SNOWFLAKE_PRIVATE};
    assert_ok(idt_snowflake_open(5, &options, &id_kinds_snowflake));
}

static void start_frozen(uint64_t unix_ms) {
    test_freeze_clock(unix_ms);
    open_snowflake();
}

static void *map_shared(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED);
    return memory;
}

/* Single calls and batches, mixed. */
static size_t some_count(uint64_t *seed, uint64_t most) {
    uint64_t draw = test_random(seed), count = draw % 32 ? 1 : 1 + draw / 32 % MOST_IDS_AT_ONCE;
    return count < most ? count : most;
}

/* Makes `count` IDs, each above `last`, and leaves the latest there. */
static void make_rising(const id_kind *kind, uint64_t count, uint8_t last[16]) {
    uint8_t ids[MOST_IDS_AT_ONCE][16];
    for (uint64_t seed = count, run; count; count -= run) {
        run = some_count(&seed, count);
        require(kind->make(ids[0], run) == IDT_OK);
        for (size_t i = 0; i < run; i++) {
            require(memcmp(ids[i], last, 16) > 0);
            memcpy(last, ids[i], 16);
        }
    }
}

static size_t slot_of(const uint8_t *id, size_t slots) {
    return (size_t)((__uint128_t)idti_hash_bytes(id, 16, 0) * slots >> 64);
}

/* A set of each ID's last 32 bits of hash and its index, so that a probe seldom has to fetch an ID. */
static void assert_distinct(const uint8_t *ids, size_t count) {
    enum {
        AHEAD = 16
    };
    size_t slots = count + count / 2 + 1;
    uint64_t *table =
        mmap(NULL, slots * sizeof *table, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(table != MAP_FAILED);
    madvise(table, slots * sizeof *table, MADV_HUGEPAGE);
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count)
            __builtin_prefetch(table + slot_of(ids + 16 * (i + AHEAD), slots));
        uint64_t tag = idti_hash_bytes(ids + 16 * i, 16, 0) << 32;
        size_t slot = slot_of(ids + 16 * i, slots);
        for (; table[slot]; slot = slot + 1 < slots ? slot + 1 : 0)
            require((table[slot] ^ tag) >> 32 ||
                    memcmp(ids + 16 * ((table[slot] ^ tag) - 1), ids + 16 * i, 16) != 0);
        table[slot] = tag | (i + 1);
    }
    munmap(table, slots * sizeof *table);
}

typedef struct share {
    const id_kind *kind;
    uint8_t *ids;
    size_t per_thread;
} share;

static void fill_share(void *context, size_t index) {
    const share *work = context;
    uint8_t *ids = work->ids + 16 * index * work->per_thread;
    for (uint64_t done = 0, seed = test_seed() + index, run; done < work->per_thread; done += run) {
        run = some_count(&seed, work->per_thread - done);
        require(work->kind->make(ids + 16 * done, run) == IDT_OK);
    }
    for (size_t i = 1; i < work->per_thread && work->kind->time; i++)
        require(memcmp(ids + 16 * (i - 1), ids + 16 * i, 16) < 0);
}

static void threads_and_forked_processes_repeat_nothing(void **) {
    enum {
        PROCESSES = 2,
        THREADS = 4
    };
    size_t count = test_scale(80000, 100000000), per_process = count / PROCESSES;
    uint8_t *ids = map_shared(16 * count);
    open_snowflake();
    EACH_KIND(ID_KINDS) {
        assert_ok(kind->make(ids, 1)); /* so that there is something to inherit */
        pid_t child = test_fork();
        test_threads(THREADS, fill_share,
                     &(share){kind, ids + (child ? 0 : 16 * per_process), per_process / THREADS});
        if (!child)
            _exit(0);
        assert_int_equal(test_wait(child), 0);
        assert_distinct(ids, count);
        print_message("%zu of %s\n", count, kind->name);
    }
    munmap(ids, 16 * count);
}

static int zeros(void *context, void *bytes, size_t length) {
    (void)context;
    memset(bytes, 0, length);
    return 1;
}

static void within_a_process_the_counter_alone_keeps_ids_apart(void **) {
    size_t per_thread = test_scale(20000, 2000000);
    uint8_t *ids = map_shared(64 * per_thread);
    idt_set_random(zeros, NULL);
    test_threads(4, fill_share, &(share){id_kinds, ids, per_thread});
    assert_distinct(ids, 4 * per_thread);
    munmap(ids, 64 * per_thread);
}

static void after_a_fork_neither_counter_nor_tail_is_shared(void **) {
    enum {
        SIDES = 5
    };
    uint8_t (*ids)[16] = map_shared((size_t)16 * SIDES);
    EACH_KIND(ID_KINDS) {
        start_frozen(TEST_MS);
        uint8_t before[16];
        assert_ok(kind->make(before, 1));
        for (size_t side = 1; side < SIDES; side++) {
            pid_t child = test_fork();
            if (!child)
                _exit(kind->make(ids[side], 1) != IDT_OK);
            assert_int_equal(test_wait(child), 0);
        }
        assert_ok(kind->make(ids[0], 1));
        assert_distinct(ids[0], SIDES);
        size_t in_step = 0;
        for (size_t side = 0; side < SIDES; side++) {
            assert_true(!kind->time || memcmp(ids[side], before, 16) > 0);
            assert_true(!kind->random || memcmp(ids[side] + 10, ids[(side + 1) % SIDES] + 10, 6) != 0);
            in_step += memcmp(ids[side], ids[0], 9) == 0;
        }
        assert_true(in_step < SIDES - 1);
    }
    munmap(ids, (size_t)16 * SIDES);
}

static void ids_rise_within_a_frozen_millisecond(void **) {
    EACH_KIND(ORDERED_ID_KINDS) {
        start_frozen(TEST_MS);
        uint8_t last[16] = {};
        make_rising(kind, kind->random ? 100000 : 4096, last);
        assert_int_equal(kind->time(last), TEST_MS);
    }
}

static struct {
    pthread_mutex_t lock;
    uint8_t id[16];
} latest = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void outdo_the_latest(void *kind, size_t index) {
    (void)index;
    for (uint64_t round = test_scale(5000, 2000000); round--;) {
        uint8_t id[16];
        pthread_mutex_lock(&latest.lock);
        memcpy(id, latest.id, 16);
        pthread_mutex_unlock(&latest.lock);
        make_rising(kind, 1 + round % 2, id);
        pthread_mutex_lock(&latest.lock);
        if (memcmp(id, latest.id, 16) > 0)
            memcpy(latest.id, id, 16);
        pthread_mutex_unlock(&latest.lock);
    }
}

static void an_id_is_above_those_that_other_threads_made_before(void **) {
    open_snowflake();
    EACH_KIND(ORDERED_ID_KINDS) {
        memset(latest.id, 0, 16);
        test_threads(4, outdo_the_latest, (void *)kind);
    }
}

typedef struct bracket {
    const id_kind *kind;
    uint64_t count;
} bracket;

static void check_times(void *context, size_t index) {
    const bracket *work = context;
    uint8_t ids[MOST_IDS_AT_ONCE][16];
    uint64_t seed = test_seed() + index, before = idti_clock_ns() / IDTI_NS_PER_MS;
    for (uint64_t round = 0; round < work->count; round++) {
        size_t run = some_count(&seed, MOST_IDS_AT_ONCE);
        require(work->kind->make(ids[0], run) == IDT_OK);
        uint64_t after = idti_clock_ns() / IDTI_NS_PER_MS;
        require(before <= work->kind->time(ids[0]) && work->kind->time(ids[run - 1]) <= after);
        before = after;
    }
}

static void each_time_lies_between_its_clock_readings(void **) {
    open_snowflake();
    EACH_KIND(ORDERED_ID_KINDS) {
        test_threads(2, check_times, &(bracket){kind, test_scale(40000, 10000000)});
    }
}

static uint64_t slewed_ns(void *percent) {
    return TEST_MS * IDTI_NS_PER_MS + idti_read_ns(CLOCK_MONOTONIC_RAW) * *(const uint64_t *)percent / 100;
}

static void times_are_honest_while_the_clock_slews(void **) {
    static uint64_t percents[] = {90, 110};
    for (size_t i = 0; i < COUNT_OF(percents); i++) {
        start_frozen(TEST_MS);
        idti_clock_replace(slewed_ns, &percents[i], true);
        EACH_KIND(ORDERED_ID_KINDS) {
            check_times(&(bracket){kind, test_scale(40000, 2000000)}, 0);
        }
    }
}

static void time_does_not_run_ahead_under_load(void **) {
    open_snowflake();
    EACH_KIND(ORDERED_ID_KINDS) {
        uint8_t last[16] = {};
        make_rising(kind, test_scale(50000, 50000000), last);
        assert_true(kind->time(last) <= test_wall_ms());
    }
}

static void order_wins_until_the_clock_has_caught_up(void **) {
    static const int64_t steps[][2] = {{100, 100},      {100, 100}, {99, 100},         {100, 100},
                                       {-3600000, 100}, {101, 101}, {5000000, 5000000}};
    EACH_KIND(ORDERED_ID_KINDS) {
        start_frozen(TEST_MS);
        uint8_t last[16] = {};
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            test_clock_ms = TEST_MS + steps[i][0];
            make_rising(kind, 100, last);
            assert_int_equal(kind->time(last), TEST_MS + steps[i][1]);
        }
    }
}

static void ids_rise_through_random_clock_steps(void **) {
    uint64_t seed = test_seed();
    EACH_KIND(ORDERED_ID_KINDS) {
        start_frozen(TEST_MS);
        uint8_t last[16] = {};
        for (uint64_t round = test_scale(2000, 200000), highest = 0; round--;) {
            uint64_t now =
                highest && round % 8 == 0 ? highest + 1 : test_clock_ms + test_random(&seed) % 21 - 10;
            test_clock_ms = now;
            highest = now > highest ? now : highest;
            make_rising(kind, 1 + test_random(&seed) % 5, last);
            assert_int_equal(kind->time(last), highest);
        }
    }
}

/* Leaves room for `left` more IDs in the engine's millisecond. */
static void nearly_fill_the_counter(uint64_t left) {
    idti_engine.stamp = TEST_MS << IDTI_COUNTER_BITS | (IDTI_COUNTER_FULL - 1 - left);
}

static uint64_t late_tick_ns(void *readings) {
    return (TEST_MS + (++*(unsigned *)readings > 20)) * IDTI_NS_PER_MS;
}

static void a_full_counter_waits_for_the_next_millisecond(void **) {
    uint8_t ids[10][16];
    unsigned readings = 0;
    idt_set_clock(late_tick_ns, &readings);
    assert_ok(idt_ulid(ids[0]));
    nearly_fill_the_counter(4);
    assert_ok(idt_ulid_many(ids[0], 10));
    assert_true(readings > 20);
    for (size_t i = 0; i < 10; i++)
        assert_int_equal(id_kinds->time(ids[i]), TEST_MS + (i >= 4));
}

static void a_full_counter_moves_on_while_the_clock_is_behind(void **) {
    uint8_t last[16] = {};
    test_freeze_clock(TEST_MS);
    make_rising(id_kinds, 1, last);
    nearly_fill_the_counter(4);
    test_clock_ms = TEST_MS - 3600000;
    make_rising(id_kinds, 10, last);
    assert_int_equal(id_kinds->time(last), TEST_MS + 1);
}

static void a_stuck_or_absurd_clock_is_an_error(void **) {
    uint8_t id[16];
    test_freeze_clock(TEST_MS);
    nearly_fill_the_counter(0);
    assert_fails(idt_uuid7(id), IDT_ERR_CLOCK, "stands still");
    test_clock_ms = UINT64_C(1) << 42;
    assert_fails(idt_ulid(id), IDT_ERR_CLOCK, "1970 to 2109");
    test_clock_ms = TEST_MS + 1;
    assert_ok(idt_uuid7(id));
    assert_int_equal(id_kinds->time(id), TEST_MS + 1);
}

/* Each bit must be set, and differ from the ID before, about half of the time: 8 standard deviations. */
static void the_last_48_bits_are_each_ids_own(void **) {
    EACH_KIND(ID_KINDS) {
        unsigned set[48] = {}, changed[48] = {};
        uint8_t ids[MOST_IDS_AT_ONCE][16];
        for (uint64_t done = 0, run, seed = test_seed(), before = 0; kind->random && done < 10000;
             done += run) {
            assert_ok(kind->make(ids[0], run = some_count(&seed, 10000 - done)));
            for (size_t i = 0; i < run; before = idti_load_big64(ids[i++] + 8))
                for (size_t bit = 0; bit < 48; bit++) {
                    set[bit] += idti_load_big64(ids[i] + 8) >> bit & 1;
                    changed[bit] += (idti_load_big64(ids[i] + 8) ^ before) >> bit & 1;
                }
        }
        for (size_t bit = 0; bit < 48 && kind->random; bit++) {
            assert_in_range(set[bit], 4600, 5400);
            assert_in_range(changed[bit], 4600, 5400);
        }
    }
}

static void each_millisecond_the_counter_starts_at_random_with_its_top_bit_clear(void **) {
    uint64_t ever_set = 0, always_set = UINT64_MAX;
    test_freeze_clock(TEST_MS);
    for (int round = 0; round < 100; round++, test_clock_ms++) {
        uint8_t id[16];
        assert_ok(idt_ulid(id));
        ever_set |= idti_load_big64(id + 6) >> 42;
        always_set &= idti_load_big64(id + 6) >> 42;
    }
    assert_int_equal(ever_set, (1 << 21) - 1);
    assert_int_equal(always_set, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        id_test(threads_and_forked_processes_repeat_nothing),
        id_test(within_a_process_the_counter_alone_keeps_ids_apart),
        id_test(after_a_fork_neither_counter_nor_tail_is_shared),
        id_test(ids_rise_within_a_frozen_millisecond),
        id_test(an_id_is_above_those_that_other_threads_made_before),
        id_test(each_time_lies_between_its_clock_readings),
        id_test(times_are_honest_while_the_clock_slews),
        id_test(time_does_not_run_ahead_under_load),
        id_test(order_wins_until_the_clock_has_caught_up),
        id_test(ids_rise_through_random_clock_steps),
        id_test(a_full_counter_waits_for_the_next_millisecond),
        id_test(a_full_counter_moves_on_while_the_clock_is_behind),
        id_test(a_stuck_or_absurd_clock_is_an_error),
        id_test(the_last_48_bits_are_each_ids_own),
        id_test(each_millisecond_the_counter_starts_at_random_with_its_top_bit_clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
