#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "count/dedupe_views.h"
#include "count/floors.h"

static void measure_stream(const char *name, const char *path, uint64_t live, bench_pattern pattern,
                           unsigned threads) {
    char with_threads[96];
    snprintf(with_threads, sizeof with_threads, "%s/%ut", name, threads);
    if (!bench_wanted(with_threads))
        return;
    view_stream stream = {live, false, pattern, views_open_filter(path, live, IDT_KEY_NUMBER), 0, 0};
    views_warm(&stream, view_check_ours);
    bench_measure(&(bench_row){.name = name,
                               .ours = {.run = views_run_ours, .argument = &stream},
                               .threads = threads,
                               .step = VIEWS_BLOCK});
    views_verify(&stream);
    idt_dedupe_close(stream.filter);
}

static uint64_t floor_buckets;

static inline bool check_floor(void *buckets, uint64_t key, uint64_t viewer, uint64_t unix_ms) {
    return floor_check(buckets, floor_buckets, key, viewer, (uint32_t)((unix_ms + VIEWS_WINDOW_MS) >> 8),
                       VIEWS_WINDOW_MS >> 8);
}

static void run_floor(void *stream, uint64_t count, unsigned thread) {
    (void)thread;
    views_run(stream, check_floor, count);
}

static void measure_floor(uint64_t live, bool repeats_only, unsigned threads) {
    char name[64];
    snprintf(name, sizeof name, "dedupe/check/%s-%s/floor", repeats_only ? "repeats" : "mixed",
             bench_size_name(live));
    if (live > bench_scale(50000, live) || !bench_wanted(name))
        return;
    floor_buckets = live * 95 / 256; /* the filter's memory */
    floor_bucket *buckets = aligned_alloc(sizeof *buckets, floor_buckets * sizeof *buckets);
    bench_check(buckets);
    memset((void *)buckets, 0, floor_buckets * sizeof *buckets);
    view_stream ours = {live, repeats_only, BENCH_RANDOM, views_open_filter(NULL, live, IDT_KEY_NUMBER), 0,
                        0};
    view_stream least = {live, repeats_only, BENCH_RANDOM, buckets, 0, 0};
    views_warm(&ours, view_check_ours);
    views_warm(&least, check_floor);
    bench_measure(&(bench_row){.name = name,
                               .ours = {.run = views_run_ours, .argument = &ours},
                               .peers = {{"floor: one bucket, one CAS", run_floor, .argument = &least}},
                               .target = BENCH_FLOOR_TARGET,
                               .threads = threads,
                               .step = VIEWS_BLOCK});
    views_verify(&ours);
    if (repeats_only) /* the floor forgets the pairs that overfill a bucket */
        bench_check(least.firsts < least.position / 50);
    else
        views_verify(&least);
    idt_dedupe_close(ours.filter);
    free(buckets);
}

/* Every pair has been seen, so each call must find a repeat. */
enum {
    SEEN = 4096
};

typedef struct seen_pairs {
    idt_dedupe *filter;
    size_t key_length; /* 0: number keys */
    size_t viewer_length;
    bool timed;
} seen_pairs;

static int view(const seen_pairs *pairs, uint64_t number) {
    static char text[IDT_KEY_MAX];
    uint64_t key = number % SEEN;
    int first;
    memcpy(text, &key, sizeof key);
    bench_check((!pairs->key_length ? idt_dedupe_check(pairs->filter, key, text, pairs->viewer_length, &first)
                 : pairs->timed     ? idt_dedupe_check_key_at(pairs->filter, text, pairs->key_length, text,
                                                              pairs->viewer_length, 0, &first)
                                    : idt_dedupe_check_key(pairs->filter, text, pairs->key_length, text,
                                                           pairs->viewer_length, &first)) == IDT_OK);
    return first;
}

static void repeat(void *pairs, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t i = 0; i < count; i++)
        bench_check(!view(pairs, i));
}

static void measure_repeats(const char *name, size_t key_length, size_t viewer_length, bool timed) {
    uint32_t kind = !key_length ? IDT_KEY_NUMBER : key_length == 16 ? IDT_KEY_UUID : IDT_KEY_TEXT;
    seen_pairs pairs = {views_open_filter(NULL, SEEN, kind), key_length, viewer_length, timed};
    for (uint64_t i = 0; i < SEEN; i++)
        bench_check(view(&pairs, i));
    bench_measure(&(bench_row){.name = name, .ours = {.run = repeat, .argument = &pairs}});
    idt_dedupe_close(pairs.filter);
}

