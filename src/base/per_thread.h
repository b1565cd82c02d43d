/* What the fast path of an ID keeps for each thread. It is one variable, because in a shared library each
 * thread-local variable costs a call. */
#ifndef IDT_BASE_PER_THREAD_H
#define IDT_BASE_PER_THREAD_H

#include <stdint.h>

typedef struct idti_clock_cache {
    uint64_t ms;
    uint64_t read_at;  /* the cycle counter just before the clock was read */
    uint64_t good_for; /* cycles; 0 where the counter is not trusted */
} idti_clock_cache;

typedef struct idti_per_thread {
    idti_clock_cache clock;
    struct idti_random_pool *pool;
} idti_per_thread;

[[gnu::visibility("hidden")]] extern thread_local idti_per_thread idti_this_thread;

#endif
