/* The processor that this thread runs on. It may have moved by the time the answer is used.
 *
 * glibc keeps the number at one place in every thread's own memory. sched_getcpu reads the same word, but the
 * call costs as much as a whole add.
 */
#ifndef IDT_BASE_PROCESSOR_H
#define IDT_BASE_PROCESSOR_H

#include <sched.h>
#include <stddef.h>

#if defined(__GLIBC__) && __has_include(<sys/rseq.h>)
#include <sys/rseq.h>

static inline ptrdiff_t idti_processor_place(void) {
    return __rseq_offset + (ptrdiff_t)offsetof(struct rseq, cpu_id);
}

/* Negative if the kernel does not keep the word up. */
static inline int idti_processor_at(ptrdiff_t place) {
#ifdef __x86_64__
    int processor;
    __asm__ volatile("movl %%fs:(%1), %0" : "=r"(processor) : "r"(place));
    return processor;
#else
    return *(const volatile int *)((char *)__builtin_thread_pointer() + place);
#endif
}
#else
static inline ptrdiff_t idti_processor_place(void) {
    return 0;
}

static inline int idti_processor_at(ptrdiff_t place) {
    (void)place;
    return sched_getcpu();
}
#endif

static inline unsigned idti_processor(ptrdiff_t place) {
    int processor = idti_processor_at(place);
    return (unsigned)(__builtin_expect(processor >= 0, 1) ? processor : sched_getcpu());
}

#endif
