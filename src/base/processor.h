/* The processor that this thread runs on. It may have moved by the time the answer is used. */
#ifndef IDT_BASE_PROCESSOR_H
#define IDT_BASE_PROCESSOR_H

#include <sched.h>

#if defined(__GLIBC__) && __has_include(<sys/rseq.h>)
#include <sys/rseq.h>

/* One load, or negative if the thread has no such area. sched_getcpu reads the same word, but the call costs
 * as much as a whole add. */
static inline int idti_processor_quickly(void) {
    return (int)((const volatile struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset))->cpu_id;
}
#else
static inline int idti_processor_quickly(void) {
    return sched_getcpu();
}
#endif

static inline unsigned idti_processor(void) {
    int processor = idti_processor_quickly();
    return (unsigned)(processor >= 0 ? processor : sched_getcpu());
}

#endif
