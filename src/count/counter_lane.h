/* Borrowing a lane, and adding to one. */
#ifndef IDT_COUNT_COUNTER_LANE_H
#define IDT_COUNT_COUNTER_LANE_H

#include "base/processor.h"
#include "count/counter_table.h"

/* Only a guess at a free lane. Pairs with the store in idti_lane_borrow, so that lane exists. */
IDTI_INLINE uint32_t idti_home_lane(const idt_counter *counter, unsigned processor) {
    return idti_acquire(&counter->state->homes[processor % IDTI_HOMES]);
}

/* Pairs with idti_lane_return, and comes before the load of the chains word in the one order of all
 * sequentially consistent accesses: either take sees the lane held, or the writer sees the seal. */
IDTI_INLINE bool idti_lane_try(idt_counter *counter, uint32_t lane) {
    uint64_t nobody = 0;
    return atomic_compare_exchange_strong(&counter->lanes[lane].holder, &nobody, counter->presence.slot);
}

IDTI_INLINE void idti_lane_return(idt_counter *counter, uint32_t lane) {
    idti_release(&counter->lanes[lane].holder, 0);
}

/* Of the low half of a chains word: is there an open chain, whose slots an add may write? */
IDTI_INLINE bool idti_is_direct(uint32_t chain) {
    return (int32_t)chain > 0;
}

[[gnu::cold]] static inline int idti_refuse_adds(idt_counter *counter, size_t adds, int status) {
    atomic_fetch_add_explicit(&counter->state->refused_adds, adds, memory_order_relaxed); /* a statistic */
    return status;
}

/* False if it takes more than the chain's first table. */
IDTI_INLINE bool idti_add_in_place(idt_counter *counter, uint32_t chain, const idti_key *key,
                                   uint64_t delta) {
    if (idti_unlikely(!idti_is_direct(chain)))
        return false;
    idti_table table = idti_table_at(counter, chain);
    idti_slot *vacant = NULL;
    idti_word *count = idti_table_find(counter, &table, key, &vacant);
    if (idti_likely(count)) {
        idti_word_add(count, delta);
        return true;
    }
    return !key->bytes && !(chain & IDTI_CHAINED) && idti_table_insert(&table, vacant, key, delta);
}

/* The open chain, with its flag. */
IDTI_INLINE uint32_t idti_lane_chain(const idt_counter *counter, uint32_t lane) {
    return (uint32_t)atomic_load(&counter->chains[lane]);
}

/* Borrows some lane, a new one if need be, without waiting. */
int idti_lane_borrow(idt_counter *counter, uint32_t *lane);

/* Adds to a borrowed lane, whatever that takes. Load its chains word again afterwards. */
int idti_lane_add(idt_counter *counter, uint32_t lane, const idti_key *key, uint64_t delta);

#endif
