#include "adaptors/common/wait.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>

int idti_ms_until(uint64_t deadline) {
    uint64_t now = idti_monotonic_ns();
    uint64_t ms = now < deadline ? (deadline - now - 1) / IDTI_NS_PER_MS + 1 : 0;
    return ms < INT_MAX ? (int)ms : INT_MAX;
}

int idti_wait_for(int fd, int events, uint64_t deadline) {
    struct pollfd wanted = {.fd = fd, .events = (short)events};
    for (int ms; (ms = idti_ms_until(deadline)) > 0;)
        if (poll(&wanted, 1, ms) > 0)
            return wanted.revents;
    return 0;
}

bool idti_back_off(unsigned attempt, uint64_t deadline) {
    uint64_t now = idti_monotonic_ns();
    uint64_t longest = IDTI_NS_PER_MS << (attempt < 7 ? attempt : 7);
    uint64_t pause = longest / 2 + (now * 0x9e3779b97f4a7c15 >> 32) % (longest / 2);
    if (now + 2 * pause >= deadline)
        return false;
    idti_sleep_ns(pause);
    return true;
}

static sigset_t only_sigpipe(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

void idti_sigpipe_block(idti_sigpipe *saved) {
    sigset_t sigpipe = only_sigpipe(), before, pending;
    pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
    saved->was_blocked = sigismember(&before, SIGPIPE);
    saved->was_pending = saved->was_blocked && !sigpending(&pending) && sigismember(&pending, SIGPIPE);
}

void idti_sigpipe_restore(const idti_sigpipe *saved) {
    int cause = errno;
    sigset_t sigpipe = only_sigpipe();
    while (!saved->was_pending && sigtimedwait(&sigpipe, NULL, &(struct timespec){}) < 0 && errno == EINTR)
        continue;
    if (!saved->was_blocked)
        pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL);
    errno = cause;
}
