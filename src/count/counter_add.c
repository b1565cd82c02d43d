/* The calls that add one key. counter.h has the invariants. What is common is inline here; the rest is in
 * counter_lane.c. */
#include "count/counter_backlog.h"
#include "count/counter_lane.h"

static int finish_add(idt_counter *counter, uint32_t lane, const idti_key *key, uint64_t delta) {
    int status = idti_lane_add(counter, lane, key, delta);
    idti_lane_return(counter, lane);
    return status == IDT_OK ? IDT_OK : idti_refuse_adds(counter, 1, status);
}

[[gnu::noinline]] static int add_number_held(idt_counter *counter, uint64_t number, uint64_t delta,
                                             uint32_t lane) {
    idti_key key = idti_number_key(counter, number);
    if (!idti_add_in_place(counter, idti_lane_chain(counter, lane), &key, delta))
        return finish_add(counter, lane, &key, delta);
    idti_lane_return(counter, lane);
    return IDT_OK;
}

/* For a key that the quick search did not find. Apart from idt_counter_add, which then saves no
 * register: every store before its atomic instruction makes that slower. */
[[gnu::noinline]] static int add_number_displaced(idt_counter *counter, uint64_t number, uint64_t delta,
                                                  idti_lane *held) {
    return add_number_held(counter, number, delta, (uint32_t)(held - counter->lanes));
}

[[gnu::noinline]] static int add_number_slowly(idt_counter *counter, uint64_t number, uint64_t delta) {
    if (!counter)
        return idti_fail_null("counter");
    uint32_t lane;
    int status = idti_number_key_check(counter->key_kind);
    if (status == IDT_OK)
        status = idti_lane_borrow(counter, &lane);
    return status == IDT_OK ? add_number_held(counter, number, delta, lane)
                            : idti_refuse_adds(counter, 1, status);
}

/* Keeps the compiler from joining the ends of add_number_in's copies, which costs all but one a jump. */
IDTI_INLINE int own_exit(uint32_t lane, bool shared) {
    int status = IDT_OK;
    __asm__ volatile("" : "+r"(status) : "X"(lane), "X"(shared));
    return status;
}

/* Or the compiler hashes only once the lane is held, and keeps all that the hash needs until then. */
IDTI_INLINE uint32_t hashed_now(uint32_t hash) {
    __asm__ volatile("" : "+r"(hash));
    return hash;
}

/* Every instruction here shows in the benchmarks: the fewer, the more adds wait for memory at once. */
IDTI_INLINE int add_number_in(idt_counter *counter, uint8_t *base, uint64_t number, uint64_t delta,
                              uint32_t lane, bool shared) {
    idti_lane *held = &counter->lanes[lane];
    uint32_t hash = hashed_now(idti_number_key(counter, number).hash);
    if (idti_unlikely(!idti_lane_try(counter, lane)))
        return add_number_slowly(counter, number, delta);
    uint32_t chain = (uint32_t)atomic_load((idti_word *)(base + IDTI_CHAINS_OFFSET) + lane);
    if (idti_likely(idti_is_direct(chain))) {
        idti_slot *slot = idti_hashed_slot(base, chain, hash);
        if (shared) /* or after a read by another processor, the line is fetched twice */
            idti_prefetch_to_write(slot);
        if (idti_number_is_near(&slot, number)) {
            idti_word_add(&slot->count, delta);
            idti_release(&held->holder, 0);
            return own_exit(lane, shared);
        }
    } else if (chain && idti_backlog_add(&(idt_counter){.base = base}, chain,
                                         &(idti_key){.hash = hash, .number = number}, delta)) {
        idti_release(&held->holder, 0);
        return IDT_OK;
    }
    return add_number_displaced(counter, number, delta, held);
}

[[gnu::noinline]] static int add_number_in_lane(idt_counter *counter, uint64_t number, uint64_t delta,
                                                uint32_t lane) {
    if (idti_unlikely(counter->key_kind != IDT_KEY_NUMBER))
        return add_number_slowly(counter, number, delta);
    return add_number_in(counter, counter->base, number, delta, lane, true);
}

int idt_counter_add(idt_counter *counter, uint64_t key, int64_t delta) {
    if (idti_unlikely(!counter))
        return add_number_slowly(counter, key, (uint64_t)delta);
    uint8_t *base = counter->number_base;
    idti_counter_state *state = (idti_counter_state *)(base + IDTI_STATE_OFFSET);
    if (__builtin_expect_with_probability(!idti_acquire(&state->spread), true, 0.6))
        return add_number_in(counter, base, key, (uint64_t)delta, 0, false);
    size_t processor = (unsigned)idti_processor_at(counter->processor_place);
    if (idti_unlikely(processor >= IDTI_HOMES))
        return add_number_slowly(counter, key, (uint64_t)delta);
    /* A processor keeps its lane, so these branches are predicted, and the address of the two lanes that are
     * used most need not wait for the loads that lead here. */
    uint32_t lane = idti_acquire(&state->homes[processor]);
    if (lane == 1)
        return add_number_in(counter, base, key, (uint64_t)delta, 1, true);
    if (idti_unlikely(lane))
        return add_number_in_lane(counter, key, (uint64_t)delta, lane);
    return add_number_in(counter, base, key, (uint64_t)delta, 0, true);
}

