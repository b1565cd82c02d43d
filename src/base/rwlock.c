#include "base/rwlock.h"

#include <pthread.h>

#include "base/deadline.h"

enum {
    STAND_BACK_NS = 2000,
    SPIN_NS = 10000, /* past this, the holder is busy with much or has lost its processor */
    NAP_NS = 20000,
    LONGEST_NAP_NS = 1000000
};

void idti_rwlock_wait(idti_rwlock *lock, bool write) {
    int cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling); /* a nap could end us with the claim */
    uint64_t began = idti_monotonic_ns();
    while (idti_monotonic_ns() - began < STAND_BACK_NS)
        continue;
    for (uint64_t nap = NAP_NS; atomic_exchange_explicit(&lock->wanted, true, memory_order_relaxed);) {
        idti_sleep_ns(nap);
        nap = nap < LONGEST_NAP_NS / 2 ? 2 * nap : LONGEST_NAP_NS;
    }
    for (began = idti_monotonic_ns(); !idti_rwlock_try(lock, write);) {
        uint64_t waited = idti_monotonic_ns() - began;
        if (waited > SPIN_NS)
            idti_sleep_ns(waited / 8 < LONGEST_NAP_NS ? waited / 8 : LONGEST_NAP_NS);
    }
    atomic_store_explicit(&lock->wanted, false, memory_order_relaxed);
    pthread_setcancelstate(cancelling, NULL);
}
