/* Endless traffic for a duplicate filter, at a pace that keeps `live` pairs within the window. */
#ifndef IDT_BENCH_DEDUPE_VIEWS_H
#define IDT_BENCH_DEDUPE_VIEWS_H

#include <idtally/dedupe.h>

#include "harness/workload.h"

enum {
    VIEWS_WINDOW_MS = 30 * 60 * 1000,
    VIEWS_BLOCK = 256
};

typedef struct view_stream {
    uint64_t live;
    bool repeats_only; /* time stands still, and every pair has been seen */
    bench_pattern pattern;
    void *filter;
    uint64_t position, firsts; /* atomic */
} view_stream;

typedef bool view_check(void *filter, uint64_t key, uint64_t viewer, uint64_t unix_ms);

/* A pair is viewed twice on average, so that 1 - 1/e^2 of the pairs are viewed at all. */
#define VIEWS_FIRST_SHARE 0.4323

static inline uint64_t views_per_window(const view_stream *stream) {
    return (uint64_t)((double)stream->live / VIEWS_FIRST_SHARE);
}

static inline bool view_pair(const view_stream *stream, view_check *check, uint64_t pair, uint64_t unix_ms) {
    return check(stream->filter, bench_key(stream->pattern, pair % 4096), pair / 4096, unix_ms);
}

/* Threads take blocks of one stream. `count` is a multiple of VIEWS_BLOCK. */
[[gnu::always_inline]] static inline void views_run(view_stream *shared, view_check *check, uint64_t count) {
    const view_stream stream = {shared->live, shared->repeats_only, shared->pattern, shared->filter, 0, 0};
    uint64_t firsts = 0, per_window = views_per_window(&stream);
    for (uint64_t done = 0; done < count; done += VIEWS_BLOCK) {
        uint64_t start = __atomic_fetch_add(&shared->position, VIEWS_BLOCK, __ATOMIC_RELAXED);
        uint64_t unix_ms = stream.repeats_only ? 0 : start * VIEWS_WINDOW_MS / per_window;
        uint64_t random = bench_key(BENCH_RANDOM, start), pairs[VIEWS_BLOCK];
        for (uint64_t i = 0; i < VIEWS_BLOCK; i++) {
            random = random * 0x5851f42d4c957f2d + 1;
            uint64_t spread = (random >> 32) * stream.live >> 32;
            pairs[i] = stream.repeats_only ? spread : (start + i + spread) / 2;
        }
        for (uint64_t i = 0; i < VIEWS_BLOCK; i++)
            firsts += view_pair(&stream, check, pairs[i], unix_ms);
    }
    __atomic_fetch_add(&shared->firsts, firsts, __ATOMIC_RELAXED);
}

/* Brings the filter to its steady state. */
[[gnu::always_inline]] static inline void views_warm(view_stream *stream, view_check *check) {
    uint64_t windows = stream->live > 1000000 ? 1 : 4;
    if (stream->repeats_only)
        for (uint64_t pair = 0; pair < stream->live; pair++)
            bench_check(view_pair(stream, check, pair, 0));
    else
        views_run(stream, check, windows * views_per_window(stream));
}

/* A thread that sleeps through half a window brings stale views, so with threads the share may be higher. */
static inline void views_verify(const view_stream *stream) {
    double share = (double)stream->firsts / (double)stream->position;
    bench_check(stream->repeats_only ? stream->firsts == 0 : share > 0.42 && share < 0.52);
}

static inline bool view_check_ours(void *filter, uint64_t key, uint64_t viewer, uint64_t unix_ms) {
    int first;
    bench_check(idt_dedupe_check_at((idt_dedupe *)filter, key, &viewer, sizeof viewer, unix_ms, &first) ==
                IDT_OK);
    return first;
}

static inline void views_run_ours(void *stream, uint64_t count, unsigned thread) {
    (void)thread;
    views_run((view_stream *)stream, view_check_ours, count);
}

static inline idt_dedupe *views_open_filter(const char *path, uint64_t capacity, uint32_t key_kind) {
    idt_dedupe_options options = {sizeof options, path, VIEWS_WINDOW_MS, capacity, key_kind};
    idt_dedupe *filter;
    bench_check(idt_dedupe_open(&options, &filter) == IDT_OK);
    return filter;
}

#endif
