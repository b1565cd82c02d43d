/* A stream of batches over one set of keys, for the benchmarks of the Redis store and the queue. */
#ifndef IDT_BENCH_PARTS_H
#define IDT_BENCH_PARTS_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <idtally/custom_store.h>
#include <idtally/uuid.h>

#include "harness/workload.h"

enum {
    PARTS_KEY_SIZE = 32
};

/* Each batch adds 1 to every key. `texts` has the keys as text, whatever their kind. */
typedef struct parts {
    idt_store_part part;
    char name[40];
    uint64_t *numbers;
    int64_t *deltas;
    char (*texts)[PARTS_KEY_SIZE];
    const void **pointers;
    size_t *lengths;
} parts;

static inline parts parts_make(uint32_t kind, size_t count) {
    parts made = {.numbers = calloc(count, sizeof(uint64_t)),
                  .deltas = calloc(count, sizeof(int64_t)),
                  .texts = calloc(count, PARTS_KEY_SIZE),
                  .pointers = calloc(count, sizeof(void *)),
                  .lengths = calloc(count, sizeof(size_t))};
    bench_check(made.numbers && made.deltas && made.texts && made.pointers && made.lengths);
    for (size_t i = 0; i < count; i++) {
        made.numbers[i] = bench_key(BENCH_SNOWFLAKE, i);
        made.deltas[i] = 1;
        made.pointers[i] = made.texts[i];
        made.lengths[i] = (size_t)snprintf(made.texts[i], PARTS_KEY_SIZE, "%s%" PRIu64,
                                           kind == IDT_KEY_TEXT ? "/post" : "", made.numbers[i]);
    }
    made.part = (idt_store_part){.size = sizeof made.part,
                                 .key_kind = kind,
                                 .parts = 1,
                                 .keys = {count, made.numbers, made.pointers, made.lengths},
                                 .deltas = made.deltas};
    bench_check(idt_uuid7(made.part.source) == IDT_OK);
    idt_uuid_format(made.part.source, made.name);
    return made;
}

static inline idt_store_options parts_options(const parts *self) {
    return (idt_store_options){.size = sizeof(idt_store_options),
                               .name = self->name,
                               .key_kind = self->part.key_kind,
                               .timeout_ms = 60000};
}

static inline void parts_apply_next(parts *self, idt_store *store) {
    self->part.sequence++;
    bench_check(idt_uuid7(self->part.batch_id) == IDT_OK);
    bench_check(idt_store_apply_part(store, &self->part, NULL) == IDT_OK);
}

/* Reads `count` keys from `first` on, each of which must have had every batch. */
static inline void parts_check(const parts *self, idt_store *store, size_t first, size_t count) {
    int64_t *totals = malloc(count * sizeof *totals);
    bench_check(totals);
    bench_check((self->part.key_kind == IDT_KEY_NUMBER
                     ? idt_store_totals(store, self->numbers + first, count, totals)
                     : idt_store_totals_keys(store, self->pointers + first, self->lengths + first, count,
                                             totals)) == IDT_OK);
    for (size_t i = 0; i < count; i++)
        bench_check(totals[i] == (int64_t)self->part.sequence);
    free(totals);
}

static inline void parts_free(parts *self) {
    free(self->numbers);
    free(self->deltas);
    free(self->texts);
    free(self->pointers);
    free(self->lengths);
}

#endif
