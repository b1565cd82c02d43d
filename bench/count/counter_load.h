/* Streams of views, and one way to time any table that counts them: ours or a peer's. */
#ifndef IDT_BENCH_COUNTER_LOAD_H
#define IDT_BENCH_COUNTER_LOAD_H

#include "harness/workload.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct counter_text {
    const char *bytes;
    size_t length;
} counter_text;

typedef struct counter_load {
    const char *name;
    uint32_t distinct;
    bench_pattern pattern;
    double zipf;        /* 0: uniform */
    size_t text_length; /* 0: number keys */
    unsigned drain_ms;  /* another thread drains the table this often; 0: never */

    /* Set by counter_load_fill. With text keys, a view is an index into `texts`. */
    uint64_t *views;
    size_t view_count;
    counter_text *texts;
    char *text_bytes;
} counter_load;

typedef struct counter_table {
    const char *name;
    void *(*make)(const counter_load *load);
    void (*add)(void *table, const counter_load *load, const uint64_t *views, size_t count);
    uint64_t (*drain)(void *table); /* empties it, and returns the sum of its counts */
    void (*destroy)(void *table);
} counter_table;

/* idt_counter_add or _add_key; the same with a path; the _many calls; an add and then a read of that key. */
extern const counter_table counter_add, counter_add_to_file, counter_add_many, counter_add_and_read;

void counter_load_fill(counter_load *load);
void counter_load_free(counter_load *load);

/* Times `ours` beside the peers as counter/<routine>/<load>, with one thread and with two. Every table has
 * seen the whole stream before the clock starts, and its sum is checked. */
void counter_measure(const char *routine, counter_load load, const counter_table *ours,
                     const counter_table *const *peers, size_t peer_count, double target);

/* For a row that counter_measure does not make. `load` must be filled. */
bench_subject counter_subject(const counter_table *table, const counter_load *load);

#ifdef __cplusplus
}
#endif
#endif
