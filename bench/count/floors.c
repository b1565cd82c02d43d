/* A release of `holder` pairs with the next borrow, and with the load in floor_swap. A writer loads `slots`
 * after its borrow, so either it sees the swap or the swap sees it. The slots' words are relaxed: no reader
 * relies on their order. */
#include "count/floors.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define LOAD(word) atomic_load_explicit(&(word), memory_order_relaxed)
#define STORE(word, value) atomic_store_explicit(&(word), value, memory_order_relaxed)

enum {
    AHEAD = 64
};

static inline void borrow(floor_lane *lane) {
    for (uint64_t nobody = 0;
         __builtin_expect(!atomic_compare_exchange_strong(&lane->holder, &nobody, 1), 0);)
        nobody = 0;
}

static inline void give_back(floor_lane *lane) {
    atomic_store_explicit(&lane->holder, 0, memory_order_release);
}

static inline uint64_t home(uint64_t key, unsigned shift) {
    return key * 0x9e3779b97f4a7c15 >> shift;
}

static inline floor_slot *find(floor_slot *slots, unsigned shift, uint64_t key, bool insert) {
    uint64_t index = home(key, shift);
    for (uint64_t found; __builtin_expect((found = LOAD(slots[index].key)) != key, 0);
         index = (index + 1) & UINT64_MAX >> shift) {
        if (!found && insert)
            STORE(slots[index].key, key);
        if (!found)
            break;
    }
    return &slots[index];
}

static inline void count_one(floor_slot *slots, unsigned shift, uint64_t key) {
    floor_slot *slot = find(slots, shift, key, true);
    STORE(slot->count, LOAD(slot->count) + 1);
}

int floor_add(floor_lane *lane, uint64_t key) {
    borrow(lane);
    count_one(lane->slots, lane->shift, key);
    give_back(lane);
    return 0;
}

static inline void prefetch_run(const floor_slot *slot) {
    __builtin_prefetch(slot, 1);
    __builtin_prefetch(slot + 3, 1);
}

int floor_add_many(floor_lane *lane, const uint64_t *keys, size_t count) {
    borrow(lane);
    floor_slot *slots = lane->slots;
    unsigned shift = lane->shift;
    for (size_t i = 0; i < count && i < AHEAD; i++)
        prefetch_run(&slots[home(keys[i], shift)]);
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count)
            prefetch_run(&slots[home(keys[i + AHEAD], shift)]);
        count_one(slots, shift, keys[i]);
    }
    give_back(lane);
    return 0;
}

static inline uint64_t read_lane(const floor_lane *lane, uint64_t key) {
    return LOAD(find(lane->slots, lane->shift, key, false)->count);
}

uint64_t floor_read_one(const floor_lane *lane, uint64_t key) {
    return read_lane(lane, key);
}

uint64_t floor_read_two(const floor_lane lanes[2], uint64_t key) {
    return read_lane(&lanes[0], key) + read_lane(&lanes[1], key);
}

floor_slot *floor_swap(floor_lane *lane, floor_slot *empty) {
    floor_slot *full = atomic_exchange(&lane->slots, empty);
    while (atomic_load(&lane->holder))
        usleep(1); /* spinning would keep a writer on this processor from leaving */
    return full;
}

typedef int32_t four __attribute__((vector_size(16)));

bool floor_check(floor_bucket *buckets, uint64_t count, uint64_t key, uint64_t viewer, uint32_t now,
                 uint32_t window) {
    __uint128_t product = (__uint128_t)(key ^ 0xa0761d6478bd642f) * (viewer ^ 0xe7037ed1a0b428db);
    uint64_t hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    floor_bucket *bucket = &buckets[(hash >> 32) * count >> 32];
    four copy[4];
    memcpy(copy, bucket, sizeof copy);
    int32_t print = (int32_t)hash, expired = (int32_t)(now - window);
    four live = ((copy[0] == print) & (copy[2] > expired)) | ((copy[1] == print) & (copy[3] > expired));
    uint64_t halves[2];
    memcpy(halves, &live, sizeof halves);
    if (halves[0] | halves[1])
        return false;
    uint64_t oldest = UINT64_MAX;
    _Pragma("GCC unroll 8") for (unsigned i = 0; i < 8; i++) {
        uint64_t ranked = (uint64_t)LOAD(bucket->times[i]) << 3 | i;
        oldest = ranked < oldest ? ranked : oldest;
    }
    uint32_t time = (uint32_t)(oldest >> 3);
    bucket->prints[oldest % 8] = (uint32_t)print;
    return atomic_compare_exchange_strong(&bucket->times[oldest % 8], &time, now);
}
