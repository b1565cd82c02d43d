#include "adaptors/redis/plan.h"

#include <stdlib.h>

int idti_redis_plan_make(idti_redis_plan *plan, idti_redis *store, idti_redis_use use,
                         const idt_store_keys *keys, uint64_t time_ms) {
    *plan = (idti_redis_plan){.store = store, .keys = keys, .start_s = idti_redis_period_at(store, time_ms)};
    int status = idti_redis_shards(store, use, &plan->shards);
    if (status)
        return status;
    plan->order = calloc(keys->count + 1, sizeof *plan->order + 1);
    if (!plan->order)
        return idti_fail_memory();
    uint8_t *shard_of = (uint8_t *)(plan->order + keys->count);
    for (size_t i = 0; i < keys->count; i++) {
        if (plan->shards > 1)
            shard_of[i] = (uint8_t)idti_redis_key_shard(store, keys, i, plan->shards);
        plan->starts[shard_of[i]]++;
    }
    for (unsigned shard = 1; shard <= plan->shards; shard++)
        plan->starts[shard] += plan->starts[shard - 1];
    for (size_t i = keys->count; i--;)
        plan->order[--plan->starts[shard_of[i]]] = i;
    return IDT_OK;
}

idti_redis_piece idti_redis_piece_at(const idti_redis_plan *plan, unsigned shard, size_t begin,
                                     size_t limit) {
    size_t left = plan->starts[shard + 1] - begin;
    return (idti_redis_piece){shard, begin, begin + (left < limit ? left : limit)};
}

static idti_redis_span group_at(const idti_redis_plan *plan, size_t place) {
    return idti_redis_group(plan->store, plan->keys, plan->order[place]);
}

static bool same_group(idti_redis_span a, idti_redis_span b) {
    if (!a.bytes || !b.bytes)
        return a.bytes == b.bytes;
    return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

static size_t run_end(const idti_redis_plan *plan, size_t place, size_t end) {
    if (!plan->store->ranking.group_separator)
        return end;
    idti_redis_span group = group_at(plan, place);
    while (++place < end && same_group(group, group_at(plan, place)))
        continue;
    return place;
}

void idti_redis_start_script(idti_redis_command *command, const char *script, const char *const *roles,
                             const idti_redis_plan *plan, idti_redis_piece piece) {
    size_t keys = 0;
    while (roles[keys])
        keys++;
    for (size_t place = piece.begin; place < piece.end; place = run_end(plan, place, piece.end))
        keys++;
    idti_redis_add_script(command, script, keys);
    for (; *roles; roles++)
        idti_redis_add_shard_key(command, plan->store, piece.shard, *roles);
    for (size_t place = piece.begin; place < piece.end; place = run_end(plan, place, piece.end))
        idti_redis_add_board(command, plan->store,
                             &(idti_redis_board){piece.shard, plan->start_s, group_at(plan, place)});
    for (size_t place = piece.begin, end; place < piece.end; place = end) {
        end = run_end(plan, place, piece.end);
        idti_redis_add_signed(command, (int64_t)(end - place));
    }
}
