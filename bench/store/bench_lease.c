/* Worker leases and sequences, on SQLite. */
#include <idtally.h>
#include <idtally/sqlite.h>

#include "harness/bench.h"

enum {
    BURST = 2000,
    RANGE = 1000
};

static idt_store *store;

/* In bursts, since the format allows only 4,096 IDs a millisecond. */
static void mint(void *generator, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t done = 0, id, last = 0; done < count; done += BURST) {
        bench_await_next_millisecond();
        for (int i = 0; i < BURST; i++, last = id)
            bench_check(idt_snowflake_next(generator, &id) == IDT_OK && id > last);
    }
}

static void open_and_close(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    for (idt_snowflake *generator; count--; idt_snowflake_close(generator))
        bench_check(idt_snowflake_open_leased(store, NULL, NULL, &generator) == IDT_OK);
}

static void open_full_pool(void *options, uint64_t count, unsigned thread) {
    (void)thread;
    for (idt_snowflake *generator; count--;)
        bench_check(idt_snowflake_open_leased(store, options, NULL, &generator) == IDT_ERR_BUSY);
}

static void get_stats(void *generator, uint64_t count, unsigned thread) {
    (void)thread;
    for (idt_lease_stats stats = {.size = sizeof stats}; count--;)
        bench_check(idt_lease_get_stats(generator, &stats) == IDT_OK && stats.remaining_ms);
}

static void measure_leases(void) {
    idt_lease_options single = {sizeof single, "single", .workers = 1};
    idt_snowflake_options apart = {sizeof apart, .flags = IDT_SNOWFLAKE_PRIVATE};
    idt_snowflake *leased, *fixed;
    bench_check(idt_snowflake_open_leased(store, &single, NULL, &leased) == IDT_OK);
    bench_check(idt_snowflake_open(1, &apart, &fixed) == IDT_OK);
    bench_measure(&(bench_row){
        "lease/next/bursts", {.run = mint, .argument = leased}, {bench_clock_gettime}, 1.7, .step = BURST});
    bench_measure(&(bench_row){"lease/next/beside-fixed",
                               {.run = mint, .argument = leased},
                               {{"fixed worker", mint, .argument = fixed}},
                               .step = BURST});
    bench_measure(&(bench_row){"lease/open+close/sqlite", .ours.run = open_and_close});
    bench_measure(&(bench_row){"lease/open/all-held", .ours = {.run = open_full_pool, .argument = &single}});
    bench_measure(&(bench_row){"lease/get_stats", .ours = {.run = get_stats, .argument = leased}});
    idt_snowflake_close(leased);
    idt_snowflake_close(fixed);
}

static void *open_sequence(void *block, unsigned threads) {
    (void)threads;
    char name[37];
    idt_sequence *sequence;
    idt_sequence_options options = {sizeof options, .block = (uintptr_t)block};
    bench_check(idt_uuid7_text(name) == IDT_OK &&
                idt_sequence_open(store, name, &options, &sequence) == IDT_OK);
    return sequence;
}

static void close_sequence(void *sequence, uint64_t operations) {
    uint64_t number;
    bench_check(idt_sequence_next(sequence, &number) == IDT_OK && number == operations + 1);
    idt_sequence_close(sequence);
}

static void next(void *sequence, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t number, last = 0; count--; last = number)
        bench_check(idt_sequence_next(sequence, &number) == IDT_OK && number > last);
}

static void reserve(void *sequence, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t first; count; count -= RANGE)
        bench_check(idt_sequence_reserve(sequence, RANGE, &first) == IDT_OK && first % RANGE == 1);
}

static void open_named(void *name, uint64_t count, unsigned thread) {
    (void)thread;
    for (idt_sequence *sequence; count--; idt_sequence_close(sequence))
        bench_check(idt_sequence_open(store, name, NULL, &sequence) ==
                    (*(char *)name ? IDT_OK : IDT_ERR_ARGUMENT));
}

static void measure_sequences(void) {
    static const struct {
        const char *name;
        uintptr_t block;
        unsigned threads;
    } rows[] = {
        {"sequence/next/one-at-a-time", 1, 1},   {"sequence/next/block-1k", 1000, 1},
        {"sequence/next/block-1M", 1000000, 1},  {"sequence/next/block-1M", 1000000, 2},
        {"sequence/next/block-1M", 1000000, 64},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        bench_measure(&(bench_row){rows[i].name,
                                   {NULL, next, open_sequence, close_sequence, (void *)rows[i].block},
                                   .threads = rows[i].threads});
    bench_measure(&(bench_row){
        "sequence/reserve/1k", {NULL, reserve, open_sequence, close_sequence, NULL}, .step = RANGE});
    bench_measure(&(bench_row){"sequence/open+close", .ours = {.run = open_named, .argument = "posts"}});
    bench_measure(&(bench_row){"sequence/open/error", .ours = {.run = open_named, .argument = ""}});
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    bench_check(idt_sqlite_open(bench_path("leases.db"), NULL, &store) == IDT_OK);
    measure_leases();
    measure_sequences();
    idt_store_close(store);
    return bench_finish();
}
