/* Turns at a few connections. A slot belongs to one thread between take and give; what it points to is the
 * adaptor's affair, and starts as NULL. */
#ifndef IDT_ADAPTORS_POOL_H
#define IDT_ADAPTORS_POOL_H

#include <pthread.h>
#include <stdint.h>

enum {
    IDTI_POOL_MAX = 8
};

typedef struct idti_pool {
    pthread_mutex_t lock;
    pthread_cond_t freed;
    unsigned size;
    bool taken[IDTI_POOL_MAX];
    void *slots[IDTI_POOL_MAX];
} idti_pool;

void idti_pool_init(idti_pool *pool, unsigned size);

/* Gives the first free slot, so that later ones connect only under load. */
int idti_pool_take(idti_pool *pool, uint64_t deadline, void ***slot);
void idti_pool_give(idti_pool *pool, void **slot);

#endif
