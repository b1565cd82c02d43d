/* Layouts, text, and one generator's sequence and limits. */
#include <inttypes.h>

#include "base/deadline.h"
#include "id/snowflake.h"
#include "support/buffers.h"
#include "support/id_kinds.h"
#include "support/test.h"

/* Four IDs a tick, so that tests can use them up. */
static const idt_snowflake_layout tiny = {sizeof tiny, TEST_MS - 1000, 1, 41, 4, 2, 0};

static idt_snowflake *open_private(uint32_t worker, const idt_snowflake_layout *layout) {
    idt_snowflake_options options = {
        .size = sizeof options, .layout = layout, .flags = IDT_SNOWFLAKE_PRIVATE};
    idt_snowflake_close(id_kinds_snowflake);
    assert_ok(idt_snowflake_open(worker, &options, &id_kinds_snowflake));
    return id_kinds_snowflake;
}

static uint64_t time_of(const idt_snowflake_layout *layout, uint64_t id) {
    uint64_t ms;
    require(idt_snowflake_decompose(layout, id, &ms, NULL, NULL) == IDT_OK);
    return ms;
}

static void parts_survive_any_layout(void **) {
    uint64_t seed = test_seed();
    for (uint64_t round = test_scale(5000, 1000000); round--;) {
        idt_snowflake_layout layout = {sizeof layout,
                                       test_random(&seed) >> 23,
                                       round % 3 ? 1 : 1 + test_random(&seed) % 1000,
                                       1,
                                       test_random(&seed) % 32,
                                       test_random(&seed) % 33,
                                       round % 2};
        uint32_t low_bits = layout.worker_bits + layout.sequence_bits, worker_back, sequence_back;
        layout.time_bits += test_random(&seed) % (low_bits < 14 ? 50 : 64 - low_bits);
        uint64_t ticks = UINT64_C(1) << layout.time_bits, workers = UINT64_C(1) << layout.worker_bits;
        uint64_t sequences = UINT64_C(1) << layout.sequence_bits, tick = test_random(&seed) % ticks;
        uint32_t worker = test_random(&seed) % workers, sequence = test_random(&seed) % sequences;
        uint64_t start = layout.epoch_ms + tick * layout.tick_ms,
                 ms = start + test_random(&seed) % layout.tick_ms;
        uint64_t id, floor, ceiling, ms_back;

        assert_ok(idt_snowflake_compose(&layout, ms, worker, sequence, &id));
        assert_int_equal(id, tick * workers * sequences + (layout.flags ? sequence * workers + worker
                                                                        : worker * sequences + sequence));
        assert_ok(idt_snowflake_decompose(&layout, id, &ms_back, &worker_back, &sequence_back));
        assert_true(ms_back == start && worker_back == worker && sequence_back == sequence);
        assert_true(idt_snowflake_floor(&layout, ms, &floor) == IDT_OK &&
                    floor == tick * workers * sequences);
        assert_true(idt_snowflake_ceiling(&layout, ms, &ceiling) == IDT_OK &&
                    ceiling == floor + workers * sequences - 1);

        assert_fails(idt_snowflake_compose(&layout, ms, workers, 0, &id), IDT_ERR_RANGE, "worker");
        assert_fails(idt_snowflake_floor(&layout, layout.epoch_ms - 1, &id), IDT_ERR_RANGE,
                     "before the epoch");
        assert_fails(idt_snowflake_ceiling(&layout, layout.epoch_ms + ticks * layout.tick_ms, &id),
                     IDT_ERR_RANGE, "past the end");
    }
    assert_fails(idt_snowflake_compose(NULL, TEST_MS, 0, 4096, &seed), IDT_ERR_RANGE,
                 "sequence 4096 is not in 0 to 4095");
    assert_fails(idt_snowflake_decompose(NULL, UINT64_C(1) << 63, NULL, NULL, NULL), IDT_ERR_RANGE,
                 "63 bits");
}

static void every_preset_generates_rising_ids_of_its_worker(void **) {
    size_t presets = 0;
    for (const char *name; (name = idt_snowflake_preset_name(presets)); presets++) {
        idt_snowflake_layout layout = {.size = sizeof layout};
        assert_ok(idt_snowflake_preset(name, &layout));
        uint32_t worker = (uint32_t)((UINT64_C(1) << layout.worker_bits) - 1), found;
        uint64_t ids[603], before = test_wall_ms();
        assert_ok(idt_snowflake_next_many(open_private(worker, &layout), ids, COUNT_OF(ids)));
        assert_int_equal(idt_snowflake_worker(id_kinds_snowflake), worker);
        for (size_t i = 0; i < COUNT_OF(ids); i++) {
            assert_true(idt_snowflake_decompose(&layout, ids[i], NULL, &found, NULL) == IDT_OK &&
                        found == worker);
            assert_true(i == 0 || ids[i] > ids[i - 1]);
        }
        assert_true(time_of(&layout, ids[0]) + layout.tick_ms > before &&
                    time_of(&layout, ids[602]) <= test_wall_ms());
    }
    assert_int_equal(presets, 7);
    assert_fails(idt_snowflake_preset("flickr", &(idt_snowflake_layout){.size = sizeof tiny}),
                 IDT_ERR_ARGUMENT, "twitter, ");
}

