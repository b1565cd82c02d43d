/* One thread's add beside loops that do only part of its work. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "count/counter_load.h"

/* The least that an add behind a call must do: one atomic borrow, finding the key, one plain add, one
 * release. It checks no argument, has one lane and a table of the right size, and cannot be drained. The
 * blind one does not even compare the key, which shows what the memory alone costs. */
typedef struct floor_table {
    _Alignas(128) _Atomic uint64_t holder;
    _Alignas(128) unsigned shift;
    uint64_t (*slots)[2];
} floor_table;

static inline int floor_add(floor_table *table, uint64_t key, bool blind) {
    uint64_t nobody = 0, index = key * 0x9e3779b97f4a7c15 >> table->shift, (*slots)[2] = table->slots;
    if (!atomic_compare_exchange_strong(&table->holder, &nobody, 1))
        return -1;
    while (!blind && __builtin_expect(slots[index][0] != key, 0)) {
        if (slots[index][0] == 0)
            slots[index][0] = key;
        else
            index = (index + 1) & UINT64_MAX >> table->shift;
    }
    slots[index][1]++;
    atomic_store_explicit(&table->holder, 0, memory_order_release);
    return 0;
}

static int add_blindly(floor_table *table, uint64_t key) {
    return floor_add(table, key, true);
}

static int add_barely(floor_table *table, uint64_t key) {
    return floor_add(table, key, false);
}

static int (*volatile as_in_a_library)(floor_table *table, uint64_t key);

static void *floor_make(const counter_load *load) {
    floor_table *table = aligned_alloc(_Alignof(floor_table), sizeof *table);
    bench_check(table);
    *table = (floor_table){.shift = (unsigned)__builtin_clzll(load->distinct * UINT64_C(8) / 5 + 1)};
    table->slots = calloc((size_t)1 << (64 - table->shift), sizeof *table->slots);
    bench_check(table->slots);
    return table;
}

static void floor_add_each(void *table, const counter_load *load, const uint64_t *views, size_t count) {
    (void)load;
    for (size_t i = 0; i < count; i++)
        bench_check(as_in_a_library(table, views[i]) == 0);
}

static uint64_t floor_sum(void *state) {
    const floor_table *table = state;
    uint64_t sum = 0;
    for (size_t i = 0; i >> (64 - table->shift) == 0; i++)
        sum += table->slots[i][1];
    return sum;
}

static void floor_free(void *table) {
    free(((floor_table *)table)->slots);
    free(table);
}

static void measure_floor(counter_load load, bool blind) {
    const counter_table least = {blind ? "floor: borrow, add blindly" : "floor: borrow, probe, add",
                                 floor_make, floor_add_each, floor_sum, floor_free};
    as_in_a_library = blind ? add_blindly : add_barely;
    char name[64];
    snprintf(name, sizeof name, "counter/add, %s/%s", blind ? "blind floor" : "floor", load.name);
    if (!bench_wanted(name))
        return;
    counter_load_fill(&load);
    bench_measure(&(bench_row){.name = name,
                               .ours = counter_subject(&counter_add, &load),
                               .peers = {counter_subject(&least, &load)},
                               .step = 256});
    counter_load_free(&load);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    const counter_load loads[] = {{.name = "hot key", .distinct = 1},
                                  {.name = "zipf 50k", .distinct = 50000, .zipf = 0.99},
                                  {.name = "zipf 1M", .distinct = 1000000, .zipf = 0.99},
                                  {.name = "uniform 1M", .distinct = 1000000}};
    for (size_t i = 0; i < 8; i++)
        measure_floor(loads[i / 2], i % 2);
    return bench_finish();
}
