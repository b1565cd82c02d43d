/* A call's keys sorted by shard, and cut into pieces that each make one command. */
#ifndef IDT_REDIS_PLAN_H
#define IDT_REDIS_PLAN_H

#include "adaptors/redis/layout.h"

typedef struct idti_redis_plan {
    const idti_redis *store;
    const idt_store_keys *keys;
    unsigned shards;
    int64_t start_s; /* of the period */
    size_t *order;   /* the keys' indexes by shard, and within a shard as they were given */
    size_t starts[IDTI_REDIS_MAX_SHARDS + 1];
} idti_redis_plan;

/* The keys at order[begin] up to order[end]. */
typedef struct idti_redis_piece {
    unsigned shard;
    size_t begin, end;
} idti_redis_piece;

/* Free `order` afterwards, after a failure too. */
int idti_redis_plan_make(idti_redis_plan *plan, idti_redis *store, idti_redis_use use,
                         const idt_store_keys *keys, uint64_t time_ms);

/* The piece of at most `limit` keys that starts at `begin`. */
idti_redis_piece idti_redis_piece_at(const idti_redis_plan *plan, unsigned shard, size_t begin, size_t limit);

/* Starts a script on a piece. Its KEYS are the shard's keys in `roles`, which ends with NULL, and then a
 * board for each run of keys in one group. Its ARGV start with the length of each run. */
void idti_redis_start_script(idti_redis_command *command, const char *script, const char *const *roles,
                             const idti_redis_plan *plan, idti_redis_piece piece);

#endif