static void ids_reach_javascript_as_text_or_in_53_bits(void **) {
    idt_snowflake_layout layout = {.size = sizeof layout};
    uint64_t id;
    char text[21];
    assert_ok(idt_snowflake_preset("JavaScript", &layout));
    assert_ok(idt_snowflake_ceiling(&layout, layout.epoch_ms + (UINT64_C(1) << layout.time_bits) - 1, &id));
    assert_int_equal(id, 9007199254740991);
    assert_int_equal(idt_snowflake_format(653247040368672769, text), 18);
    assert_string_equal(text, "653247040368672769");
}

static void check_decimal(uint64_t number) {
    char wanted[21], *text = test_guarded(0, 21, true);
    uint64_t back;
    assert_int_equal(idt_snowflake_format(number, text), snprintf(wanted, sizeof wanted, "%" PRIu64, number));
    assert_string_equal(text, wanted);
    assert_true(idt_snowflake_parse(test_guarded_text(text), strlen(text), &back) == IDT_OK &&
                back == number);
}

static void decimal_text_agrees_with_printf(void **) {
    uint64_t seed = test_seed();
    for (uint64_t digits = 0, power = 1; digits < 20; digits++, power *= 10) {
        check_decimal(power - 1);
        check_decimal(power);
    }
    check_decimal(UINT64_MAX);
    for (uint64_t round = 0; round < test_scale(10000, 10000000); round++) {
        check_decimal(round % 10000 * 10001);
        check_decimal(test_random(&seed) >> round % 64);
    }
}

static void only_digits_that_fit_are_parsed(void **) {
    uint64_t id;
    for (size_t place = 0; place < 19; place++)
        for (int character = 0; character < 256; character++) {
            char text[] = "1050118621198921728";
            text[place] = (char)character;
            assert_int_equal(idt_snowflake_parse(text, 19, &id),
                             character >= '0' && character <= '9' ? IDT_OK : IDT_ERR_PARSE);
        }
    assert_fails(idt_snowflake_parse("18446744073709551616", 20, &id), IDT_ERR_RANGE, "above");
    assert_fails(idt_snowflake_parse("99999999999999999999", 20, &id), IDT_ERR_RANGE, "above");
    assert_fails(idt_snowflake_parse("000000000000000000001", 21, &id), IDT_ERR_PARSE, "1 to 20 digits");
    assert_fails(idt_snowflake_parse("", 0, &id), IDT_ERR_PARSE, "1 to 20 digits");
}

static void text_comes_straight_from_the_generator(void **) {
    test_freeze_clock(TEST_MS);
    idt_snowflake *generator = open_private(1, NULL);
    const size_t count = 600, size = 21 * count;
    char *text = test_guarded(0, size, true), *rest = text;
    uint64_t next;
    size_t length;
    assert_ok(idt_snowflake_compose(NULL, TEST_MS, 1, 0, &next));
    assert_true(idt_snowflake_next_text(generator, text) == IDT_OK && strtoull(text, NULL, 10) == next++);
    assert_fails(idt_snowflake_next_text_many(generator, count, ',', text, size - 1, NULL), IDT_ERR_BUFFER,
                 "do not fit");
    assert_true(idt_snowflake_next_text_many(generator, 0, ',', text, 1, &length) == IDT_OK && !length &&
                !*text);
    assert_ok(idt_snowflake_next_text_many(generator, count, ',', text, size, &length));
    assert_int_equal(length, strlen(text));
    for (size_t i = 0; i < count; i++)
        assert_int_equal(strtoull(strsep(&rest, ","), NULL, 10), next++);
    assert_null(rest);
}

