/* What most shared words need: short names for two orderings, and an atomic maximum. */
#ifndef IDT_BASE_ATOMIC_H
#define IDT_BASE_ATOMIC_H

#include <stdatomic.h>
#include <stdint.h>

#define idti_acquire(word) atomic_load_explicit(word, memory_order_acquire)
#define idti_release(word, value) atomic_store_explicit(word, value, memory_order_release)

static inline void idti_raise(_Atomic uint64_t *word, uint64_t least) {
    uint64_t seen = atomic_load(word);
    while (seen < least && !atomic_compare_exchange_weak(word, &seen, least))
        continue;
}

#endif
