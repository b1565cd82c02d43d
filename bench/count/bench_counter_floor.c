/* The counter beside calls that do only the work that its lanes cannot avoid. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "count/counter_load.h"
#include "count/floors.h"

enum {
    CHUNK = 256,
    MAX_LANES = 64
};

typedef struct floor_counter {
    floor_lane lanes[MAX_LANES];
    floor_slot *spare;
    size_t slots; /* in each table */
    _Atomic unsigned writers;
} floor_counter;

static unsigned lanes_in_use;

static floor_slot *empty_table(const floor_counter *counter) {
    floor_slot *slots = calloc(counter->slots, sizeof *slots);
    bench_check(slots);
    return slots;
}

static void *make(const counter_load *load) {
    floor_counter *counter = aligned_alloc(alignof(floor_counter), sizeof *counter);
    bench_check(counter);
    unsigned shift = (unsigned)__builtin_clzll(load->distinct * UINT64_C(8) / 5 + 1);
    *counter = (floor_counter){.slots = (SIZE_MAX >> shift) + 1};
    for (unsigned lane = 0; lane < lanes_in_use; lane++) {
        counter->lanes[lane].shift = shift;
        counter->lanes[lane].slots = empty_table(counter);
    }
    counter->spare = empty_table(counter);
    return counter;
}

/* Threads that run together were started one after the other. */
static floor_lane *own_lane(floor_counter *counter) {
    static thread_local unsigned writer;
    if (!writer)
        writer = ++counter->writers;
    return &counter->lanes[writer % lanes_in_use];
}

static void add_each(void *counter, const counter_load *load, const uint64_t *views, size_t count) {
    (void)load;
    floor_lane *lane = own_lane(counter);
    for (size_t i = 0; i < count; i++)
        bench_check(floor_add(lane, views[i]) == 0);
}

static void add_chunks(void *counter, const counter_load *load, const uint64_t *views, size_t count) {
    (void)load;
    floor_lane *lane = own_lane(counter);
    for (size_t done = 0; done < count; done += CHUNK)
        bench_check(floor_add_many(lane, views + done, count - done < CHUNK ? count - done : CHUNK) == 0);
}

static void add_and_read_each(void *state, const counter_load *load, const uint64_t *views, size_t count) {
    (void)load;
    floor_counter *counter = state;
    floor_lane *lane = own_lane(counter);
    for (size_t i = 0; lanes_in_use == 1 && i < count; i++)
        bench_check(floor_add(lane, views[i]) == 0 && floor_read_one(lane, views[i]) > 0);
    for (size_t i = 0; lanes_in_use == 2 && i < count; i++)
        bench_check(floor_add(lane, views[i]) == 0 && floor_read_two(counter->lanes, views[i]) > 0);
}

static uint64_t drain(void *state) {
    floor_counter *counter = state;
    uint64_t sum = 0;
    for (unsigned lane = 0; lane < lanes_in_use; lane++) {
        counter->spare = floor_swap(&counter->lanes[lane], counter->spare);
        for (size_t i = 0; i < counter->slots; i++)
            sum += counter->spare[i].count;
        memset((void *)counter->spare, 0, counter->slots * sizeof(floor_slot));
    }
    return sum;
}

static void destroy(void *state) {
    floor_counter *counter = state;
    for (unsigned lane = 0; lane < lanes_in_use; lane++)
        free(counter->lanes[lane].slots);
    free(counter->spare);
    free(counter);
}

static void measure(const char *name, unsigned threads, counter_load load, const counter_table *ours) {
    const counter_table least = {"floor: borrow, probe, add", make,
                                 ours == &counter_add        ? add_each
                                 : ours == &counter_add_many ? add_chunks
                                                             : add_and_read_each,
                                 drain, destroy};
    if (!bench_wanted(name))
        return;
    lanes_in_use = threads;
    counter_load_fill(&load);
    bench_measure(&(bench_row){.name = name,
                               .ours = counter_subject(ours, &load),
                               .peers = {counter_subject(&least, &load)},
                               .target = BENCH_FLOOR_TARGET,
                               .threads = threads,
                               .step = threads > 2 ? bench_scale(CHUNK, 1 << 20) : CHUNK});
    counter_load_free(&load);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    const counter_load zipf = {.distinct = 50000, .zipf = 0.99};
    counter_load drained = zipf;
    drained.drain_ms = 10;
    measure("counter/add/hot key/floor", 1, (counter_load){.distinct = 1}, &counter_add);
    for (unsigned threads = 1; threads <= 2; threads++) {
        measure("counter/add/zipf 50k/floor", threads, zipf, &counter_add);
        measure("counter/add/zipf 50k, drained/floor", threads, drained, &counter_add);
        measure("counter/add+pending/zipf 50k/floor", threads, zipf, &counter_add_and_read);
    }
    measure("counter/add_many/zipf 50k/floor", 1, zipf, &counter_add_many);
    measure("counter/add, 64 threads/zipf 50k/floor", MAX_LANES, zipf, &counter_add);
    for (unsigned threads = 1; threads <= 2; threads++)
        measure("counter/add_many/uniform 1M/floor", threads, (counter_load){.distinct = 1000000},
                &counter_add_many);
    return bench_finish();
}
