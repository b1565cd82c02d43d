/* Inputs that several benchmarks share. */
#ifndef IDT_BENCH_WORKLOAD_H
#define IDT_BENCH_WORKLOAD_H

#include "harness/bench.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum bench_pattern {
    BENCH_RANDOM,
    BENCH_SEQUENTIAL,
    BENCH_STRIDED,
    BENCH_SNOWFLAKE,
    BENCH_PATTERNS
} bench_pattern;

extern const char *const bench_pattern_names[BENCH_PATTERNS];

/* Key number `index`; no two are the same. */
static inline uint64_t bench_key(bench_pattern pattern, uint64_t index) {
    if (pattern == BENCH_SEQUENTIAL)
        return index + 1;
    if (pattern == BENCH_STRIDED)
        return index << 16;
    if (pattern == BENCH_SNOWFLAKE) /* one every 7 ms, from 4 workers */
        return (UINT64_C(500000000000) + 7 * index) << 22 | (index % 4) << 12;
    uint64_t mixed = (index + 1) * 0xd6e8feb86659fd93;
    return mixed ^ mixed >> 32;
}

/* `count` draws from 0 to `range` - 1, for free(). Draw i is 1 / (i + 1)^exponent as likely as 0; an exponent
 * of 0 gives uniform ones. */
uint32_t *bench_zipf(uint32_t range, double exponent, size_t count, uint64_t seed);

/* "50k", "1M" */
const char *bench_size_name(uint64_t size);

/* The bytes that malloc has handed out, with its own overhead. */
size_t bench_heap_bytes(void);

typedef struct bench_view {
    uint64_t unix_ms;
    const char *path, *viewer;
    size_t path_length, viewer_length;
} bench_view;

/* The rows of the trace that IDT_TRACE names (tab-separated unix_seconds, path and viewer, with a header).
 * Without one it returns NULL, and reports `row` as skipped. */
const bench_view *bench_trace(const char *row, size_t *count);

#ifdef __cplusplus
}
#endif
#endif
