/* The timed loops that bench/id, bench/text and bench/peers share. This is C and C++. */
#ifndef IDT_BENCH_LOOPS_H
#define IDT_BENCH_LOOPS_H

#include <string.h>

#include <idtally.h>

#include "harness/bench.h"

enum {
    BATCH = 256,  /* IDs in a batch call */
    SAMPLES = 256 /* inputs, which the loops go round */
};

/* Defines a subject's `run`: the statements, once for every `step` operations. `n` is the sample to use. */
#define LOOP(name, step, ...)                                                                                \
    static inline void name(void *state, uint64_t count, unsigned thread) {                                  \
        (void)state, (void)thread;                                                                           \
        [[maybe_unused]] alignas(64) uint8_t id[16 * (step)];                                                \
        [[maybe_unused]] alignas(64) char text[IDT_TYPEID_TEXT_SIZE * (size_t)(step)];                       \
        for (uint64_t done = 0; done < count; done += (step)) {                                              \
            [[maybe_unused]] size_t n = done % SAMPLES;                                                      \
            __VA_ARGS__;                                                                                     \
            bench_keep(id);                                                                                  \
            bench_keep(text);                                                                                \
        }                                                                                                    \
    }

/* The same for one call that must succeed. */
#define LOOP_OK(name, step, call) LOOP(name, step, bench_check((call) == IDT_OK))

static struct {
    alignas(64) uint8_t ids[SAMPLES][16];
    char uuids[SAMPLES][IDT_UUID_TEXT_SIZE], ulids[SAMPLES][IDT_ULID_TEXT_SIZE];
} samples;

/* Fills the samples with fresh random IDs, and checks that their texts lead back to them. */
static inline void make_samples(void) {
    bench_check(idt_uuid4_many((uint8_t *)samples.ids, SAMPLES) == IDT_OK);
    for (size_t n = 0; n < SAMPLES; n++) {
        uint8_t back[2][16];
        idt_uuid_format(samples.ids[n], samples.uuids[n]);
        idt_ulid_format(samples.ids[n], samples.ulids[n]);
        bench_check(idt_uuid_parse(samples.uuids[n], 36, back[0]) == IDT_OK &&
                    !memcmp(back[0], samples.ids[n], 16));
        bench_check(idt_ulid_parse(samples.ulids[n], 26, back[1]) == IDT_OK &&
                    !memcmp(back[1], samples.ids[n], 16));
    }
}

typedef void loop_function(void *state, uint64_t count, unsigned thread);

static inline bench_subject subject_of(const char *name, loop_function *run, void *argument) {
    bench_subject subject = {name, run, NULL, NULL, argument};
    return subject;
}

#define NO_PEER subject_of(NULL, NULL, NULL)

static inline void measure_threads(const char *name, bench_subject ours, uint64_t step, bench_subject peer,
                                   double target, unsigned threads) {
    bench_row row = {name, ours, {peer}, target, threads, step};
    bench_measure(&row);
}

static inline void measure(const char *name, loop_function *ours, uint64_t step, bench_subject peer,
                           double target) {
    measure_threads(name, subject_of(NULL, ours, NULL), step, peer, target, 0);
}

/* Times single calls, each with the harness's clock around it. */
static inline void measure_latency(const char *name, loop_function *once, void *state, size_t calls_per_ms) {
    static uint32_t samples_ns[1000000];
    size_t count = bench_scale(1000, sizeof samples_ns / sizeof samples_ns[0]);
    if (!bench_wanted(name))
        return;
    for (size_t i = 0; i < count; i++) {
        uint64_t began = bench_now_ns();
        once(state, 1, 0);
        samples_ns[i] = (uint32_t)(bench_now_ns() - began);
        while (calls_per_ms && bench_now_ns() - began < 1000000 / calls_per_ms)
            continue;
    }
    bench_report_latency(name, samples_ns, count);
}

LOOP_OK(uuid4, 1, idt_uuid4(id))
LOOP_OK(uuid4_many, BATCH, idt_uuid4_many(id, BATCH))
LOOP_OK(uuid7, 1, idt_uuid7(id))
LOOP_OK(uuid7_many, BATCH, idt_uuid7_many(id, BATCH))

LOOP(uuid_format, 1, idt_uuid_format(samples.ids[n], text))
LOOP_OK(uuid_parse_one, 1, idt_uuid_parse(samples.uuids[n], 36, id))
LOOP_OK(uuid_format_many, BATCH,
        idt_uuid_format_many((const uint8_t *)samples.ids, BATCH, '\0', text, sizeof text, NULL))
LOOP_OK(uuid_parse_many, BATCH,
        idt_uuid_parse_many((const char *)samples.uuids, IDT_UUID_TEXT_SIZE, BATCH, id, NULL))

LOOP(ulid_format, 1, idt_ulid_format(samples.ids[n], text))
LOOP_OK(ulid_parse, 1, idt_ulid_parse(samples.ulids[n], 26, id))

#endif
