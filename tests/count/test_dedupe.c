/* The duplicate filter's answers, against an exact model and under races. */
#include "support/dedupe_model.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <idtally/source.h>

#include "support/buffers.h"

static void the_window_runs_from_the_last_counted_view(void **) {
    static const uint64_t starts[] = {0, START, (UINT64_C(1) << 62) - 100000000000000};
    static const uint64_t windows[] = {1, 1000, 60 * MINUTE, 1440 * MINUTE, MINUTE * 1440 * 36525};
    for (size_t i = 0; i < COUNT_OF(starts) * COUNT_OF(windows); i++) {
        uint64_t start = starts[i % 3] / 1000000 * 1000000, window = windows[i / 3];
        idt_dedupe *filter = open_filter(NULL, window, 100, IDT_KEY_NUMBER);
        for (uint64_t round = 0; round < 3; round++) {
            assert_true(is_first(filter, 1, start + round * window));
            assert_false(is_first(filter, 1, start + round * window));
            assert_false(is_first(filter, 1, start + round * window + window - 1));
        }
        idt_dedupe_close(filter);
    }
}

static void time_may_step_back_or_leap(void **) {
    idt_dedupe *filter = open_filter(NULL, 1000, 1000, IDT_KEY_NUMBER);
    assert_true(is_first(filter, 1, START));
    assert_false(is_first(filter, 1, START - 70 * MINUTE));
    assert_int_equal(stats_of(filter).late, 0);
    assert_true(is_first(filter, 1, START - 70 * MINUTE - 1));
    assert_int_equal(stats_of(filter).late, 1);
    for (int bit = 10; bit < 62; bit++) /* slots keep few bits of the time */
        assert_true(is_first(filter, 1, START + (UINT64_C(1) << bit)));

    /* The last of those times lies far in the future, and must not jam the filter. */
    for (uint64_t pair = 0; pair < 20000; pair++)
        assert_true(is_first(filter, pair + 2, START + 2 * pair) &&
                    !is_first(filter, pair + 2, START + 2 * pair));
    assert_int_equal(stats_of(filter).full, 0);
    idt_dedupe_close(filter);
}

/* At 2^27 ms, one word in sixteen carries into its high half, which alone the portable check compares at
 * first. */
static void repeats_are_found_across_a_carry_in_the_time(void **) {
    const uint64_t carry = UINT64_C(1) << 40;
    idt_dedupe *filter = open_filter(NULL, 1000, 1000, IDT_KEY_NUMBER);
    for (uint64_t pair = 0; pair < 1000; pair++) {
        assert_true(is_first(filter, pair, carry - pair % 2));
        for (int i = 0; i < 4; i++)
            assert_false(is_first(filter, pair, carry - 1 + pair % 2));
    }
    assert_int_equal(stats_of(filter).live, 1000);
    idt_dedupe_close(filter);
}

static void the_defaults_use_the_clock_and_hold_a_busy_site(void **) {
    idt_dedupe *filter;
    assert_ok(idt_dedupe_open(NULL, &filter));
    uint64_t before = (uint64_t)time(NULL) * 1000 - 1000, pairs = test_scale(50000, 2000000);
    int first;
    assert_true(idt_dedupe_check(filter, UINT64_MAX, "10.0.0.1", 8, &first) == IDT_OK && first);
    assert_true(idt_dedupe_check(filter, UINT64_MAX, "10.0.0.1", 8, &first) == IDT_OK && !first);
    assert_ok(idt_dedupe_check_at(filter, UINT64_MAX, "10.0.0.1", 8, before + 30 * MINUTE - 1, &first));
    assert_false(first);
    uint64_t later = (uint64_t)time(NULL) * 1000 + 1000 + 30 * MINUTE;
    assert_true(idt_dedupe_check_at(filter, UINT64_MAX, "10.0.0.1", 8, later, &first) == IDT_OK && first);
    for (uint64_t i = 0; i < 2 * pairs; i++)
        assert_int_equal(is_first(filter, i / 2, later), i % 2 == 0);
    idt_dedupe_stats stats = stats_of(filter);
    assert_true(stats.bytes <= 24 * stats.capacity && stats.full == 0);
    assert_in_range(stats.live, pairs / 2, pairs * 2);
    idt_dedupe_close(filter);
}

