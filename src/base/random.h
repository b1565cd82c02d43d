/* Cryptographic random bytes: OpenSSL's, made in bulk and handed out from a pool per thread.
 *
 * No byte is handed out twice. A pool is valid only in the generation that filled it, and the generation
 * moves on at a fork, a reseed and a change of source.
 */
#ifndef IDT_BASE_RANDOM_H
#define IDT_BASE_RANDOM_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "base/per_thread.h"
#include "base/status.h"

/* IDT_ERR_RANDOM if OpenSSL gives none. */
int idti_random_bytes(void *bytes, size_t length);

enum {
    IDTI_POOL_BYTES = 8192 - 64
};

/* A mapping of its own, which the kernel zeroes in a forked child. */
typedef struct idti_random_pool {
    uint64_t generation;
    size_t left; /* the last `left` bytes are unused */
    alignas(64) uint8_t bytes[IDTI_POOL_BYTES];
} idti_random_pool;

/* Never 0. Relaxed: a caller that must see a change is ordered after it by its own means. */
[[gnu::visibility("hidden")]] extern _Atomic uint64_t idti_random_generation;

/* This thread's pool if it holds `length` valid bytes, otherwise NULL. */
static inline idti_random_pool *idti_random_ready(size_t length) {
    idti_random_pool *pool = idti_this_thread.pool;
    uint64_t generation = atomic_load_explicit(&idti_random_generation, memory_order_relaxed);
    return idti_likely(pool && pool->left >= length && pool->generation == generation) ? pool : NULL;
}

/* The same, but refills the pool if it must. `length` is at most IDTI_POOL_BYTES. */
int idti_random_prepare(size_t length, idti_random_pool **pool);

static inline const uint8_t *idti_random_take(idti_random_pool *pool, size_t length) {
    const uint8_t *bytes = pool->bytes + IDTI_POOL_BYTES - pool->left;
    pool->left -= length;
    return bytes;
}

#endif
