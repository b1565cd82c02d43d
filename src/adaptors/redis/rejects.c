/* Each shard keeps its rejects in a sorted set, scored by a stamp that rises with its server's clock in
 * microseconds. A reject's position is its stamp followed by its shard. */
#include <stdlib.h>

#include <idtally/uuid.h>

#include "adaptors/redis/functions.h"
#include "adaptors/redis/layout.h"

enum {
    FIELDS = 5,       /* stamp, reason, delta, batch ID, member */
    MAX_LISTED = 1000 /* or removed, in one round trip */
};

static int read_reject(const idti_redis *store, unsigned shard, const redisReply *entry,
                       idt_store_reject *reject) {
    idti_redis_span fields[FIELDS] = {idti_redis_string(entry)};
    for (size_t i = 1; i < FIELDS; i++) {
        const char *space = memchr(fields[i - 1].bytes, ' ', fields[i - 1].length);
        if (!space)
            return idti_redis_unexpected();
        size_t length = (size_t)(space - fields[i - 1].bytes);
        fields[i] = (idti_redis_span){space + 1, fields[i - 1].length - length - 1};
        fields[i - 1].length = length;
    }
    uint64_t stamp, reason;
    idti_redis_key key;
    *reject = (idt_store_reject){};
    if (!idti_redis_parse_unsigned(fields[0].bytes, fields[0].length, &stamp) ||
        !idti_redis_parse_unsigned(fields[1].bytes, fields[1].length, &reason) ||
        !idti_redis_parse_signed(fields[2].bytes, fields[2].length, &reject->delta) ||
        idt_uuid_parse(fields[3].bytes, fields[3].length, reject->batch_id) ||
        idti_redis_read_member(store, fields[4], &key))
        return idti_redis_unexpected();
    reject->position = stamp * IDTI_REDIS_MAX_SHARDS + shard;
    reject->time_ms = stamp / 1000;
    reject->reason = (uint32_t)reason;
    reject->number = key.number;
    reject->key_length = (uint32_t)key.length;
    memcpy(reject->key, key.bytes, key.length);
    return IDT_OK;
}

static int merge(const idti_redis *store, const idti_redis_command *lists, unsigned shards,
                 idt_store_reject *rejects, size_t capacity, size_t *count) {
    size_t taken[IDTI_REDIS_MAX_SHARDS] = {};
    int status = IDT_OK;
    while (!status && *count < capacity) {
        unsigned first = shards;
        uint64_t earliest = UINT64_MAX;
        for (unsigned shard = 0; shard < shards; shard++) {
            const redisReply *list = lists[shard].reply;
            uint64_t stamp = taken[shard] < list->elements
                                 ? strtoull(list->element[taken[shard]]->str, NULL, 10)
                                 : UINT64_MAX;
            if (stamp < earliest) {
                earliest = stamp;
                first = shard;
            }
        }
        if (first == shards)
            break;
        status = read_reject(store, first, lists[first].reply->element[taken[first]++], &rejects[*count]);
        *count += !status;
    }
    return status;
}

int idti_redis_rejects(void *context, uint64_t after, idt_store_reject *rejects, size_t capacity,
                       size_t *count) {
    idti_redis *store = context;
    unsigned shards;
    int status = idti_redis_shards(store, IDTI_REDIS_READ, &shards);
    if (status)
        return status;
    idti_redis_command *lists = calloc(shards, sizeof *lists);
    if (!lists)
        return idti_fail_memory();
    capacity = capacity < MAX_LISTED ? capacity : MAX_LISTED;
    for (unsigned shard = 0; shard < shards; shard++) {
        int64_t stamp = (int64_t)(after / IDTI_REDIS_MAX_SHARDS) + (shard <= after % IDTI_REDIS_MAX_SHARDS);
        idti_redis_add(&lists[shard], "ZRANGEBYSCORE");
        idti_redis_add_shard_key(&lists[shard], store, shard, ":rejects");
        idti_redis_add_signed(&lists[shard], stamp ? stamp : 1); /* 0 is the placeholder's */
        idti_redis_add(&lists[shard], "+inf");
        idti_redis_add(&lists[shard], "LIMIT");
        idti_redis_add(&lists[shard], "0");
        idti_redis_add_signed(&lists[shard], (int64_t)capacity);
    }
    status = idti_redis_run(&store->client, IDTI_REDIS_READ, lists, shards);
    for (unsigned shard = 0; !status && shard < shards; shard++)
        status = idti_redis_expect_strings(lists[shard].reply, 1);
    if (!status)
        status = merge(store, lists, shards, rejects, capacity, count);
    idti_redis_commands_free(lists, shards);
    free(lists);
    return idti_redis_done(status);
}

int idti_redis_remove_rejects(void *context, const idt_store_reject *rejects, size_t count) {
    idti_redis *store = context;
    idti_redis_command *commands = calloc(count < MAX_LISTED ? count : MAX_LISTED, sizeof *commands);
    if (!commands)
        return idti_fail_memory();
    unsigned shards;
    int status = idti_redis_shards(store, IDTI_REDIS_READ, &shards);
    while (!status && count) {
        size_t used = 0;
        for (; count && used < MAX_LISTED; count--, rejects++, used++) {
            idti_redis_add(&commands[used], "ZREMRANGEBYSCORE");
            idti_redis_add_shard_key(&commands[used], store, rejects->position % IDTI_REDIS_MAX_SHARDS,
                                     ":rejects");
            for (int bound = 0; bound < 2; bound++)
                idti_redis_add_signed(&commands[used], (int64_t)(rejects->position / IDTI_REDIS_MAX_SHARDS));
        }
        status = idti_redis_run(&store->client, IDTI_REDIS_WRITE, commands, used);
        idti_redis_commands_free(commands, used);
    }
    free(commands);
    return idti_redis_done(status);
}