static void overflow(void *filter, uint64_t count, unsigned thread) {
    static uint64_t viewer;
    (void)thread;
    for (uint64_t i = 0; i < count; i++)
        bench_check(view_check_ours(filter, 1, viewer++, 0));
}

static void refuse(void *filter, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_dedupe_check(filter, 1, NULL, 0, &(int){0}) == IDT_ERR_ARGUMENT);
}

static void get_stats(void *filter, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t i = 0; i < count; i++) {
        idt_dedupe_stats stats = {.size = sizeof stats};
        bench_check(idt_dedupe_get_stats(filter, &stats) == IDT_OK && stats.window_ms == VIEWS_WINDOW_MS);
    }
}

static void metrics(void *filter, uint64_t count, unsigned thread) {
    (void)thread;
    char text[IDT_DEDUPE_METRICS_SIZE];
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_dedupe_metrics(filter, text, sizeof text, NULL) == IDT_OK && *text == '#');
}

/* What a PHP request does. */
static void open_check_close(void *path, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t i = 0; i < count; i++) {
        idt_dedupe *filter = views_open_filter(path, 0, IDT_KEY_NUMBER);
        view_check_ours(filter, i, i, 0);
        idt_dedupe_close(filter);
    }
}

static void measure_latency(const char *name, uint64_t live) {
    if (!bench_wanted(name))
        return;
    uint32_t *samples = malloc(live * sizeof *samples);
    idt_dedupe *filter = views_open_filter(NULL, live, IDT_KEY_NUMBER);
    bench_check(samples);
    for (uint64_t i = 0; i < live; i++) {
        uint64_t began = bench_now_ns();
        view_check_ours(filter, i % SEEN, i / SEEN, 0);
        samples[i] = (uint32_t)(bench_now_ns() - began);
    }
    bench_report_latency(name, samples, live);
    idt_dedupe_close(filter);
    free(samples);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    uint64_t small = 50000, usual = bench_scale(small, 1000000);
    for (bench_pattern pattern = 0; pattern < BENCH_PATTERNS; pattern++) {
        char name[64];
        snprintf(name, sizeof name, "dedupe/check_at/50k-%s", bench_pattern_names[pattern]);
        measure_stream(name, NULL, small, pattern, 1);
    }
    measure_stream("dedupe/check_at/50k-file", bench_path("seen"), small, BENCH_RANDOM, 1);
    static const unsigned threads[] = {1, 2, 64};
    for (size_t i = 0; i < 3; i++)
        measure_stream("dedupe/check_at/1M", NULL, threads[i] > 2 ? 1000000 : usual, BENCH_RANDOM,
                       threads[i]);
    static const uint64_t floor_sizes[] = {50000, 1000000, 10000000};
    for (size_t size = 0; size < 3; size++)
        for (int repeats_only = 0; repeats_only < 2; repeats_only++)
            for (unsigned threads = 1; threads <= 2; threads++)
                measure_floor(floor_sizes[size], repeats_only, threads);
    measure_latency("dedupe/check_at/new-pair", usual);

    measure_repeats("dedupe/check/own-clock", 0, 12, false);
    measure_repeats("dedupe/check_key/uuid-own-clock", 16, 32, false);
    measure_repeats("dedupe/check_key_at/24-bytes", 24, 12, true);
    measure_repeats("dedupe/check_key_at/1024-bytes", IDT_KEY_MAX, 256, true);

    const char *path = bench_path("seen");
    idt_dedupe *tiny = views_open_filter(NULL, 100, IDT_KEY_NUMBER);
    idt_dedupe *standard = views_open_filter(path, 0, IDT_KEY_NUMBER);
    bench_measure(&(bench_row){.name = "dedupe/check_at/full", .ours = {.run = overflow, .argument = tiny}});
    bench_measure(&(bench_row){.name = "dedupe/check/error", .ours = {.run = refuse, .argument = tiny}});
    bench_measure(&(bench_row){.name = "dedupe/get_stats", .ours = {.run = get_stats, .argument = standard}});
    bench_measure(&(bench_row){.name = "dedupe/metrics", .ours = {.run = metrics, .argument = standard}});
    bench_measure(&(bench_row){.name = "dedupe/open+check+close/file",
                               .ours = {.run = open_check_close, .argument = (void *)path}});
    bench_measure(&(bench_row){.name = "dedupe/open+check+close/memory", .ours.run = open_check_close});
    idt_dedupe_close(tiny);
    idt_dedupe_close(standard);
    return bench_finish();
}
