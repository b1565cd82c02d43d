#include "count/counter_load.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <idtally/counter.h>

enum {
    CHUNK = 256,
    MAX_THREADS = 256
};

static void fill_texts(counter_load *load) {
    load->texts = calloc(load->distinct, sizeof *load->texts);
    load->text_bytes = calloc(load->distinct, load->text_length);
    bench_check(load->texts && load->text_bytes);
    for (size_t i = 0; i < load->distinct; i++) {
        char *text = load->text_bytes + i * load->text_length, digits[17];
        snprintf(digits, sizeof digits, "%016llx", (unsigned long long)bench_key(load->pattern, i));
        memset(text, '/', load->text_length);
        memcpy(text + load->text_length - 16, digits, 16);
        load->texts[i] = (counter_text){text, load->text_length};
    }
}

void counter_load_fill(counter_load *load) {
    if (load->views)
        return;
    load->distinct = (uint32_t)bench_scale(load->distinct < 5000 ? load->distinct : 5000, load->distinct);
    load->view_count = bench_scale(1 << 13, load->distinct > 1000000 ? 1 << 25
                                            : load->distinct > 50000 ? 1 << 22
                                                                     : 1 << 20);
    uint32_t *draws = bench_zipf(load->distinct, load->zipf, load->view_count, 1);
    load->views = calloc(load->view_count, sizeof *load->views);
    bench_check(load->views);
    for (size_t i = 0; i < load->view_count; i++)
        load->views[i] = load->text_length ? draws[i] : bench_key(load->pattern, draws[i]);
    free(draws);
    if (load->text_length)
        fill_texts(load);
}

void counter_load_free(counter_load *load) {
    free(load->views);
    free(load->texts);
    free(load->text_bytes);
}

typedef struct trial {
    const counter_table *kind;
    const counter_load *load;
    void *table;
    _Atomic uint64_t warm_views;
    uint64_t drained;
    pthread_t drainer;
    _Atomic unsigned running, warming;
    _Atomic bool closing;
    struct {
        alignas(128) size_t next;
    } cursors[MAX_THREADS];
} trial;

static void run_trial(void *state, uint64_t count, unsigned thread) {
    trial *self = state;
    const counter_load *load = self->load;
    size_t next = self->cursors[thread].next;
    self->running++;
    while (count > 0) {
        size_t part = count < load->view_count - next ? count : load->view_count - next;
        self->kind->add(self->table, load, load->views + next, part);
        next = (next + part) % load->view_count;
        count -= part;
    }
    self->running--;
    self->cursors[thread].next = next;
}

static void *drain_while_running(void *state) {
    trial *self = state;
    while (!self->closing) {
        usleep(self->load->drain_ms * 1000);
        if (self->running)
            self->drained += self->kind->drain(self->table);
    }
    return NULL;
}

static void *warm(void *state) {
    trial *self = state;
    unsigned thread = self->warming++;
    /* Long enough for the scheduler to move two threads apart, so that each fills a lane. */
    uint64_t until = bench_now_ns() + bench_scale(0, 50000000);
    for (int pass = 0; pass < 2 || bench_now_ns() < until; pass++) {
        run_trial(self, self->load->view_count, thread);
        self->warm_views += self->load->view_count;
    }
    return NULL;
}

static void *open_trial(void *argument, unsigned threads) {
    trial *self = argument;
    self->table = self->kind->make(self->load);
    for (unsigned i = 0; i < threads; i++)
        self->cursors[i].next = self->load->view_count / CHUNK * i / threads * CHUNK;
    pthread_t warmers[2];
    unsigned count = threads > 1 ? 2 : 1;
    for (unsigned i = 0; i < count; i++)
        bench_check(pthread_create(&warmers[i], NULL, warm, self) == 0);
    for (unsigned i = 0; i < count; i++)
        pthread_join(warmers[i], NULL);
    if (self->load->drain_ms)
        bench_check(pthread_create(&self->drainer, NULL, drain_while_running, self) == 0);
    return self;
}

static void close_trial(void *state, uint64_t operations) {
    trial *self = state;
    self->closing = true;
    if (self->load->drain_ms)
        pthread_join(self->drainer, NULL);
    bench_check(self->drained + self->kind->drain(self->table) == self->warm_views + operations);
    self->kind->destroy(self->table);
    free(self);
}

