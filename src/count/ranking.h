/* The inside of a ranking, for the code that feeds it from a store. */
#ifndef IDT_COUNT_RANKING_H
#define IDT_COUNT_RANKING_H

#include <pthread.h>

#include <idtally/ranking.h>

#include "base/fork.h"
#include "base/rwlock.h"
#include "count/tree.h"

/* What keeps a ranking in step with a store. */
typedef struct idti_ranking_feed {
    void (*end)(struct idti_ranking_feed *feed);
} idti_ranking_feed;

struct idt_ranking {
    idti_rwlock lock; /* guards the tree and the sources, and tells a forked child whether they are whole */
    _Atomic uint64_t forks;
    uint32_t key_kind;
    idti_tree tree;
    struct idti_ranking_source *sources; /* of the batches applied by hand */

    pthread_mutex_t feeding; /* one load or batch at a time; taken before `lock` */
    idti_ranking_feed *feed;
    idt_ranking_select *select;
    void *argument;
};

int idti_ranking_adopt(idt_ranking *ranking);

/* Fails for NULL, and for a copy that a fork tore. The load pairs with the store in idti_ranking_adopt. */
static inline int idti_ranking_check(idt_ranking *ranking) {
    if (idti_unlikely(!ranking))
        return idti_fail_null("ranking");
    return idti_likely(atomic_load_explicit(&ranking->forks, memory_order_acquire) == idti_forks)
               ? IDT_OK
               : idti_ranking_adopt(ranking);
}

static inline bool idti_ranking_selects(const idt_ranking *ranking, idti_member_key key) {
    return !ranking->select || ranking->select(ranking->argument, key.number, key.bytes, key.length);
}

#endif
