/* Adding: by key pattern and size, with a path, with many threads, its tail latency and its memory. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <idtally/counter.h>

#include "count/counter_load.h"

static const counter_load ZIPF = {.name = "zipf 50k", .distinct = 50000, .zipf = 0.99};

static void measure(const char *routine, counter_load load, const counter_table *ours) {
    counter_measure(routine, load, ours, NULL, 0, 0);
}

static void measure_patterns(void) {
    for (bench_pattern pattern = 0; pattern < BENCH_PATTERNS; pattern++) {
        char name[40];
        snprintf(name, sizeof name, "uniform 50k, %s", bench_pattern_names[pattern]);
        measure("add", (counter_load){.name = name, .distinct = 50000, .pattern = pattern}, &counter_add);
    }
    const counter_load huge = {.name = "uniform 10M", .distinct = 10000000};
    measure("add", huge, &counter_add);
    measure("add_many", huge, &counter_add_many);
    measure("add_many", (counter_load){.name = "hot key", .distinct = 1}, &counter_add_many);
    const counter_load texts[] = {
        {.name = "zipf 50k, 16 B", .distinct = 50000, .zipf = 0.99, .text_length = 16},
        {.name = "zipf 50k, 100 B", .distinct = 50000, .zipf = 0.99, .text_length = 100},
        {.name = "zipf 50k, 1 KiB", .distinct = 50000, .zipf = 0.99, .text_length = 1024}};
    for (size_t i = 0; i < 3; i++) {
        measure("add_key", texts[i], &counter_add);
        measure("add_many_keys", texts[i], &counter_add_many);
    }
}

static void measure_trace(void) {
    size_t count;
    const bench_view *views = bench_trace("counter/add_key/trace", &count);
    if (!views)
        return;
    counter_load load = {.name = "trace", .view_count = count};
    load.views = calloc(count, sizeof *load.views);
    load.texts = calloc(count, sizeof *load.texts);
    bench_check(load.views && load.texts);
    for (size_t i = 0; i < count; i++) {
        load.views[i] = i;
        load.texts[i] = (counter_text){views[i].path, views[i].path_length};
    }
    measure("add_key", load, &counter_add);
    counter_load_free(&load);
}

static void measure_files(void) {
    const counter_table *in_memory = &counter_add;
    const counter_load large = {.name = "zipf 1M", .distinct = 1000000, .zipf = 0.99};
    counter_measure("add with a path", ZIPF, &counter_add_to_file, &in_memory, 1, 0.9);
    counter_measure("add with a path", large, &counter_add_to_file, &in_memory, 1, 0.9);
}

static void *open_as_two(void *argument, unsigned threads) {
    bench_subject *inner = argument;
    inner->argument = inner->open(inner->argument, threads < 2 ? threads : 2);
    return inner;
}

/* Two of the threads do the work of all. */
static void run_as_two(void *state, uint64_t count, unsigned thread) {
    bench_subject *inner = state;
    if (thread < 2)
        inner->run(inner->argument, count * 32, thread);
}

static void close_as_two(void *state, uint64_t operations) {
    bench_subject *inner = state;
    inner->close(inner->argument, operations);
}

/* Each thread's share lasts several time slices, so that writers do lose their processor in mid-call. */
static void measure_crowd(counter_load load) {
    char name[64], full_name[80];
    snprintf(name, sizeof name, "counter/add, 64 threads/%s", load.name);
    snprintf(full_name, sizeof full_name, "%s/64t", name);
    if (!bench_wanted(full_name))
        return;
    counter_load_fill(&load);
    bench_subject two = counter_subject(&counter_add, &load);
    bench_row row = {.name = name,
                     .ours = counter_subject(&counter_add, &load),
                     .peers = {{"idtally, 2 threads", run_as_two, open_as_two, close_as_two, &two}},
                     .target = 0.75,
                     .threads = 64,
                     .step = bench_scale(256, 1 << 20)};
    bench_measure(&row);
    counter_load_free(&load);
}

typedef struct flushing {
    void *counter;
    unsigned pause_us;
    _Atomic bool done;
} flushing;

static void *drain_often(void *argument) {
    flushing *self = argument;
    for (; !self->done; usleep(self->pause_us))
        counter_add.drain(self->counter);
    return NULL;
}

/* Each sample includes one reading of the clock. */
static void measure_latency(counter_load load) {
    char name[64], row[96];
    snprintf(name, sizeof name, "counter/add during flushes/%s", load.name);
    if (!bench_wanted(name))
        return;
    counter_load_fill(&load);
    /* Many keys get the time to make a table that delays adds. */
    flushing other = {.counter = counter_add.make(&load), .pause_us = load.distinct > 50000 ? 100000 : 1000};
    size_t count = bench_scale(10000, 8000000);
    uint32_t *samples = malloc(count * sizeof *samples);
    pthread_t thread;
    bench_check(samples && pthread_create(&thread, NULL, drain_often, &other) == 0);
    for (size_t i = 0; i < count; i++) {
        uint64_t key = load.views[i % load.view_count], began = bench_now_ns();
        counter_add.add(other.counter, &load, &key, 1);
        samples[i] = (uint32_t)(bench_now_ns() - began);
    }
    other.done = true;
    pthread_join(thread, NULL);
    bench_report_latency(name, samples, count);
    uint32_t slow = samples[count - 1 - count / 1000];
    snprintf(row, sizeof row, "%s/p99.9 against 1 us", name);
    if (!load.texts)
        bench_report(row, "ns", slow, "the limit", 1000, 1);
    snprintf(row, sizeof row, "%s/slowest", name);
    bench_report(row, "ns", samples[count - 1], NULL, 0, 0);
    free(samples);
    counter_add.drain(other.counter);
    counter_add.destroy(other.counter);
    counter_load_free(&load);
}

static double resident_shared_bytes(void) {
    FILE *status = fopen("/proc/self/status", "re");
    bench_check(status);
    char line[128];
    double kib = -1;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "RssShmem:", 9) == 0)
            kib = strtod(line + 9, NULL);
    fclose(status);
    bench_check(kib >= 0);
    return kib * 1024;
}

static void measure_memory(void) {
    if (!bench_wanted("counter/memory"))
        return;
    double before = resident_shared_bytes(), worst = 0;
    void *counter = counter_add.make(&ZIPF);
    for (uint64_t keys = 1; keys <= bench_scale(20000, 3000000); keys++) {
        bench_check(idt_counter_add(counter, bench_key(BENCH_RANDOM, keys), 1) == IDT_OK);
        double each =
            keys >= 10000 && keys % 1000 == 0 ? (resident_shared_bytes() - before) / (double)keys : 0;
        worst = each > worst ? each : worst;
    }
    bench_report("counter/memory/per key at worst, 10k to 3M", "B", worst, "the limit", 64, 1);
    counter_add.drain(counter);
    bench_report("counter/memory/idle again", "KiB", (resident_shared_bytes() - before) / 1024, "the limit",
                 256, 1);
    counter_add.destroy(counter);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    const counter_load hot = {.name = "hot key", .distinct = 1};
    measure("add, alone", hot, &counter_add);
    measure_patterns();
    measure_trace();
    measure_files();
    measure_crowd(hot);
    measure_crowd(ZIPF);
    measure_latency(ZIPF);
    measure_latency((counter_load){.name = "uniform 1M", .distinct = 1000000});
    measure_latency(
        (counter_load){.name = "zipf 1M, 24 B", .distinct = 1000000, .zipf = 0.99, .text_length = 24});
    measure_memory();
    return bench_finish();
}
