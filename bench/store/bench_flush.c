/* The counter's calls other than add: opening, reading, draining, flushing and the flusher. */
#include <stdio.h>
#include <string.h>

#include <idtally/flush.h>
#include <idtally/sqlite.h>

#include "harness/workload.h"

enum {
    PAGE = 20,
    KEYS = 1000
};

/* A counter in which every key has 1 waiting, and its store. */
typedef struct site {
    uint32_t kind;
    uint64_t size; /* keys in each batch that a row makes */
    bool in_file;
    idt_counter_options options;
    idt_counter *counter;
    idt_store *store;
    uint64_t numbers[PAGE];
    char texts[PAGE][32];
    const void *keys[PAGE];
    size_t lengths[PAGE];
} site;

static size_t text_key(uint64_t index, char text[32]) {
    return (size_t)snprintf(text, 32, "/posts/%017llx", (unsigned long long)bench_key(BENCH_RANDOM, index));
}

static void add_keys(const site *it, uint64_t count) {
    char text[32];
    for (uint64_t i = 0; i < count; i++)
        bench_check((it->kind == IDT_KEY_NUMBER
                         ? idt_counter_add(it->counter, bench_key(BENCH_SNOWFLAKE, i), 1)
                         : idt_counter_add_key(it->counter, text, text_key(i, text), 1)) == IDT_OK);
}

static void *open_site(void *argument, unsigned threads) {
    (void)threads;
    site *it = argument;
    it->options = (idt_counter_options){
        .size = sizeof it->options, .path = it->in_file ? bench_path("counter") : NULL, .key_kind = it->kind};
    idt_store_options options = {.size = sizeof options, .key_kind = it->kind};
    bench_check(idt_counter_open(&it->options, &it->counter) == IDT_OK);
    bench_check(idt_sqlite_open(bench_path("views.db"), &options, &it->store) == IDT_OK);
    if (!it->size)
        add_keys(it, KEYS);
    for (size_t i = 0; i < PAGE; i++) {
        it->numbers[i] = bench_key(BENCH_SNOWFLAKE, i * 7);
        it->keys[i] = it->texts[i];
        it->lengths[i] = text_key(i * 7, it->texts[i]);
    }
    return it;
}

static void close_site(void *state, uint64_t operations) {
    (void)operations;
    site *it = state;
    bench_check(idt_counter_flush(it->counter, it->store) == IDT_OK &&
                idt_counter_close(it->counter) == IDT_OK);
    idt_store_close(it->store);
}

/* Defines a routine that does `body` `count` times, with the site as `it` and the turn as `i`. */
#define ROUTINE(name, ...)                                                                                   \
    static void name(void *state, uint64_t count, unsigned thread) {                                         \
        site *it = state;                                                                                    \
        int64_t deltas[PAGE];                                                                                \
        (void)thread, (void)it, (void)deltas;                                                                \
        for (uint64_t i = 0; i < count; i++) {                                                               \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
    }

ROUTINE(open_in_memory, idt_counter *counter;
        bench_check(idt_counter_open(NULL, &counter) == IDT_OK && idt_counter_close(counter) == IDT_OK))
ROUTINE(open_add_close, idt_counter *counter; bench_check(idt_counter_open(&it->options, &counter) == IDT_OK);
        bench_check(idt_counter_add(counter, it->numbers[0], 1) == IDT_OK &&
                    idt_counter_close(counter) == IDT_OK))
ROUTINE(refuse_a_key, bench_check(idt_counter_add_key(it->counter, "x", 1, 1) == IDT_ERR_ARGUMENT))
ROUTINE(describe,
        bench_check(idt_counter_key_kind(it->counter) == it->kind && !*idt_counter_name(it->counter)))
ROUTINE(pending,
        bench_check(idt_counter_pending(it->counter, it->numbers[i % 16], deltas) == IDT_OK && *deltas == 1))
ROUTINE(pending_key, bench_check(idt_counter_pending_key(it->counter, it->keys[i % 16], it->lengths[i % 16],
                                                         deltas) == IDT_OK &&
                                 *deltas == 1))
ROUTINE(pending_many,
        bench_check(idt_counter_pending_many(it->counter, it->numbers, PAGE, deltas) == IDT_OK &&
                    deltas[i % PAGE] == 1))
ROUTINE(pending_many_keys, bench_check(idt_counter_pending_many_keys(it->counter, it->keys, it->lengths, PAGE,
                                                                     deltas) == IDT_OK &&
                                       deltas[i % PAGE] == 1))
ROUTINE(totals, bench_check(idt_counter_totals(it->counter, it->store, it->numbers, PAGE, deltas) == IDT_OK &&
                            deltas[i % PAGE] == 1))
ROUTINE(totals_keys, bench_check(idt_counter_totals_keys(it->counter, it->store, it->keys, it->lengths, PAGE,
                                                         deltas) == IDT_OK &&
                                 deltas[i % PAGE] == 1))
ROUTINE(stats, idt_counter_stats figures = {.size = sizeof figures};
        bench_check(idt_counter_get_stats(it->counter, &figures) == IDT_OK && figures.keys_waiting == KEYS))
ROUTINE(metrics, char text[IDT_COUNTER_METRICS_SIZE];
        bench_check(idt_counter_metrics(it->counter, text, sizeof text, NULL) == IDT_OK &&
                    strstr(text, "} 1000\n")))
ROUTINE(flush_nothing, bench_check(idt_counter_flush(it->counter, it->store) == IDT_OK))
ROUTINE(start_and_stop, idt_flusher *flusher;
        bench_check(idt_flusher_start(it->counter, it->store, NULL, &flusher) == IDT_OK &&
                    idt_flusher_stop(flusher) == IDT_OK))

static void read_batch(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    idt_batch *batch;
    bench_pause();
    bench_check(idt_counter_take(((site *)state)->counter, &batch) == IDT_OK);
    bench_resume();
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_batch_count(batch) == KEYS && idt_batch_key_kind(batch) == IDT_KEY_TEXT &&
                    idt_batch_id(batch) && idt_batch_source(batch) && idt_batch_sequence(batch) == 1 &&
                    idt_batch_name(batch) && !idt_batch_numbers(batch) &&
                    idt_batch_key(batch, i % KEYS, NULL) && idt_batch_deltas(batch)[i % KEYS] == 1);
    idt_batch_free(batch);
}

