/* The wall clock of IDs, in Unix milliseconds. Tests can replace it.
 *
 * Reading the kernel's clock costs more than the rest of an ID. So each thread keeps the millisecond that it
 * last read, and the number of cycles for which that millisecond is certain to last.
 */
#ifndef IDT_BASE_CLOCK_H
#define IDT_BASE_CLOCK_H

#include <stdatomic.h>
#include <stdint.h>

#include <idtally/source.h>

#include "base/per_thread.h"
#include "base/status.h"

/* The clock itself, never cached. */
uint64_t idti_clock_ns(void);

/* Reads the clock and renews this thread's cache. */
uint64_t idti_clock_refresh(void);

static inline bool idti_cycles_within(uint64_t from, uint64_t cycles) {
#ifdef __x86_64__
    /* Unsigned, so that a counter that went back looks like one that is far ahead. */
    return idti_likely(cycles) && __builtin_ia32_rdtsc() - from < cycles;
#else
    (void)from, (void)cycles;
    return false;
#endif
}

static inline bool idti_clock_is_fresh(const idti_clock_cache *cache) {
    return idti_cycles_within(cache->read_at, cache->good_for);
}

static inline uint64_t idti_clock_ms(void) {
    const idti_clock_cache *cache = &idti_this_thread.clock;
    return idti_likely(idti_clock_is_fresh(cache)) ? cache->ms : idti_clock_refresh();
}

/* The cycles for which some thread's cached millisecond lasts, lent to the others, which saves them the call
 * that finds their own cache. Only `until` is vouched for, so the two words may be of different lenders. */
typedef struct idti_clock_loan {
    _Atomic uint64_t from, until;
} idti_clock_loan;

static inline void idti_clock_lend(idti_clock_loan *loan) {
    const idti_clock_cache *cache = &idti_this_thread.clock;
    if (!cache->good_for)
        return;
    atomic_store_explicit(&loan->from, cache->read_at, memory_order_relaxed);
    atomic_store_explicit(&loan->until, cache->read_at + cache->good_for, memory_order_release);
}

/* Pairs with the release above: the caller sees what the lender did with its millisecond. */
static inline bool idti_clock_loan_lasts(idti_clock_loan *loan) {
    uint64_t until = atomic_load_explicit(&loan->until, memory_order_acquire);
    uint64_t from = atomic_load_explicit(&loan->from, memory_order_relaxed);
    return idti_likely(from < until) && idti_cycles_within(from, until - from);
}

/* Signals do not shorten it. Waits for the clock add these up, since any clock may be a test's. */
void idti_sleep_fully(uint64_t ns);

/* As idt_set_clock. A `cached` replacement is treated like the real clock, so it must run at about its pace.
 */
void idti_clock_replace(idt_clock_function *now_ns, void *context, bool cached);

#endif
