#include "store/sql_rows.h"

#include <stdio.h>
#include <stdlib.h>

#include "harness/workload.h"

enum {
    ROUNDS = 5,
    PAGE = 20
};

static idt_store *open_store(const sql_database *database, idt_store_options options) {
    idt_store *store;
    options.size = sizeof options;
    options.timeout_ms = 60000;
    bench_check(database->open(database->url, &options, &store) == IDT_OK);
    return store;
}

/* Only the apply is timed. */
static uint64_t time_apply(idt_counter *counter, idt_store *store) {
    idt_batch *batch;
    bench_check(idt_counter_take(counter, &batch) == IDT_OK);
    uint64_t start = bench_now_ns();
    bench_check(idt_store_apply(store, batch) == IDT_OK);
    uint64_t elapsed = bench_now_ns() - start;
    bench_check(idt_counter_commit(counter, batch) == IDT_OK);
    idt_batch_free(batch);
    return elapsed;
}

static int add_up(void *sum, const idt_store_keys *keys, const int64_t *totals) {
    for (size_t i = 0; i < keys->count; i++)
        *(uint64_t *)sum += (uint64_t)totals[i];
    return IDT_OK;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

typedef struct contender {
    const char *name;
    idt_store *store; /* or else */
    sql_by_hand *by_hand;
    size_t count;
    size_t missing_rows;
    double ns[ROUNDS], median;
} contender;

/* Returns what it has added to the table. */
static uint64_t run_round(contender *who, size_t round, idt_counter *counter, uint64_t *keys, uint64_t rows) {
    static uint64_t random = 1;
    for (size_t i = 0; i < who->count; i++) /* ascending, and spread over the table */
        keys[i] = i * 10 + bench_random(&random) % 10 + 1;
    uint64_t elapsed = bench_now_ns();
    if (!who->by_hand) {
        for (size_t i = 0; i < who->missing_rows; i++)
            keys[i * who->count / who->missing_rows] += rows;
        bench_check(idt_counter_add_many(counter, keys, NULL, who->count, NULL) == IDT_OK);
        elapsed = time_apply(counter, who->store);
    } else {
        who->by_hand(keys, who->count);
        elapsed = bench_now_ns() - elapsed;
    }
    who->ns[round] = (double)elapsed / (double)who->count;
    return who->count - who->missing_rows;
}

static void report(const char *prefix, const contender *ours, const char *suffix, const contender *peer,
                   double target) {
    char name[128];
    snprintf(name, sizeof name, "%s/%s%s", prefix, ours->name, suffix);
    bench_report(name, "ns/key", ours->median, peer->name, peer->median, target);
}

void sql_measure_apply(const sql_database *database) {
    uint64_t rows = bench_scale(2000, database->table_rows), count = rows / 10, expected = rows, sum = 0;
    char prefix[64];
    snprintf(prefix, sizeof prefix, "%s/apply/%s", database->name, bench_size_name(count));
    if (!bench_wanted(prefix))
        return;
    database->run("DROP TABLE IF EXISTS idtally_bench");
    idt_store *own = open_store(database, (idt_store_options){.name = "bench"});
    idt_store_options options = {
        .name = "bench", .table = "idtally_bench", .key_column = "item", .count_column = "total"};
    idt_store *users = open_store(database, options), *gappy = open_store(database, options);
    idt_counter *counter;
    uint64_t *keys = malloc(count * sizeof *keys);
    bench_check(keys && idt_counter_open(NULL, &counter) == IDT_OK);
    for (uint64_t key = 1; key <= rows; key++)
        bench_check(idt_counter_add(counter, key, 1) == IDT_OK);
    time_apply(counter, own);

    contender all[] = {{"own-table", own, .count = count},
                       {"update by hand", .by_hand = database->update, count},
                       {"users-table", users, .count = count},
                       {"upsert by hand", .by_hand = database->upsert, count},
                       {"users-table-1%-missing", gappy, .count = count, count / 100},
                       {"row by row", .by_hand = database->row_by_row, count / 50}};
    contender *end = all + (database->row_by_row ? 6 : 5);
    size_t rounds = bench_scale(1, database->row_by_row || rows > 1000000 ? 3 : ROUNDS);
    /* A server is still tidying up after the turn before, so the order changes from round to round. */
    for (size_t round = 0, turns = (size_t)(end - all); round < rounds; round++)
        for (size_t turn = 0; turn < turns; turn++)
            expected += run_round(&all[(round + (round % 2 ? turns - turn : turn)) % turns], round, counter,
                                  keys, rows);
    for (contender *who = all; who < end; who++) {
        qsort(who->ns, rounds, sizeof who->ns[0], ascending);
        who->median = who->ns[rounds / 2];
    }
    uint64_t start = bench_now_ns();
    bench_check(idt_store_scan(own, add_up, &sum) == IDT_OK && sum == expected);
    double scan_ns = (double)(bench_now_ns() - start) / (double)rows;

    const contender *best = all[1].median < all[3].median ? &all[1] : &all[3];
    for (const contender *ours = all; ours <= all + 2; ours += 2) {
        report(prefix, ours, "", best, 1 / 1.25);
        if (database->row_by_row)
            report(prefix, ours, "/beside-rows", &all[5], 5);
    }
    report(prefix, &all[4], "", best, 0);
    snprintf(prefix, sizeof prefix, "%s/scan/%s", database->name, bench_size_name(rows));
    bench_report(prefix, "ns/key", scan_ns, NULL, 0, 0);
    bench_check(idt_counter_close(counter) == IDT_OK);
    idt_store_close(own);
    idt_store_close(users);
    idt_store_close(gappy);
    free(keys);
}

typedef struct workload {
    const sql_database *database;
    uint32_t kind;
    size_t count;
    idt_store *store;
    idt_counter *counter;
    uint64_t *numbers;
    char (*bytes)[25];
    const void **pointers;
    size_t *lengths;
    int64_t total;
} workload;

static void apply_keys(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    workload *self = state;
    for (; count; count -= self->count, self->total++) {
        idt_batch *batch;
        bench_pause();
        int status = self->kind == IDT_KEY_NUMBER
                         ? idt_counter_add_many(self->counter, self->numbers, NULL, self->count, NULL)
                         : idt_counter_add_many_keys(self->counter, self->pointers, self->lengths, NULL,
                                                     self->count, NULL);
        bench_check(status == IDT_OK && idt_counter_take(self->counter, &batch) == IDT_OK);
        bench_resume();
        bench_check(idt_store_apply(self->store, batch) == IDT_OK);
        bench_check(idt_counter_commit(self->counter, batch) == IDT_OK);
        idt_batch_free(batch);
    }
}

static void read_page(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    const workload *self = state;
    for (int64_t totals[PAGE]; count--;) {
        int status = self->kind == IDT_KEY_NUMBER
                         ? idt_store_totals(self->store, self->numbers, PAGE, totals)
                         : idt_store_totals_keys(self->store, self->pointers, self->lengths, PAGE, totals);
        bench_check(status == IDT_OK && totals[PAGE - 1] == self->total);
    }
}

static void *open_workload(void *state, unsigned threads) {
    (void)threads;
    workload *self = state;
    char name[37];
    bench_check(idt_uuid7_text(name) == IDT_OK);
    self->store = open_store(self->database, (idt_store_options){.name = name, .key_kind = self->kind});
    idt_counter_options options = {.size = sizeof options, .key_kind = self->kind};
    bench_check(idt_counter_open(&options, &self->counter) == IDT_OK);
    self->numbers = calloc(self->count, sizeof *self->numbers);
    self->bytes = calloc(self->count, sizeof *self->bytes);
    self->pointers = calloc(self->count, sizeof *self->pointers);
    self->lengths = calloc(self->count, sizeof *self->lengths);
    bench_check(self->numbers && self->bytes && self->pointers && self->lengths);
    for (size_t i = 0; i < self->count; i++) {
        self->numbers[i] = bench_key(BENCH_RANDOM, i);
        snprintf(self->bytes[i], sizeof self->bytes[i], "%016llx/article",
                 (unsigned long long)self->numbers[i]);
        self->pointers[i] = self->bytes[i];
        self->lengths[i] = self->kind == IDT_KEY_UUID ? 16 : 24;
    }
    self->total = 0;
    apply_keys(self, self->count, 0);
    return self;
}

static void close_workload(void *state, uint64_t operations) {
    (void)operations;
    workload *self = state;
    read_page(self, 1, 0);
    bench_check(idt_counter_close(self->counter) == IDT_OK);
    idt_store_close(self->store);
    free(self->numbers);
    free(self->bytes);
    free(self->pointers);
    free(self->lengths);
}

static void open_and_close(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    while (count--)
        idt_store_close(open_store(((workload *)state)->database, (idt_store_options){}));
}

static void connect_and_read(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    for (int64_t total; count--;) {
        idt_store *store = open_store(((workload *)state)->database, (idt_store_options){.name = "empty"});
        bench_check(idt_store_totals(store, (uint64_t[]){1}, 1, &total) == IDT_OK && total == 0);
        idt_store_close(store);
    }
}

static void open_badly(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    const sql_database *database = ((workload *)state)->database;
    idt_store_options options = {.size = sizeof options, .table = "article"};
    for (idt_store *store; count--;)
        bench_check(database->open(database->url, &options, &store) == IDT_ERR_ARGUMENT);
}

void sql_measure_calls(const sql_database *database) {
    const struct {
        const char *name;
        void (*run)(void *state, uint64_t count, unsigned thread);
        size_t kind, count, threads;
    } rows[] = {{"apply/20-keys/per-key", apply_keys, IDT_KEY_NUMBER, PAGE, 0},
                {"apply/10k-numbers/per-key", apply_keys, IDT_KEY_NUMBER, bench_scale(100, 10000), 0},
                {"apply/10k-uuids/per-key", apply_keys, IDT_KEY_UUID, bench_scale(100, 10000), 0},
                {"apply/10k-texts/per-key", apply_keys, IDT_KEY_TEXT, bench_scale(100, 10000), 0},
                {"totals/20-numbers", read_page, IDT_KEY_NUMBER, 1000, 1},
                {"totals/20-numbers", read_page, IDT_KEY_NUMBER, 1000, 2},
                {"totals/20-numbers", read_page, IDT_KEY_NUMBER, 1000, 64},
                {"totals/20-texts", read_page, IDT_KEY_TEXT, 1000, 1},
                {"open+close", open_and_close, IDT_KEY_NUMBER, PAGE, 0},
                {"open+connect+read+close", connect_and_read, IDT_KEY_NUMBER, PAGE, 0},
                {"open/bad-options", open_badly, IDT_KEY_NUMBER, PAGE, 0}};
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++) {
        char name[80];
        snprintf(name, sizeof name, "%s/%s", database->name, rows[i].name);
        workload state = {.database = database, .kind = (uint32_t)rows[i].kind, .count = rows[i].count};
        bench_measure(&(bench_row){name,
                                   {NULL, rows[i].run, open_workload, close_workload, &state},
                                   .threads = (unsigned)rows[i].threads,
                                   .step = rows[i].run == apply_keys ? rows[i].count : 1});
    }
}