[[gnu::noinline]] static int add_bytes_held(idt_counter *counter, const void *bytes, size_t length,
                                            uint64_t delta, uint32_t hash, uint32_t lane) {
    idti_key key = {.hash = hash, .bytes = bytes, .length = length};
    return finish_add(counter, lane, &key, delta);
}

[[gnu::noinline]] static int add_bytes_slowly(idt_counter *counter, const void *bytes, size_t length,
                                              uint64_t delta) {
    if (!counter)
        return idti_fail_null("counter");
    uint32_t lane;
    int status = idti_byte_key_check(counter->key_kind, bytes, length);
    if (status != IDT_OK || (status = idti_lane_borrow(counter, &lane)) != IDT_OK)
        return idti_refuse_adds(counter, 1, status);
    return add_bytes_held(counter, bytes, length, delta, idti_byte_key(counter, bytes, length).hash, lane);
}

/* Apart from add_bytes, which then saves fewer registers. */
[[gnu::noinline]] static int add_bytes_searching(idt_counter *counter, const void *bytes, size_t length,
                                                 uint64_t delta, uint32_t hash, uint32_t lane) {
    if (!bytes)
        __builtin_unreachable();
    uint32_t chain = idti_lane_chain(counter, lane);
    idti_key key = {.hash = hash, .bytes = bytes, .length = length};
    idti_word *count;
    if (idti_unlikely(!idti_is_direct(chain) || !idti_table_find_quickly(counter, chain, &key, &count)))
        return add_bytes_held(counter, bytes, length, delta, hash, lane);
    idti_word_add(count, delta);
    idti_lane_return(counter, lane);
    return IDT_OK;
}

/* `is_short`: the key has 16 to 32 bytes. */
IDTI_INLINE int add_bytes(idt_counter *counter, idti_key key, uint64_t delta, bool is_short) {
    const void *bytes = key.bytes;
    size_t length = key.length;
    key.hash = hashed_now(key.hash);
    uint32_t lane = 0;
    if (__builtin_expect_with_probability(idti_acquire(&counter->state->spread), false, 0.6)) {
        size_t processor = (unsigned)idti_processor_at(counter->processor_place);
        if (idti_unlikely(processor >= IDTI_HOMES))
            return add_bytes_slowly(counter, bytes, length, delta);
        lane = idti_home_lane(counter, (unsigned)processor);
    }
    if (idti_unlikely(!idti_lane_try(counter, lane)))
        return add_bytes_slowly(counter, bytes, length, delta);
    uint32_t chain = idti_lane_chain(counter, lane);
    if (is_short && idti_is_direct(chain)) {
        idti_slot *slot = idti_hashed_slot(counter->base, chain, key.hash);
        if (idti_unlikely(!idti_own_slot_holds(counter, chain, slot, &key)))
            return add_bytes_searching(counter, bytes, length, delta, key.hash, lane);
        idti_word_add(&slot->count, delta);
    } else if (!(chain & IDTI_DELAYING) || idti_unlikely(!idti_backlog_add(counter, chain, &key, delta))) {
        return add_bytes_searching(counter, bytes, length, delta, key.hash, lane);
    }
    idti_lane_return(counter, lane);
    return IDT_OK;
}

/* Within a known range of lengths, the compiler keeps only that part of the hash and unrolls the copy. */
[[gnu::noinline, gnu::flatten]] static int add_16_bytes(idt_counter *counter, const void *bytes,
                                                        uint64_t delta) {
    return add_bytes(counter, idti_byte_key(counter, bytes, 16), delta, true);
}

[[gnu::noinline]] static int add_any_bytes(idt_counter *counter, const void *bytes, size_t length,
                                           uint64_t delta) {
    return add_bytes(counter, idti_byte_key(counter, bytes, length), delta, false);
}

[[gnu::flatten]] int idt_counter_add_key(idt_counter *counter, const void *key, size_t length,
                                         int64_t delta) {
    if (idti_likely(counter && key && counter->key_kind == IDT_KEY_TEXT && length > 16 && length <= 32))
        return add_bytes(counter,
                         idti_hashed_key(key, length, idti_hash_middling(key, length, &counter->secret)),
                         (uint64_t)delta, true);
    if (idti_unlikely(!counter || !idti_byte_key_fits(counter->key_kind, key, length)))
        return add_bytes_slowly(counter, key, length, (uint64_t)delta);
    return length == 16 ? add_16_bytes(counter, key, (uint64_t)delta)
                        : add_any_bytes(counter, key, length, (uint64_t)delta);
}
