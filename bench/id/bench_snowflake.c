/* Snowflakes. The default layout holds 4,096 IDs a millisecond, so the cost of a call is timed in bursts
 * that stay below that, and with threads on a layout that has a wider sequence. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "id/loops.h"

enum {
    WORKER = 1022,
    BURST = 2000,
    BATCHES_IN_BURST = 8
};

static const uint64_t some_ms = 1718150400000;
static idt_snowflake_layout discord = {.size = sizeof discord};
static idt_snowflake_options with_path = {.size = sizeof with_path};
static uint64_t numbers[SAMPLES], number;
static char decimals[SAMPLES][IDT_SNOWFLAKE_TEXT_SIZE];

static void next(void *generator, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t last = 0, id; count--; last = id)
        bench_check(idt_snowflake_next(generator, &id) == IDT_OK && id > last);
}

static void next_in_bursts(void *generator, uint64_t count, unsigned thread) {
    for (; count; count -= BURST) {
        bench_await_next_millisecond();
        next(generator, BURST, thread);
    }
}

static void next_many_in_bursts(void *generator, uint64_t count, unsigned thread) {
    (void)thread;
    alignas(64) uint64_t ids[BATCH];
    for (uint64_t batch = 0; batch < count / BATCH; batch++) {
        if (batch % BATCHES_IN_BURST == 0)
            bench_await_next_millisecond();
        bench_check(idt_snowflake_next_many(generator, ids, BATCH) == IDT_OK && ids[BATCH - 1] > ids[0]);
    }
}

static int ascending(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void measure_sustained(const char *name, idt_snowflake *generator) {
    if (!bench_wanted(name))
        return;
    uint64_t count = bench_scale(3, 250) * 4096, rounds_ns[7];
    next(generator, 8192, 0); /* uses up the tick that has begun */
    for (size_t round = 0; round < 7; round++) {
        uint64_t began = bench_now_ns();
        next(generator, count, 0);
        rounds_ns[round] = bench_now_ns() - began;
    }
    qsort(rounds_ns, 7, sizeof rounds_ns[0], ascending);
    bench_report(name, "ns", (double)rounds_ns[3] / (double)count, "the format's limit", 1e6 / 4096, 0.99);
}

static int open_and_close(uint32_t worker, const idt_snowflake_options *options) {
    idt_snowflake *generator;
    int status = idt_snowflake_open(worker, options, &generator);
    idt_snowflake_close(generator);
    return status;
}

LOOP_OK(next_text, 1, idt_snowflake_next_text(state, text))
LOOP_OK(next_text_many, BATCH, idt_snowflake_next_text_many(state, BATCH, '\n', text, sizeof text, NULL))
LOOP(worker, 1, bench_check(idt_snowflake_worker(state) == WORKER))
LOOP_OK(open_host_wide, 1, open_and_close(WORKER, NULL))
LOOP_OK(open_with_path, 1, open_and_close(WORKER, &with_path))
LOOP(open_refused, 1, bench_check(open_and_close(1024, NULL) == IDT_ERR_RANGE))
LOOP_OK(preset, 1, idt_snowflake_preset(idt_snowflake_preset_name(1), &discord))
LOOP_OK(compose, 1, idt_snowflake_compose(&discord, some_ms + n, 7, (uint32_t)n, &number))
LOOP_OK(decompose, 1,
        idt_snowflake_decompose(&discord, numbers[n], &number, (uint32_t[1]){}, (uint32_t[1]){}))
LOOP_OK(floor_id, 1, idt_snowflake_floor(NULL, some_ms + n, &number))
LOOP_OK(ceiling_id, 1, idt_snowflake_ceiling(NULL, some_ms + n, &number))
LOOP(format, 1, bench_check(idt_snowflake_format(numbers[n], text) == 19))
LOOP(parse, 1, bench_check(idt_snowflake_parse(decimals[n], 19, &number) == IDT_OK && number == numbers[n]))
LOOP(parse_refused, 1, bench_check(idt_snowflake_parse("18446744073709551616", 20, &number) == IDT_ERR_RANGE))
LOOP(libc_format, 1, snprintf(text, sizeof text, "%" PRIu64, numbers[n]))
LOOP(libc_parse, 1, bench_check(strtoull(decimals[n], NULL, 10) == numbers[n]))

static void measure_on(const char *name, loop_function *run, idt_snowflake *generator, uint64_t step,
                       double target) {
    measure_threads(name, subject_of(NULL, run, generator), step, bench_clock_gettime, target, 0);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    with_path.path = bench_path("snowflake");
    idt_snowflake_layout wide_layout = {sizeof wide_layout, 0, 1, 42, 0, 22, 0};
    idt_snowflake_options wide_options = {sizeof wide_options, NULL, &wide_layout, IDT_SNOWFLAKE_PRIVATE};
    idt_snowflake *usual, *filed, *wide;
    bench_check(idt_snowflake_open(WORKER, NULL, &usual) == IDT_OK &&
                idt_snowflake_open(WORKER, &with_path, &filed) == IDT_OK &&
                idt_snowflake_open(0, &wide_options, &wide) == IDT_OK &&
                idt_snowflake_preset("discord", &discord) == IDT_OK);
    uint64_t seed = 1;
    for (size_t n = 0; n < SAMPLES; n++) {
        numbers[n] = bench_random(&seed) >> 4 | UINT64_C(1) << 60;
        idt_snowflake_format(numbers[n], decimals[n]);
    }

    measure_on("snowflake/next/bursts of 2000", next_in_bursts, usual, BURST, 1.7);
    measure_on("snowflake/next/bursts of 2000, path", next_in_bursts, filed, BURST, 0);
    measure_on("snowflake/next/batches in bursts", next_many_in_bursts, usual,
               (uint64_t)BATCH * BATCHES_IN_BURST, 32);
    measure_sustained("snowflake/next/sustained", usual);
    measure_latency("snowflake/latency", next, usual, 2000);
    static const unsigned threads[] = {1, 2, 64};
    for (size_t i = 0; i < 3; i++)
        measure_threads("snowflake/next/22-bit sequence", subject_of(NULL, next, wide), 1,
                        bench_clock_gettime, 0, threads[i]);
    measure_on("snowflake/text/22-bit sequence", next_text, wide, 1, 0);
    measure_on("snowflake/text/22-bit sequence, batch", next_text_many, wide, BATCH, 0);
    measure_threads("snowflake/worker", subject_of(NULL, worker, usual), 1, NO_PEER, 0, 0);

    measure("snowflake/open+close", open_host_wide, 1, NO_PEER, 0);
    measure("snowflake/open+close/path", open_with_path, 1, NO_PEER, 0);
    measure("snowflake/open/refused", open_refused, 1, NO_PEER, 0);
    measure("snowflake/preset", preset, 1, NO_PEER, 0);
    measure("snowflake/compose", compose, 1, NO_PEER, 0);
    measure("snowflake/decompose", decompose, 1, NO_PEER, 0);
    measure("snowflake/floor", floor_id, 1, NO_PEER, 0);
    measure("snowflake/ceiling", ceiling_id, 1, NO_PEER, 0);
    measure("snowflake/format", format, 1, subject_of("snprintf", libc_format, NULL), 0);
    measure("snowflake/parse", parse, 1, subject_of("strtoull", libc_parse, NULL), 0);
    measure("snowflake/parse/refused", parse_refused, 1, NO_PEER, 0);

    idt_snowflake_close(usual);
    idt_snowflake_close(filed);
    idt_snowflake_close(wide);
    return bench_finish();
}