static void key_and_viewer_are_told_apart_exactly(void **) {
    static const char text[IDT_KEY_MAX];
    static const size_t lengths[] = {0, 1,  2,  3,  4,   5,   6,   7,   8,
                                     9, 15, 16, 17, 128, 129, 240, 241, IDT_KEY_MAX};
    idt_dedupe *filter = open_filter(NULL, 0, 1000, IDT_KEY_TEXT);
    size_t count = COUNT_OF(lengths);
    int first;
    for (size_t i = 0; i < 2 * count * count; i++) {
        assert_ok(
            idt_dedupe_check_key(filter, text, lengths[i % count], text, lengths[i / count % count], &first));
        assert_int_equal(first, i < count * count);
    }
    for (size_t length = 1; length <= IDT_VIEWER_MAX; length = length == 20 ? IDT_VIEWER_MAX : length + 1) {
        char *viewer = memset(test_guarded(0, length, length % 2), 'v', length);
        for (size_t i = length > 20 ? length - 1 : 0; i < length; i++) {
            viewer[i] = 'V';
            assert_true(idt_dedupe_check_key(filter, "a", 1, viewer, length, &first) == IDT_OK && first);
        }
    }
    idt_dedupe_close(filter);
}

static int ascending(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

enum {
    SHAPES = 10
};

/* Shows the filter its first view of a pair. Each shape counts in other bits of the key or the viewer. */
static void view_regular_pair(idt_dedupe *filter, unsigned shape, uint64_t i) {
    uint64_t backwards = __builtin_bswap64(i); /* as the numbers in an IPv6 address are */
    struct {
        uint64_t key, viewer[3];
        size_t length;
    } pairs[SHAPES] = {{i, {7}, 8},
                       {i << 40, {7}, 8},
                       {7, {i}, 8},
                       {7, {i << 40}, 8},
                       {i % 256, {i / 256}, 8},
                       {7, {7, i}, 16},
                       {7, {7, backwards}, 16},
                       {7, {backwards, 7}, 16},
                       {backwards, {7}, 24},
                       {.key = i % 256}},
      *pair = &pairs[shape];
    if (!pair->length)
        pair->length = (size_t)snprintf((char *)pair->viewer, sizeof pair->viewer, "10.0.%u.%u",
                                        (unsigned)(i >> 16), (unsigned)(i >> 8 & 255));
    int first;
    assert_ok(idt_dedupe_check_at(filter, pair->key, pair->viewer, pair->length, 0, &first));
    assert_true(first);
}

/* A weak hash clumps under some secrets only, so this tries many. Chance fills one bucket in 47. */
static void no_secret_makes_regular_pairs_clump(void **) {
    enum {
        PAIRS = 2000
    };
    for (uint64_t round = 0; round < SHAPES * test_scale(60, 20000); round++) {
        idt_dedupe *filter = open_filter(NULL, 0, PAIRS, IDT_KEY_NUMBER);
        for (uint64_t i = 0; i < PAIRS; i++)
            view_regular_pair(filter, round % SHAPES, i);
        size_t full_buckets = 0;
        for (size_t i = 0; i < filter->homes; i++)
            full_buckets += filter->file->buckets[i].slots[0] != 0; /* slots fill from the last */
        assert_true(full_buckets < filter->homes / 15);
        idt_dedupe_close(filter);
    }
}

/* The odds of a wrong answer assume random fingerprints and buckets. Regular input must not spoil that. */
static void regular_pairs_spread_like_random_ones(void **) {
    uint64_t count = test_scale(1 << 16, 1 << 22), *prints = malloc(count * sizeof *prints);
    for (unsigned shape = 0; shape < SHAPES; shape++) {
        idt_dedupe *filter = open_filter(NULL, 0, count, IDT_KEY_NUMBER);
        for (uint64_t i = 0; i < count; i++)
            view_regular_pair(filter, shape, i);
        size_t found = 0, full_buckets = 0, twins = 0, bits = test_scale(24, 36);
        for (size_t i = 0; i < filter->homes + IDTI_DEDUPE_REACH - 1; i++) {
            size_t before = found;
            for (size_t slot = 0; slot < IDTI_DEDUPE_SLOTS; slot++)
                if (filter->file->buckets[i].slots[slot]) {
                    require(found < count);
                    prints[found++] = filter->file->buckets[i].slots[slot] << (36 - bits);
                }
            full_buckets += found - before == IDTI_DEDUPE_SLOTS;
        }
        assert_int_equal(found, count);
        qsort(prints, count, sizeof *prints, ascending);
        for (size_t i = 1; i < count; i++)
            twins += prints[i] == prints[i - 1];
        assert_in_range(twins, 64, 192);                /* count^2 / 2^(bits + 1) is 128 */
        assert_true(full_buckets < filter->homes / 35); /* chance fills one in 47 */
        idt_dedupe_close(filter);
    }
    free(prints);
}

static void bad_arguments_name_their_cause(void **) {
    idt_dedupe *numbers = open_filter(NULL, 0, 1, IDT_KEY_NUMBER),
               *uuids = open_filter(NULL, 0, 1, IDT_KEY_UUID), *other;
    int first, bad = IDT_ERR_ARGUMENT;
    assert_fails(idt_dedupe_open(NULL, NULL), bad, "filter is NULL");
    idt_dedupe_options options = {sizeof options, .window_ms = UINT64_MAX};
    assert_fails(idt_dedupe_open(&options, &other), bad, "over 100 years");
    options = (idt_dedupe_options){sizeof options, .capacity = 500000001};
    assert_fails(idt_dedupe_open(&options, &other), bad, "capacity");
    options = (idt_dedupe_options){sizeof options, .key_kind = 3};
    assert_fails(idt_dedupe_open(&options, &other), bad, "key_kind 3");
    assert_null(other);
    assert_fails(idt_dedupe_check(NULL, 1, "a viewer", 8, &first), bad, "filter is NULL");
    assert_fails(idt_dedupe_check_key(NULL, "k", 1, "v", 1, &first), bad, "filter is NULL");
    assert_fails(idt_dedupe_check(numbers, 1, NULL, 8, &first), bad, "viewer is NULL");
    assert_fails(idt_dedupe_check(numbers, 1, "v", IDT_VIEWER_MAX + 1, &first), bad, "at most 65536");
    assert_fails(idt_dedupe_check(numbers, 1, "a viewer", 8, NULL), bad, "first is NULL");
    assert_fails(idt_dedupe_check_at(numbers, 1, "a viewer", 8, UINT64_C(1) << 62, &first), IDT_ERR_RANGE,
                 "2^62");
    assert_fails(idt_dedupe_check(uuids, 1, "a viewer", 8, &first), bad, "wrong key kind");
    assert_fails(idt_dedupe_check_key(numbers, "k", 1, "v", 1, &first), bad, "wrong key kind");
    assert_fails(idt_dedupe_check_key(uuids, "k", 1, "v", 1, &first), bad, "16 bytes");
    assert_fails(idt_dedupe_get_stats(numbers, NULL), bad, "NULL");
    assert_fails(idt_dedupe_metrics(numbers, NULL, 0, NULL), bad, "text is NULL");
    assert_true(idt_dedupe_check_key(uuids, "0123456789abcdef", 16, "v", 1, &first) == IDT_OK && first);
    idt_dedupe_close(numbers);
    idt_dedupe_close(uuids);
    idt_dedupe_close(NULL);
}

/* Five views a millisecond for a window of 2,000: the filter is nearly at its capacity all the time. */
static void it_matches_the_model_while_slots_are_reused(void **) {
    enum {
        WINDOW = 2000,
        PAIRS = 1 << 18
    };
    idt_dedupe *filter = open_filter(NULL, WINDOW, 10000, IDT_KEY_NUMBER);
    uint64_t *until = calloc(PAIRS, sizeof *until), random = test_seed();
    for (uint64_t i = 0, count = test_scale(300000, 200000000); i < count; i++) {
        uint64_t bits = test_random(&random), pair = bits % (bits >> 61 ? PAIRS : 512);
        uint64_t now = START + i / 5 - (bits >> 32 & 3 ? 0 : (bits >> 34) % (WINDOW / 8));
        assert_int_equal(is_first(filter, pair, now), model_is_first(&until[pair], now, WINDOW));
    }
    idt_dedupe_stats stats = stats_of(filter);
    assert_true(stats.full == 0 && stats.late == 0);
    assert_in_range(stats.live, 8500, 10000);
    idt_dedupe_close(filter);
    free(until);
}

static void a_view_too_late_to_judge_is_in_the_stats(void **) {
    idt_dedupe *filter = open_filter(NULL, 1000, 100, IDT_KEY_NUMBER);
    for (uint64_t pair = 0; pair < 10000; pair++)
        assert_true(is_first(filter, pair, START + pair * 20));
    assert_int_equal(stats_of(filter).late, 0);
    assert_true(is_first(filter, 0, START + 1));
    assert_int_equal(stats_of(filter).late, 1);
    idt_dedupe_close(filter);
}

static void one_forgotten_pair_or_one_set_clock_is_in_the_stats(void **) {
    idt_dedupe *filter = open_filter(NULL, 1000, 1, IDT_KEY_NUMBER);
    for (uint64_t pair = 0; pair < IDTI_DEDUPE_SLOTS; pair++)
        assert_true(is_first(filter, pair, START + pair));
    assert_true(is_first(filter, 100, START + 2000));
    assert_true(is_first(filter, 0, START + 999));
    assert_int_equal(stats_of(filter).late, 1);
    idt_dedupe_close(filter);

    filter = open_filter(NULL, 1000, 1, IDT_KEY_NUMBER);
    assert_true(is_first(filter, 1, START) && is_first(filter, 2, START - 80 * MINUTE));
    assert_int_equal(stats_of(filter).late, 1);
    idt_dedupe_close(filter);
}

static void a_late_view_takes_no_slot_that_is_live_at_its_time(void **) {
    idt_dedupe *filter = open_filter(NULL, 1000, 1, IDT_KEY_NUMBER);
    filter->file->forgotten = START + 2000; /* as the other buckets of a larger filter would leave it */
    for (uint64_t i = 0; i < 20; i++)
        assert_int_equal(is_first(filter, i % 10, START), i < 10);
    idt_dedupe_close(filter);
}

static void a_full_filter_counts_the_view_says_so_and_recovers(void **) {
    idt_dedupe *filter = open_filter(NULL, 1500, 1000, IDT_KEY_NUMBER);
    uint64_t counted_again = 0;
    for (uint64_t pair = 0; pair < 5000; pair++)
        assert_true(is_first(filter, pair, START));
    idt_dedupe_stats stats = stats_of(filter);
    assert_true(stats.full > 2000 && stats.live == 5000 - stats.full);
    for (uint64_t pair = 0; pair < 5000; pair++)
        counted_again += (uint64_t)is_first(filter, pair, START + 1499);
    assert_int_equal(counted_again, stats.full);
    for (uint64_t i = 0; i < 2000; i++)
        assert_int_equal(is_first(filter, 5000 + i % 1000, START + 1500), i < 1000);

    char text[IDT_DEDUPE_METRICS_SIZE], line[128];
    size_t length;
    assert_ok(idt_dedupe_metrics(filter, text, sizeof text, &length));
    snprintf(line, sizeof line, "# TYPE idtally_dedupe_full_total counter\nidtally_dedupe_full_total %d\n",
             (int)(2 * stats.full));
    assert_non_null(strstr(text, line));
    assert_non_null(strstr(text, " gauge\nidtally_dedupe_window_seconds 1.500\n"));
    assert_non_null(strstr(text, "\nidtally_dedupe_live_pairs 1000\n"));
    assert_true(length == strlen(text) && length < sizeof text / 2);
    assert_fails(idt_dedupe_metrics(filter, text, length, NULL), IDT_ERR_BUFFER, "need");
    assert_string_equal(text, "");
    idt_dedupe_close(filter);
}

/* The marks that lead to them must last as long as they do, even after one with a wrong time. */
static void pairs_beyond_their_bucket_are_found_after_it_has_room_again(void **) {
    idt_dedupe *filter = open_filter(NULL, 1000, 1, IDT_KEY_NUMBER);
    const uint64_t crowd = UINT64_C(2) * IDTI_DEDUPE_SLOTS;
    for (uint64_t start = 2 * START; start; start -= START) {
        for (idti_dedupe_bucket *bucket = filter->file->buckets; bucket < filter->file->buckets + 3; bucket++)
            memset(bucket->slots, 0, sizeof bucket->slots);
        for (uint64_t pair = 0; pair <= crowd; pair++)
            assert_true(is_first(filter, pair, pair < crowd ? start : start + 500));
        assert_false(is_first(filter, crowd, start + 1499));
        assert_true(is_first(filter, crowd, start + 1500));
        assert_false(is_first(filter, crowd, start + 1501));
    }
    idt_dedupe_close(filter);
}

enum {
    RACERS = 4,
    RACED_PAIRS = 16,
    RACE_WINDOW = 800
};

/* Racers take tickets, so that each pair of a round has RACERS calls at about the same moment. They see
 * different times, and so disagree on which slots of the small filter may be reused. */
typedef struct race {
    idt_dedupe *filter;
    uint64_t calls;
    _Atomic uint64_t ticket, finished;
    _Atomic uint8_t firsts[];
} race;

static void run_racer(void *context, size_t index) {
    race *shared = context;
    uint64_t random = test_seed() + index, per_round = (uint64_t)RACERS * RACED_PAIRS;
    for (uint64_t ticket; (ticket = shared->ticket++) < shared->calls; shared->finished++) {
        uint64_t round = ticket / per_round, turn = ticket / RACERS;
        for (unsigned spins = 0; shared->finished < round * per_round; spins++)
            if (spins > 2000)
                test_sleep_us(1);
        uint64_t now = START + round * (RACE_WINDOW + 200) + test_random(&random) % 200;
        shared->firsts[turn] += (uint8_t)is_first(shared->filter, turn % 2 ? turn : turn % RACED_PAIRS, now);
    }
}

static void race_in(bool processes) {
    uint64_t turns = test_scale(50000, 2000000);
    race *shared = shared_memory(sizeof *shared + turns);
    shared->filter = open_filter(NULL, RACE_WINDOW, 1, IDT_KEY_NUMBER);
    shared->calls = turns * RACERS;
    if (processes) {
        pid_t child = test_fork();
        run_racer(shared, child != 0);
        if (!child)
            _exit(0);
        assert_int_equal(test_wait(child), 0);
    } else {
        test_threads(RACERS, run_racer, shared);
    }
    assert_int_equal(stats_of(shared->filter).full, 0);
    for (uint64_t turn = 0; turn < turns; turn++)
        assert_int_equal(shared->firsts[turn], 1);
    idt_dedupe_close(shared->filter);
    munmap(shared, sizeof *shared + turns);
}

static void exactly_one_racing_thread_is_first(void **) {
    race_in(false);
}

static void exactly_one_racing_process_is_first(void **) {
    race_in(true);
}

/* Every state that racers can leave behind in three slots, were they all killed. */
static void entries_left_by_racers_last_for_one_window(void **) {
    for (unsigned layout = 0; layout < 27; layout++) {
        idt_dedupe *filter = open_filter(NULL, 1000, 1, IDT_KEY_NUMBER);
        assert_true(is_first(filter, 7, START) && is_first(filter, 8, START + 2));
        _Atomic uint64_t *slots = filter->file->buckets[0].slots;
        uint64_t word = slots[IDTI_DEDUPE_SLOTS - 1];
        slots[IDTI_DEDUPE_SLOTS - 1] = 0;
        for (unsigned i = 0, rest = layout; i < 3; i++, rest /= 3)
            slots[i] = rest % 3 ? word + UINT64_C(2) * i + (rest % 3 == 1) : 0;
        assert_int_equal(is_first(filter, 7, START + 5), layout == 0);
        assert_false(is_first(filter, 7, START + 999));
        assert_true(is_first(filter, 7, START + 1005));
        assert_false(is_first(filter, 7, START + 1005));
        idt_dedupe_close(filter);
    }
}

/* The same secrets in every run: the long runs ask so often that a chance collision could come up. */
static int seeded_bytes(void *seed, void *bytes, size_t length) {
    test_fill(bytes, length, seed);
    return 1;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_runs_from_the_last_counted_view),
        cmocka_unit_test(time_may_step_back_or_leap),
        cmocka_unit_test(repeats_are_found_across_a_carry_in_the_time),
        cmocka_unit_test(the_defaults_use_the_clock_and_hold_a_busy_site),
        cmocka_unit_test(key_and_viewer_are_told_apart_exactly),
        cmocka_unit_test(no_secret_makes_regular_pairs_clump),
        cmocka_unit_test(regular_pairs_spread_like_random_ones),
        cmocka_unit_test(bad_arguments_name_their_cause),
        cmocka_unit_test(it_matches_the_model_while_slots_are_reused),
        cmocka_unit_test(a_view_too_late_to_judge_is_in_the_stats),
        cmocka_unit_test(one_forgotten_pair_or_one_set_clock_is_in_the_stats),
        cmocka_unit_test(a_late_view_takes_no_slot_that_is_live_at_its_time),
        cmocka_unit_test(a_full_filter_counts_the_view_says_so_and_recovers),
        cmocka_unit_test(pairs_beyond_their_bucket_are_found_after_it_has_room_again),
        cmocka_unit_test(exactly_one_racing_thread_is_first),
        cmocka_unit_test(exactly_one_racing_process_is_first),
        cmocka_unit_test(entries_left_by_racers_last_for_one_window),
    };
    idt_set_random(seeded_bytes, &(uint64_t){test_seed()});
    return RUN_WITH_BOTH_CHECKS(tests);
}