bench_subject counter_subject(const counter_table *table, const counter_load *load) {
    trial *self = aligned_alloc(alignof(trial), sizeof *self);
    bench_check(self);
    *self = (trial){.kind = table, .load = load};
    return (bench_subject){table->name, run_trial, open_trial, close_trial, self};
}

void counter_measure(const char *routine, counter_load load, const counter_table *ours,
                     const counter_table *const *peers, size_t peer_count, double target) {
    char name[96], full_name[112];
    snprintf(name, sizeof name, "counter/%s/%s", routine, load.name);
    bool filled_here = !load.views;
    for (unsigned threads = 1; threads <= 2; threads++) {
        snprintf(full_name, sizeof full_name, "%s/%ut", name, threads);
        if (!bench_wanted(full_name))
            continue;
        counter_load_fill(&load);
        bench_row row = {.name = name,
                         .ours = counter_subject(ours, &load),
                         .target = target,
                         .threads = threads,
                         .step = CHUNK};
        for (size_t i = 0; i < peer_count; i++)
            row.peers[i] = counter_subject(peers[i], &load);
        bench_measure(&row);
    }
    if (filled_here)
        counter_load_free(&load);
}

static void *open_counter(const counter_load *load, const char *path) {
    idt_counter_options options = {.size = sizeof options,
                                   .path = path,
                                   .max_bytes = load->distinct > 1000000 ? UINT64_C(8) << 30 : 0,
                                   .key_kind = load->texts ? IDT_KEY_TEXT : IDT_KEY_NUMBER};
    idt_counter *counter;
    bench_check(idt_counter_open(&options, &counter) == IDT_OK);
    return counter;
}

static void *in_memory(const counter_load *load) {
    return open_counter(load, NULL);
}

static void *in_file(const counter_load *load) {
    return open_counter(load, bench_path("counter"));
}

static void add_each(void *counter, const counter_load *load, const uint64_t *views, size_t count) {
    const counter_text *texts = load->texts;
    if (texts)
        for (size_t i = 0; i < count; i++)
            bench_check(idt_counter_add_key(counter, texts[views[i]].bytes, texts[views[i]].length, 1) ==
                        IDT_OK);
    else
        for (size_t i = 0; i < count; i++)
            bench_check(idt_counter_add(counter, views[i], 1) == IDT_OK);
}

static void add_chunks(void *counter, const counter_load *load, const uint64_t *views, size_t count) {
    for (size_t done = 0, part; done < count; done += part) {
        part = count - done < CHUNK ? count - done : CHUNK;
        if (!load->texts) {
            bench_check(idt_counter_add_many(counter, views + done, NULL, part, NULL) == IDT_OK);
            continue;
        }
        const void *keys[CHUNK];
        size_t lengths[CHUNK];
        for (size_t i = 0; i < part; i++) {
            keys[i] = load->texts[views[done + i]].bytes;
            lengths[i] = load->texts[views[done + i]].length;
        }
        bench_check(idt_counter_add_many_keys(counter, keys, lengths, NULL, part, NULL) == IDT_OK);
    }
}

static void add_and_read_each(void *counter, const counter_load *load, const uint64_t *views, size_t count) {
    (void)load;
    for (size_t i = 0; i < count; i++) {
        int64_t delta;
        bench_check(idt_counter_add(counter, views[i], 1) == IDT_OK);
        bench_check(idt_counter_pending(counter, views[i], &delta) == IDT_OK && delta > 0);
    }
}

static uint64_t drain(void *counter) {
    idt_batch *batch;
    bench_check(idt_counter_take(counter, &batch) == IDT_OK);
    uint64_t sum = 0;
    const int64_t *deltas = idt_batch_deltas(batch);
    for (size_t i = idt_batch_count(batch); i-- > 0;)
        sum += (uint64_t)deltas[i];
    bench_check(!batch || idt_counter_commit(counter, batch) == IDT_OK);
    idt_batch_free(batch);
    return sum;
}

static void close_counter(void *counter) {
    bench_check(idt_counter_close(counter) == IDT_OK);
}

const counter_table counter_add = {"idtally in memory", in_memory, add_each, drain, close_counter},
                    counter_add_to_file = {"idtally with a path", in_file, add_each, drain, close_counter},
                    counter_add_many = {"idtally add_many", in_memory, add_chunks, drain, close_counter},
                    counter_add_and_read = {"idtally", in_memory, add_and_read_each, drain, close_counter};