static void bad_options_are_refused_with_their_cause(void **) {
    static const struct {
        idt_snowflake_layout layout;
        const char *cause;
    } cases[] = {
        {{sizeof tiny, 0, 0, 41, 10, 12, 0}, "tick_ms is 0"},
        {{sizeof tiny, 0, 1, 43, 10, 12, 0}, "43/10/12"},
        {{sizeof tiny, 0, 1, 0, 10, 12, 0}, "0/10/12"},
        {{sizeof tiny, 0, 1, 41, UINT32_MAX, 2, 0}, "up to 32 each"},
        {{sizeof tiny, 1288834974657000, 1, 41, 10, 12, 0}, "milliseconds"},
        {{sizeof tiny, 0, 1, 41, 10, 12, 2}, "unknown option"},
        {{0, 0, 1, 41, 10, 12, 0}, "size is 0"},
    };
    idt_snowflake *generator;
    idt_snowflake_options options = {.size = sizeof options};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        options.layout = &cases[i].layout;
        assert_fails(idt_snowflake_open(0, &options, &generator), IDT_ERR_ARGUMENT, cases[i].cause);
        assert_null(generator);
    }
    options = (idt_snowflake_options){.size = sizeof options, .flags = 2};
    assert_fails(idt_snowflake_open(0, &options, &generator), IDT_ERR_ARGUMENT, "unknown option");
    assert_fails(idt_snowflake_open(1024, NULL, &generator), IDT_ERR_RANGE,
                 "worker 1024 is not in 0 to 1023");

    uint64_t id;
    const int statuses[] = {idt_snowflake_open(0, NULL, NULL),
                            idt_snowflake_next(NULL, &id),
                            idt_snowflake_next(open_private(0, NULL), NULL),
                            idt_snowflake_next_text(NULL, (char[21]){}),
                            idt_snowflake_floor(NULL, TEST_MS, NULL),
                            idt_snowflake_parse(NULL, 1, &id),
                            idt_snowflake_preset(NULL, NULL)};
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        assert_fails(statuses[i], IDT_ERR_ARGUMENT, "NULL");
    assert_false(idt_snowflake_worker(NULL) || idt_snowflake_format(1, NULL));
}

static uint64_t late_tick_ns(void *readings) {
    return (TEST_MS + (++*(unsigned *)readings > 4110)) * IDTI_NS_PER_MS;
}

static void the_4097th_id_of_a_millisecond_waits_for_a_later_time(void **) {
    unsigned readings = 0;
    idt_set_clock(late_tick_ns, &readings);
    idt_snowflake *generator = open_private(3, NULL);
    uint64_t first, id;
    assert_ok(idt_snowflake_compose(NULL, TEST_MS, 3, 0, &first));
    for (uint64_t i = 0; i < 4096; i++)
        assert_true(idt_snowflake_next(generator, &id) == IDT_OK && id == first + i);
    assert_true(idt_snowflake_next(generator, &id) == IDT_OK && id == first + (1 << 22));
    assert_true(readings > 4110);
}

static void behind_the_clock_ticks_pass_no_faster_than_real_time(void **) {
    uint64_t ids[4 * 21];
    test_freeze_clock(TEST_MS);
    assert_ok(idt_snowflake_next_many(open_private(0, &tiny), ids, 4));
    test_clock_ms = TEST_MS - 900;
    uint64_t began = idti_monotonic_ns();
    assert_ok(idt_snowflake_next_many(id_kinds_snowflake, ids + 4, COUNT_OF(ids) - 4));
    assert_true(idti_monotonic_ns() - began >= 20 * IDTI_NS_PER_MS);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_int_equal(ids[i], (1000 + i / 4) << 6 | i % 4);
}

static void a_clock_that_could_repeat_an_id_is_an_error(void **) {
    uint64_t ids[5];
    test_freeze_clock(TEST_MS);
    idt_snowflake *generator = open_private(0, &tiny);
    assert_fails(idt_snowflake_next_many(generator, ids, 5), IDT_ERR_CLOCK, "stands still");
    test_clock_ms = tiny.epoch_ms - 1;
    assert_fails(idt_snowflake_next(generator, ids), IDT_ERR_CLOCK, "before the layout's epoch");
    test_clock_ms = tiny.epoch_ms + (UINT64_C(1) << 41) - 1;
    assert_true(idt_snowflake_next(generator, ids) == IDT_OK && time_of(&tiny, ids[0]) == test_clock_ms);
    test_clock_ms++;
    assert_fails(idt_snowflake_next(generator, ids), IDT_ERR_RANGE, "epoch is exhausted");
    assert_fails(idt_snowflake_open(0, NULL, &generator), IDT_ERR_RANGE, "epoch is exhausted");
}

static void count_closes(void *closes) {
    ++*(int *)closes;
}

