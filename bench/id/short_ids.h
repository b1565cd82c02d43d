/* Sqids and Hashids as benchmark subjects, for the stand-alone benchmark and the one beside peers. */
#ifndef IDT_BENCH_SHORT_IDS_H
#define IDT_BENCH_SHORT_IDS_H

#include <stdlib.h>
#include <string.h>

#include <idtally/hashids.h>
#include <idtally/sqids.h>

#include "harness/bench.h"

enum {
    SHORT_INPUTS = 4096
};

/* ID i holds `width` numbers, from numbers[i] on. They lie between `least` and twice that. */
typedef struct short_case {
    const idt_sqids *sqids; /* one of the two */
    const idt_hashids *hashids;
    size_t width;
    uint64_t least;
} short_case;

typedef struct short_inputs {
    short_case of;
    size_t stride;
    uint64_t *numbers;
    char *texts;
    size_t lengths[SHORT_INPUTS];
} short_inputs;

static inline int short_encode_into(const short_inputs *in, size_t at, char *text, size_t *length) {
    return in->of.sqids
               ? idt_sqids_encode(in->of.sqids, in->numbers + at, in->of.width, text, in->stride, length)
               : idt_hashids_encode(in->of.hashids, in->numbers + at, in->of.width, text, in->stride, length);
}

static inline void *short_open(void *argument, unsigned threads) {
    (void)threads;
    short_inputs *in = (short_inputs *)malloc(sizeof *in);
    bench_check(in);
    in->of = *(const short_case *)argument;
    in->stride =
        idt_sqids_capacity(in->of.sqids, in->of.width) + idt_hashids_capacity(in->of.hashids, in->of.width);
    in->numbers = (uint64_t *)calloc(SHORT_INPUTS + in->of.width, sizeof *in->numbers);
    in->texts = (char *)calloc(SHORT_INPUTS, in->stride);
    bench_check(in->numbers && in->texts);
    uint64_t seed = 1;
    for (size_t i = 0; i < SHORT_INPUTS + in->of.width; i++)
        in->numbers[i] = in->of.least + bench_random(&seed) % in->of.least;
    for (size_t i = 0; i < SHORT_INPUTS; i++)
        bench_check(short_encode_into(in, i, in->texts + i * in->stride, &in->lengths[i]) == IDT_OK);
    return in;
}

static inline void short_close(void *state, uint64_t operations) {
    (void)operations;
    short_inputs *in = (short_inputs *)state;
    free(in->numbers);
    free(in->texts);
    free(in);
}

static inline void short_encode(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    const short_inputs *in = (const short_inputs *)state;
    char text[4096];
    for (uint64_t i = 0; i < count; i++) {
        size_t at = i % SHORT_INPUTS, length;
        bench_check(short_encode_into(in, at, text, &length) == IDT_OK && length == in->lengths[at]);
    }
}

static inline void short_decode(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    const short_inputs *in = (const short_inputs *)state;
    uint64_t numbers[256];
    for (uint64_t i = 0; i < count; i++) {
        size_t at = i % SHORT_INPUTS, found;
        const char *text = in->texts + at * in->stride;
        int status = in->of.sqids
                         ? idt_sqids_decode(in->of.sqids, text, in->lengths[at], numbers, 256, &found)
                         : idt_hashids_decode(in->of.hashids, text, in->lengths[at], numbers, 256, &found);
        bench_check(status == IDT_OK && found == in->of.width &&
                    numbers[found - 1] == in->numbers[at + found - 1]);
    }
}

static inline bench_subject short_subject(void (*run)(void *, uint64_t, unsigned), const short_case *which) {
    bench_subject subject = {NULL, run, short_open, short_close, (void *)which};
    return subject;
}

#endif
