#include "base/rwlock.h"

#include "base/deadline.h"

enum {
    SPINS = 5000, /* a few microseconds: past that, the holder is busy with much or has lost its processor */
    NAP_NS = 20000
};

void idti_rwlock_wait(idti_rwlock *lock, bool write) {
    pthread_mutex_lock(&lock->line);
    atomic_store_explicit(&lock->wanted, true, memory_order_relaxed);
    int cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling); /* a nap could end us at the line's head */
    for (unsigned tries = 0; !idti_rwlock_try(lock, write); tries++)
        if (tries >= SPINS)
            idti_sleep_ns(NAP_NS);
    pthread_setcancelstate(cancelling, NULL);
    atomic_store_explicit(&lock->wanted, false, memory_order_relaxed);
    pthread_mutex_unlock(&lock->line);
}
