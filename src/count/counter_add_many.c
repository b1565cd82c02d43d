/* The calls that add many keys, a block for each borrowing of a lane. counter.h has the invariants. */
#include "count/counter_backlog.h"
#include "count/counter_lane.h"

enum {
    BLOCK = 1024, /* keys added before the lane is given back, so that a take waits only microseconds */
    AHEAD = 64
};

IDTI_INLINE idti_key key_with_hash(const idti_keys *keys, size_t index, uint32_t hash) {
    return keys->are_bytes ? (idti_key){hash, 0, keys->bytes[index], keys->lengths[index]}
                           : (idti_key){hash, keys->numbers[index], NULL, 0};
}

/* Adds the keys from `i` to `end` while they are in the chain's first table, and returns where it stopped. If
 * `ahead`, it hashes each key and asks for its slot AHEAD keys before it is needed, so that many fetches from
 * memory are under way at once. */
IDTI_INLINE size_t add_known_keys(const idt_counter *counter, uint32_t chain, const idti_keys *keys,
                                  const int64_t *deltas, uint32_t *hashes, size_t i, size_t end, bool ahead) {
    const idt_counter near = {.base = counter->base, .state = counter->state, .seed = counter->seed};
    const idti_keys all = *keys; /* these copies stay in registers */
    uint8_t *start = idti_table_start(&near, chain);
    _Pragma("GCC unroll 2") for (; i < end; i++) {
        if (ahead) {
            hashes[i + AHEAD] = idti_key_at(&near, &all, i + AHEAD).hash;
            idti_prefetch_run(idti_hashed_slot(start, chain % 32, hashes[i + AHEAD]));
        }
        idti_key key = key_with_hash(&all, i, hashes[i]);
        idti_slot *slot = idti_hashed_slot(start, chain % 32, key.hash);
        idti_word *count;
        if (!all.are_bytes && idti_likely(idti_acquire(&slot->key) == key.number))
            count = &slot->count;
        else if (idti_unlikely(!idti_table_find_quickly(&near, chain, &key, &count)))
            break;
        idti_word_add(count, deltas ? (uint64_t)deltas[i] : 1);
    }
    return i;
}

IDTI_INLINE size_t add_known_block(const idt_counter *counter, uint32_t chain, const idti_keys *keys,
                                   const int64_t *deltas, uint32_t *hashes, size_t i) {
    size_t last_ahead = keys->count > AHEAD ? keys->count - AHEAD : 0;
    i = add_known_keys(counter, chain, keys, deltas, hashes, i, last_ahead, true);
    return i < last_ahead ? i : add_known_keys(counter, chain, keys, deltas, hashes, i, keys->count, false);
}

/* Adds up to BLOCK keys to a borrowed lane, and counts them in `*done`. */
IDTI_INLINE int add_block(idt_counter *counter, uint32_t lane, const idti_keys *keys, const int64_t *deltas,
                          size_t *done) {
    uint32_t chain = idti_lane_chain(counter, lane), hashes[BLOCK];
    idti_slot *slots = idti_table_at(counter, idti_open_chain(chain)).slots;
    for (size_t i = 0; i < keys->count && i < AHEAD; i++) {
        hashes[i] = idti_key_at(counter, keys, i).hash;
        idti_prefetch_run(&slots[chain ? hashes[i] >> chain % 32 : 0]);
    }
    int status = IDT_OK;
    size_t i = 0;
    for (;; i++) {
        /* A backlog would only be in the way. */
        if (chain & IDTI_DELAYING && (status = idti_backlog_fold(counter, lane, chain, false)) != IDT_OK)
            break;
        chain = idti_open_chain(chain);
        if (chain)
            i = deltas ? add_known_block(counter, chain, keys, deltas, hashes, i)
                       : add_known_block(counter, chain, keys, NULL, hashes, i);
        else if (i + AHEAD < keys->count)
            hashes[i + AHEAD] = idti_key_at(counter, keys, i + AHEAD).hash;
        if (i == keys->count)
            break;
        idti_key key = key_with_hash(keys, i, hashes[i]);
        uint64_t delta = deltas ? (uint64_t)deltas[i] : 1;
        if (idti_add_in_place(counter, chain, &key, delta))
            continue;
        if ((status = idti_lane_add(counter, lane, &key, delta)) != IDT_OK)
            break;
        chain = idti_lane_chain(counter, lane);
    }
    *done += i;
    return status;
}

IDTI_INLINE idti_keys block_from(const idti_keys *keys, size_t start) {
    size_t count = keys->count - start < BLOCK ? keys->count - start : BLOCK;
    return keys->are_bytes ? (idti_keys){count, true, NULL, keys->bytes + start, keys->lengths + start}
                           : (idti_keys){count, false, keys->numbers + start, NULL, NULL};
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
        idti_keys block = block_from(keys, done);
        status = add_block(counter, lane, &block, deltas ? deltas + done : NULL, &done);
        idti_lane_return(counter, lane);
    }
    if (accepted)
        *accepted = done;
    return status == IDT_OK ? IDT_OK : idti_refuse_adds(counter, keys->count - done, status);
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
