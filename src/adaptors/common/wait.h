/* Waiting on a server. Deadlines are idti_monotonic_ns() times. */
#ifndef IDT_ADAPTORS_WAIT_H
#define IDT_ADAPTORS_WAIT_H

#include <signal.h>

#include "base/deadline.h"

/* Rounded up; 0 once the deadline has passed. */
int idti_ms_until(uint64_t deadline);

/* The poll events that came, or 0 once the deadline has passed. Signals do not end the wait. */
int idti_wait_for(int fd, int events, uint64_t deadline);

/* Sleeps before another try, longer as `attempt` rises from 0 and with jitter. False, at once, if too little
 * time is left for one. */
bool idti_back_off(unsigned attempt, uint64_t deadline);

/* Between these two, a write to a closed connection by this thread fails without a signal. A SIGPIPE that
 * was already pending stays so. */
typedef struct idti_sigpipe {
    bool was_blocked, was_pending;
} idti_sigpipe;
void idti_sigpipe_block(idti_sigpipe *saved);
void idti_sigpipe_restore(const idti_sigpipe *saved);

#endif
