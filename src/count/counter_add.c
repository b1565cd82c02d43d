/* The add calls. counter.h has the invariants. What is common is inline here; the rest is in counter_lane.c.
 */
#include "count/counter_lane.h"

enum {
    BLOCK = 64,   /* keys whose slots are fetched from memory together */
    LEASE = 1024, /* keys added before the lane is given back, so that a take waits only microseconds */
    CACHED_ORDER = 14
};

__attribute__((cold)) static int refuse(idt_counter *counter, size_t adds, int status) {
    atomic_fetch_add_explicit(&counter->state->refused_adds, adds, memory_order_relaxed); /* a statistic */
    return status;
}

/* False if it takes more than the chain's first table. */
IDTI_INLINE bool add_in_place(idt_counter *counter, uint32_t chain, const idti_key *key, uint64_t delta) {
    if (idti_unlikely(!chain))
        return false;
    idti_table table = idti_table_at(counter, chain);
    idti_slot *vacant;
    idti_word *count = idti_table_find(counter, &table, key, &vacant);
    if (idti_likely(count)) {
        idti_word_add(count, delta);
        return true;
    }
    return !key->bytes && !(chain & IDTI_CHAINED) && idti_table_insert(&table, vacant, key, delta);
}

IDTI_INLINE uint32_t open_chain_of(const idt_counter *counter, uint32_t lane) {
    return idti_open_chain(atomic_load(&counter->chains[lane]));
}

static int finish_add(idt_counter *counter, uint32_t lane, const idti_key *key, uint64_t delta) {
    int status = idti_lane_add(counter, lane, key, delta);
    idti_lane_return(counter, lane);
    return status == IDT_OK ? IDT_OK : refuse(counter, 1, status);
}

__attribute__((noinline)) static int add_number_held(idt_counter *counter, uint64_t number, uint64_t delta,
                                                     uint32_t lane) {
    idti_key key = idti_number_key(counter, number);
    if (!add_in_place(counter, open_chain_of(counter, lane), &key, delta))
        return finish_add(counter, lane, &key, delta);
    idti_lane_return(counter, lane);
    return IDT_OK;
}

__attribute__((noinline)) static int add_number_slowly(idt_counter *counter, uint64_t number,
                                                       uint64_t delta) {
    if (!counter)
        return idti_fail_null("counter");
    uint32_t lane;
    int status = idti_number_key_check(counter->key_kind);
    if (status == IDT_OK)
        status = idti_lane_borrow(counter, &lane);
    return status == IDT_OK ? add_number_held(counter, number, delta, lane) : refuse(counter, 1, status);
}

int idt_counter_add(idt_counter *counter, uint64_t key, int64_t delta) {
    int processor = idti_processor_quickly();
    if (idti_unlikely(!counter || counter->key_kind != IDT_KEY_NUMBER || processor < 0 || key == 0))
        return add_number_slowly(counter, key, (uint64_t)delta);
    uint32_t lane = idti_home_lane(counter, (unsigned)processor);
    uint64_t hash = idti_hash_number(key, counter->seed);
    if (idti_unlikely(!idti_lane_try(counter, lane)))
        return add_number_slowly(counter, key, (uint64_t)delta);
    uint32_t chain = open_chain_of(counter, lane);
    if (idti_likely(chain)) {
        idti_table table = idti_table_at(counter, chain);
        idti_slot *slot = &table.slots[idti_home_slot(hash, table.order)];
        if (idti_likely(idti_acquire(&slot->key) == key)) {
            idti_word_add(&slot->count, (uint64_t)delta);
            idti_lane_return(counter, lane);
            return IDT_OK;
        }
    }
    return add_number_held(counter, key, (uint64_t)delta, lane);
}

int idt_counter_add_key(idt_counter *counter, const void *key, size_t length, int64_t delta) {
    if (idti_unlikely(!counter))
        return idti_fail_null("counter");
    if (idti_unlikely(!idti_byte_key_fits(counter->key_kind, key, length)))
        return refuse(counter, 1, idti_byte_key_check(counter->key_kind, key, length));
    idti_key hashed = idti_byte_key(counter, key, length);
    uint32_t lane = idti_home_lane(counter, idti_processor());
    if (idti_unlikely(!idti_lane_try(counter, lane))) {
        uint32_t other;
        int status = idti_lane_borrow(counter, &other);
        if (status != IDT_OK)
            return refuse(counter, 1, status);
        lane = other;
    }
    if (idti_unlikely(!add_in_place(counter, open_chain_of(counter, lane), &hashed, (uint64_t)delta))) {
        idti_key copy = hashed; /* so that the common path keeps the key in registers */
        return finish_add(counter, lane, &copy, (uint64_t)delta);
    }
    idti_lane_return(counter, lane);
    return IDT_OK;
}

/* Adds up to BLOCK keys, from `*done` on, to a borrowed lane. */
IDTI_INLINE int add_block(idt_counter *counter, uint32_t lane, const idti_keys *keys, const int64_t *deltas,
                          size_t *done) {
    size_t start = *done, count = keys->count - start < BLOCK ? keys->count - start : BLOCK;
    uint32_t chain = open_chain_of(counter, lane);
    idti_table table = idti_table_at(counter, chain ? chain : IDTI_MIN_ORDER);
    uint64_t hashes[BLOCK];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = idti_key_at(counter, keys, start + i).hash;
        __builtin_prefetch(&table.slots[hashes[i] >> (64 - table.order)], 1);
    }
    for (size_t i = 0; i < count; i++) {
        idti_key key = keys->are_bytes
                           ? (idti_key){hashes[i], 0, keys->bytes[start + i], keys->lengths[start + i]}
                           : (idti_key){hashes[i], keys->numbers[start + i], NULL, 0};
        uint64_t delta = deltas ? (uint64_t)deltas[start + i] : 1;
        if (idti_likely(add_in_place(counter, chain, &key, delta)))
            continue;
        idti_key copy = key;
        int status = idti_lane_add(counter, lane, &copy, delta);
        if (status != IDT_OK) {
            *done = start + i;
            return status;
        }
        chain = open_chain_of(counter, lane);
    }
    *done = start + count;
    return IDT_OK;
}

IDTI_INLINE int add_many(idt_counter *counter, const idti_keys *keys, const int64_t *deltas,
                         size_t *accepted) {
    if (accepted)
        *accepted = 0;
    if (!counter)
        return idti_fail_null("counter");
    idti_keys checked = *keys;
    int status = idti_keys_check(counter->key_kind, &checked);
    size_t done = 0;
    while (status == IDT_OK && done < keys->count) {
        uint32_t lane;
        if ((status = idti_lane_borrow(counter, &lane)) != IDT_OK)
            break;
        for (size_t blocks = 0; status == IDT_OK && done < keys->count && blocks < LEASE / BLOCK; blocks++)
            status = add_block(counter, lane, keys, deltas, &done);
        idti_lane_return(counter, lane);
    }
    if (accepted)
        *accepted = done;
    return status == IDT_OK ? IDT_OK : refuse(counter, keys->count - done, status);
}

int idt_counter_add_many(idt_counter *counter, const uint64_t *keys, const int64_t *deltas, size_t count,
                         size_t *accepted) {
    return add_many(counter, &(idti_keys){.count = count, .numbers = keys}, deltas, accepted);
}

int idt_counter_add_many_keys(idt_counter *counter, const void *const *keys, const size_t *lengths,
                              const int64_t *deltas, size_t count, size_t *accepted) {
    return add_many(counter,
                    &(idti_keys){.count = count, .are_bytes = true, .bytes = keys, .lengths = lengths},
                    deltas, accepted);
}
