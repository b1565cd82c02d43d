/* Short names for the two orderings that most shared words need. */
#ifndef IDT_BASE_ATOMIC_H
#define IDT_BASE_ATOMIC_H

#include <stdatomic.h>

#define idti_acquire(word) atomic_load_explicit(word, memory_order_acquire)
#define idti_release(word, value) atomic_store_explicit(word, value, memory_order_release)

#endif
