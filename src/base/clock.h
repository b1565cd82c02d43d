/* The wall clock of IDs, in Unix milliseconds. Tests can replace it.
 *
 * Reading the kernel's clock costs more than the rest of an ID. So each thread keeps the millisecond that it
 * last read, and the number of cycles for which that millisecond is certain to last.
 */
#ifndef IDT_BASE_CLOCK_H
#define IDT_BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

#include <idtally/source.h>

#include "base/per_thread.h"
#include "base/status.h"

/* The clock itself, never cached. */
uint64_t idti_clock_ns(void);

/* Reads the clock and renews this thread's cache. */
uint64_t idti_clock_refresh(void);

static inline bool idti_clock_is_fresh(const idti_clock_cache *cache) {
#ifdef __x86_64__
    /* Unsigned, so that a counter that went back looks like one that is far ahead. */
    return idti_likely(cache->good_for) && __builtin_ia32_rdtsc() - cache->read_at < cache->good_for;
#else
    (void)cache;
    return false;
#endif
}

static inline uint64_t idti_clock_ms(void) {
    const idti_clock_cache *cache = &idti_this_thread.clock;
    return idti_likely(idti_clock_is_fresh(cache)) ? cache->ms : idti_clock_refresh();
}

/* Signals do not shorten it. Waits for the clock add these up, since any clock may be a test's. */
void idti_sleep_fully(uint64_t ns);

/* As idt_set_clock. A `cached` replacement is treated like the real clock, so it must run at about its pace.
 */
void idti_clock_replace(idt_clock_function *now_ns, void *context, bool cached);

#endif