static void a_leased_generator_stays_within_its_terms(void **) {
    idt_snowflake *generator;
    uint64_t id;
    int closes = 0;
    test_freeze_clock(TEST_MS);
    assert_ok(idti_snowflake_open_leased(&tiny, count_closes, &closes, &generator));
    assert_fails(idt_snowflake_next(generator, &id), IDT_ERR_LEASE, "lease");

    idti_snowflake_grant(generator, 9, TEST_MS + 5, TEST_MS + 10, UINT64_MAX);
    assert_true(idt_snowflake_next(generator, &id) == IDT_OK && id == (1006 << 6 | 9 << 2));
    idti_snowflake_extend(generator, TEST_MS + 10, 0);
    assert_fails(idt_snowflake_next(generator, &id), IDT_ERR_LEASE, "lease");
    idti_snowflake_extend(generator, TEST_MS + 10, UINT64_MAX);
    test_clock_ms = TEST_MS + 11;
    assert_fails(idt_snowflake_next(generator, &id), IDT_ERR_LEASE, "lease");
    idti_snowflake_extend(generator, TEST_MS + 11, UINT64_MAX);
    assert_true(idt_snowflake_next(generator, &id) == IDT_OK &&
                idti_snowflake_latest_ms(generator) == TEST_MS + 11);
    assert_int_equal(idti_snowflake_revoke(generator), TEST_MS + 11);
    assert_fails(idt_snowflake_next(generator, &id), IDT_ERR_LEASE, "lease");

    /* Revoking took a place, which fails the swap of a call that was already running. */
    uint64_t before = id;
    idti_snowflake_extend(generator, TEST_MS + 11, UINT64_MAX);
    assert_true(idt_snowflake_next(generator, &id) == IDT_OK && id == before + 2);

    assert_ptr_equal(idti_snowflake_lease(generator), &closes);
    idt_snowflake_close(generator);
    assert_int_equal(closes, 1);
}

static const idt_snowflake_layout roomy = {sizeof roomy, TEST_MS, 1, 30, 4, 30, 0};
static _Atomic bool granting;

/* Worker w is only ever granted the ticks that leave w when divided by 16. */
static void grant_or_generate(void *generator, size_t index) {
    for (uint64_t tick = 1; index == 0 && tick < test_scale(100000, 20000000); tick++) {
        test_clock_ms = TEST_MS + tick;
        idti_snowflake_grant(generator, tick % 16, TEST_MS + tick - 1, TEST_MS + tick, UINT64_MAX);
    }
    if (index == 0)
        granting = false;
    for (uint64_t id; granting;)
        require(idt_snowflake_next(generator, &id) == IDT_ERR_LEASE || (id >> 34) % 16 == (id >> 30) % 16);
}

static void no_id_pairs_one_grants_worker_with_anothers_time(void **) {
    test_freeze_clock(TEST_MS);
    static int closes;
    assert_ok(idti_snowflake_open_leased(&roomy, count_closes, &closes, &id_kinds_snowflake));
    granting = true;
    test_threads(3, grant_or_generate, id_kinds_snowflake);
}

/* Its ticks are never used up, so that callers go on by a lent clock for as long as they may. */
static const idt_snowflake_layout endless = {sizeof endless, 0, 1, 42, 0, 22, 0};

static void check_single_times(void *generator, size_t index) {
    (void)index;
    for (uint64_t before = test_wall_ms(), end = before + test_scale(50, 5000), id; before < end;) {
        require(idt_snowflake_next(generator, &id) == IDT_OK);
        uint64_t after = test_wall_ms();
        require(before <= time_of(&endless, id) && time_of(&endless, id) <= after);
        before = after;
    }
}

static void a_lent_clock_ends_with_its_millisecond(void **) {
    test_threads(2, check_single_times, open_private(0, &endless));
}

static void a_clock_that_is_behind_is_not_lent_past_the_lease(void **) {
    static int closes;
    assert_ok(idti_snowflake_open_leased(&endless, count_closes, &closes, &id_kinds_snowflake));
    uint64_t start = test_wall_ms(), ahead = start + 60000, id;
    idti_snowflake_grant(id_kinds_snowflake, 0, ahead, 2 * ahead, UINT64_MAX);
    while (test_wall_ms() < start + 20) {
        idti_snowflake_extend(id_kinds_snowflake, 2 * ahead, UINT64_MAX);
        assert_ok(idt_snowflake_next(id_kinds_snowflake, &id));
        idti_snowflake_extend(id_kinds_snowflake, 2 * ahead, 0);
        assert_int_equal(idt_snowflake_next(id_kinds_snowflake, &id), IDT_ERR_LEASE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        id_test(parts_survive_any_layout),
        id_test(every_preset_generates_rising_ids_of_its_worker),
        id_test(ids_reach_javascript_as_text_or_in_53_bits),
        id_test(decimal_text_agrees_with_printf),
        id_test(only_digits_that_fit_are_parsed),
        id_test(text_comes_straight_from_the_generator),
        id_test(bad_options_are_refused_with_their_cause),
        id_test(the_4097th_id_of_a_millisecond_waits_for_a_later_time),
        id_test(behind_the_clock_ticks_pass_no_faster_than_real_time),
        id_test(a_clock_that_could_repeat_an_id_is_an_error),
        id_test(a_leased_generator_stays_within_its_terms),
        id_test(no_id_pairs_one_grants_worker_with_anothers_time),
        id_test(a_lent_clock_ends_with_its_millisecond),
        id_test(a_clock_that_is_behind_is_not_lent_past_the_lease),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
