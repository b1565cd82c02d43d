/* Feeding a ranking from SQLite and by hand. Times are for each key. */
#include <idtally.h>
#include <idtally/sqlite.h>

#include "harness/workload.h"

typedef struct site {
    uint64_t keys;
    idt_counter *counter;
    idt_store *store;
    idt_ranking *ranking;
    int64_t rounds;
} site;

static void view_all(site *self) {
    for (uint64_t i = 0; i < self->keys; i++)
        bench_check(idt_counter_add(self->counter, bench_key(BENCH_SNOWFLAKE, i), 1 + (int64_t)(i % 7)) ==
                    IDT_OK);
    self->rounds++;
}

static void *open_site(void *keys, unsigned threads) {
    static site sites[2];
    static unsigned opened;
    (void)threads;
    site *self = &sites[opened++ % 2];
    *self = (site){.keys = *(uint64_t *)keys};
    bench_check(!idt_counter_open(NULL, &self->counter) && !idt_sqlite_open(":memory:", NULL, &self->store) &&
                !idt_ranking_open(NULL, &self->ranking));
    view_all(self);
    bench_check(!idt_counter_flush(self->counter, self->store) &&
                !idt_ranking_load(self->ranking, self->store));
    return self;
}

static void *open_following(void *keys, unsigned threads) {
    site *self = open_site(keys, threads);
    bench_check(idt_ranking_follow(self->ranking, self->store) == IDT_OK);
    return self;
}

static void close_site(void *state, uint64_t operations) {
    site *self = state;
    (void)operations;
    idt_ranking_close(self->ranking);
    idt_store_close(self->store);
    bench_check(idt_counter_close(self->counter) == IDT_OK);
}

static void check_and_close(void *state, uint64_t operations) {
    site *self = state;
    int64_t score;
    bench_check(!idt_ranking_score(self->ranking, bench_key(BENCH_SNOWFLAKE, 6), &score) &&
                score == 7 * self->rounds);
    close_site(self, operations);
}

static int is_in_group(void *, uint64_t number, const void *, size_t) {
    return number % 5 == bench_key(BENCH_SNOWFLAKE, 6) % 5;
}

static void *open_group(void *keys, unsigned threads) {
    site *self = open_site(keys, threads);
    idt_ranking_select *select = is_in_group;
    idt_ranking_close(self->ranking);
    bench_check(idt_ranking_open(&(idt_ranking_options){sizeof(idt_ranking_options), .select = select},
                                 &self->ranking) == IDT_OK);
    return self;
}

static void load(void *state, uint64_t count, unsigned thread) {
    site *self = state;
    (void)thread;
    for (uint64_t done = 0; done < count; done += self->keys)
        bench_check(idt_ranking_load(self->ranking, self->store) == IDT_OK);
}

static void flush(void *state, uint64_t count, unsigned thread) {
    site *self = state;
    (void)thread;
    for (uint64_t done = 0; done < count; done += self->keys) {
        bench_pause();
        view_all(self);
        bench_resume();
        bench_check(idt_counter_flush(self->counter, self->store) == IDT_OK);
    }
}

static void apply(void *state, uint64_t count, unsigned thread) {
    site *self = state;
    (void)thread;
    for (uint64_t done = 0; done < count; done += self->keys) {
        idt_batch *batch;
        bench_pause();
        view_all(self);
        bench_check(!idt_counter_take(self->counter, &batch) && !idt_counter_commit(self->counter, batch));
        bench_resume();
        bench_check(idt_ranking_apply(self->ranking, batch) == IDT_OK);
        idt_batch_free(batch);
    }
}

static void follow_status(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_ranking_follow_status(((site *)state)->ranking) == IDT_OK);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    uint64_t keys = bench_scale(1000, 50000);
    const bench_row rows[] = {
        {"ranking/load/50k-sqlite-per-key", {NULL, load, open_site, check_and_close, &keys}, .step = keys},
        {"ranking/load/50k-one-group-per-key",
         {NULL, load, open_group, check_and_close, &keys},
         .step = keys},
        {"ranking/follow/50k-flush-per-key",
         {NULL, flush, open_following, check_and_close, &keys},
         {{"the flush alone", flush, open_site, close_site, &keys}},
         .step = keys},
        {"ranking/apply/50k-per-key", {NULL, apply, open_site, check_and_close, &keys}, .step = keys},
        {"ranking/follow_status", {NULL, follow_status, open_following, check_and_close, &keys}, .step = 1},
    };
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++)
        bench_measure(&rows[i]);
    return bench_finish();
}
