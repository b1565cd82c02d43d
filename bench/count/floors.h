/* The least that a call can do and still count. Like the library, these are linked shared or static.
 *
 * They check no argument, hash with one multiplication, never grow, and know nothing of other processes. */
#ifndef IDT_BENCH_FLOORS_H
#define IDT_BENCH_FLOORS_H

#include <stddef.h>
#include <stdint.h>

typedef struct floor_slot {
    _Atomic uint64_t key, count;
} floor_slot;

/* A table of 2^(64 - shift) slots with one writer at a time. */
typedef struct floor_lane {
    alignas(128) _Atomic uint64_t holder;
    alignas(128) floor_slot *_Atomic slots;
    unsigned shift;
} floor_lane;

/* One atomic borrow, finding the key, a plain add, a release. The second prefetches, and borrows once. */
int floor_add(floor_lane *lane, uint64_t key);
int floor_add_many(floor_lane *lane, const uint64_t *keys, size_t count);

/* Finds the key in one lane, or in two. */
uint64_t floor_read_one(const floor_lane *lane, uint64_t key);
uint64_t floor_read_two(const floor_lane lanes[2], uint64_t key);

/* Returns the full table once no writer is in it. No writer waits for this. */
floor_slot *floor_swap(floor_lane *lane, floor_slot *empty);

/* A cache line of eight fingerprints, and the times of their first views. */
typedef struct floor_bucket {
    alignas(64) uint32_t prints[8];
    _Atomic uint32_t times[8];
} floor_bucket;

/* Reads one bucket, and for a first view replaces its oldest entry by one CAS. It may push out a live pair,
 * and two racing views may both be first. */
bool floor_check(floor_bucket *buckets, uint64_t count, uint64_t key, uint64_t viewer, uint32_t now,
                 uint32_t window);

#endif
