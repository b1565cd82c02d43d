/* A readers-writer lock for short work, which starves neither side. pthread's lets readers starve a writer
 * (and has no remedy on musl), and costs as much as the work that it would guard.
 *
 * Whoever cannot enter at once stands back for a moment, so that the holder gets a run of work out of its
 * warm cache, and then claims `wanted`. That keeps all newcomers out, so the claimant is next. Leaving never
 * makes a system call. Entering acquires what leaving released. All zero is unlocked.
 */
#ifndef IDT_BASE_RWLOCK_H
#define IDT_BASE_RWLOCK_H

#include <stdatomic.h>

#include "base/status.h"

typedef struct idti_rwlock {
    atomic_int holders; /* the readers, or -1 for a writer */
    atomic_bool wanted; /* relaxed: it decides only who goes first */
} idti_rwlock;

enum {
    IDTI_READ = false,
    IDTI_WRITE = true
};

void idti_rwlock_wait(idti_rwlock *lock, bool write);

static inline bool idti_rwlock_try(idti_rwlock *lock, bool write) {
    int holders = atomic_load_explicit(&lock->holders, memory_order_relaxed);
    while (write ? holders == 0 : holders >= 0)
        if (atomic_compare_exchange_weak_explicit(&lock->holders, &holders, write ? -1 : holders + 1,
                                                  memory_order_acquire, memory_order_relaxed))
            return true;
    return false;
}

static inline void idti_rwlock_enter(idti_rwlock *lock, bool write) {
    if (idti_unlikely(atomic_load_explicit(&lock->wanted, memory_order_relaxed) ||
                      !idti_rwlock_try(lock, write)))
        idti_rwlock_wait(lock, write);
}

static inline void idti_rwlock_leave(idti_rwlock *lock, bool write) {
    if (write)
        atomic_store_explicit(&lock->holders, 0, memory_order_release);
    else
        atomic_fetch_sub_explicit(&lock->holders, 1, memory_order_release);
}

#endif