static void refill(const site *it) {
    bench_pause();
    add_keys(it, it->size);
    bench_resume();
}

static void take_and_commit(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    const site *it = state;
    for (; count > 0; count -= it->size) {
        refill(it);
        idt_batch *batch;
        bench_check(idt_counter_take(it->counter, &batch) == IDT_OK && idt_batch_count(batch) == it->size);
        bench_check(idt_counter_commit(it->counter, batch) == IDT_OK);
        idt_batch_free(batch);
    }
}

static void flush(void *state, uint64_t count, unsigned thread) {
    const site *it = state;
    for (; count > 0; count -= it->size) {
        refill(it);
        flush_nothing(state, 1, thread);
    }
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    const struct {
        const char *name;
        void (*run)(void *state, uint64_t count, unsigned thread);
        site place;
        unsigned threads;
    } rows[] = {
        {"counter/open+close/in memory", open_in_memory, {0}, 0},
        {"counter/open+add+close/a file in use", open_add_close, {.in_file = true}, 0},
        {"counter/add_key/refused", refuse_a_key, {0}, 0},
        {"counter/key_kind+name", describe, {0}, 0},
        {"counter/pending", pending, {0}, 1},
        {"counter/pending", pending, {0}, 2},
        {"counter/pending", pending, {0}, 64},
        {"counter/pending_key", pending_key, {.kind = IDT_KEY_TEXT}, 0},
        {"counter/pending_many/20 keys", pending_many, {0}, 0},
        {"counter/pending_many_keys/20 keys", pending_many_keys, {.kind = IDT_KEY_TEXT}, 0},
        {"counter/totals/20 keys, SQLite", totals, {0}, 0},
        {"counter/totals_keys/20 keys, SQLite", totals_keys, {.kind = IDT_KEY_TEXT}, 0},
        {"counter/get_stats", stats, {0}, 0},
        {"counter/metrics", metrics, {0}, 0},
        {"counter/batch/all nine accessors", read_batch, {.kind = IDT_KEY_TEXT}, 0},
        {"counter/take+commit/1 key", take_and_commit, {.size = 1}, 0},
        {"counter/take+commit/1 key, with a path", take_and_commit, {.size = 1, .in_file = true}, 0},
        {"counter/take+commit/50k, per key", take_and_commit, {.size = bench_scale(500, 50000)}, 0},
        {"counter/take+commit/50k texts, per key",
         take_and_commit,
         {.kind = IDT_KEY_TEXT, .size = bench_scale(500, 50000)},
         0},
        {"counter/take+commit/10M, per key", take_and_commit, {.size = bench_scale(500, 10000000)}, 0},
        {"counter/flush/nothing waits", flush_nothing, {0}, 0},
        {"counter/flush/50k into SQLite, per key", flush, {.size = bench_scale(500, 50000)}, 0},
        {"counter/flusher_start+stop", start_and_stop, {0}, 0}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        site place = rows[i].place;
        bench_measure(&(bench_row){.name = rows[i].name,
                                   .ours = {NULL, rows[i].run, open_site, close_site, &place},
                                   .threads = rows[i].threads,
                                   .step = place.size});
    }
    return bench_finish();
}
