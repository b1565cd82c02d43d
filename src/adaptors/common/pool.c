#include "adaptors/common/pool.h"

#include "base/deadline.h"
#include "base/status.h"

void idti_pool_init(idti_pool *pool, unsigned size) {
    *pool = (idti_pool){.lock = PTHREAD_MUTEX_INITIALIZER, .size = size};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pool->freed, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

static void **take_free(idti_pool *pool) {
    for (unsigned i = 0; i < pool->size; i++)
        if (!pool->taken[i]) {
            pool->taken[i] = true;
            return &pool->slots[i];
        }
    return NULL;
}

int idti_pool_take(idti_pool *pool, uint64_t deadline, void ***slot) {
    struct timespec until = idti_timespec(deadline);
    pthread_mutex_lock(&pool->lock);
    for (bool late = false; !(*slot = take_free(pool)) && !late;)
        late = pthread_cond_timedwait(&pool->freed, &pool->lock, &until) == ETIMEDOUT;
    pthread_mutex_unlock(&pool->lock);
    return *slot ? IDT_OK : idti_fail(IDT_ERR_TIMEOUT, "timed out behind other calls to the store");
}

void idti_pool_give(idti_pool *pool, void **slot) {
    pthread_mutex_lock(&pool->lock);
    pool->taken[slot - pool->slots] = false;
    pthread_cond_signal(&pool->freed);
    pthread_mutex_unlock(&pool->lock);
}
