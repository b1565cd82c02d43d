/* Time for waits and deadlines. IDs take theirs from base/clock.h. */
#ifndef IDT_BASE_DEADLINE_H
#define IDT_BASE_DEADLINE_H

#include <stdint.h>
#include <time.h>

#define IDTI_NS_PER_MS UINT64_C(1000000)
#define IDTI_NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t idti_read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * IDTI_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t idti_monotonic_ns(void) {
    return idti_read_ns(CLOCK_MONOTONIC);
}

static inline uint64_t idti_deadline_in(uint64_t ms) {
    return idti_monotonic_ns() + ms * IDTI_NS_PER_MS;
}

static inline struct timespec idti_timespec(uint64_t ns) {
    return (struct timespec){(time_t)(ns / IDTI_NS_PER_SECOND), (long)(ns % IDTI_NS_PER_SECOND)};
}

/* A signal may end it early. */
static inline void idti_sleep_ns(uint64_t ns) {
    struct timespec span = idti_timespec(ns);
    nanosleep(&span, NULL);
}

#endif
