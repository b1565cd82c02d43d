/* Where a store's data lives: the names of its keys, the text of its members, and its shards. A shard is one
 * hash slot with a ledger of its own. docs/redis.md describes the layout. */
#ifndef IDT_REDIS_LAYOUT_H
#define IDT_REDIS_LAYOUT_H

#include <locale.h>

#include <idtally/custom_store.h>
#include <idtally/redis.h>

#include "adaptors/redis/client.h"
#include "store/store_options.h"

enum {
    IDTI_REDIS_MAX_SHARDS = 256,
    IDTI_REDIS_MEMBER_SIZE = 40, /* holds a number or UUID as text */
    IDTI_REDIS_LAYOUT_SIZE = 96
};

typedef struct idti_redis {
    idti_redis_client client;
    char name[IDTI_STORE_NAME_MAX + 1];
    char form[24]; /* "totals", "ranking" or "ranking<period>" */
    uint32_t key_kind;
    uint32_t part_keys;
    bool ranked;
    idt_redis_ranking_options ranking;
    unsigned wanted_shards; /* 0: any */
    atomic_uint shards;     /* as the server has them; 0 until that is known */
    locale_t c_locale;
} idti_redis;

typedef struct idti_redis_span {
    const char *bytes;
    size_t length;
} idti_redis_span;

/* A key that has been read. Its bytes lie in the reply or in `uuid`; a number has none. */
typedef struct idti_redis_key {
    uint64_t number;
    const void *bytes;
    size_t length;
    uint8_t uuid[16];
} idti_redis_key;

/* The hash or sorted set that holds a total. */
typedef struct idti_redis_board {
    unsigned shard;
    int64_t start_s;       /* of its period */
    idti_redis_span group; /* NULL bytes: none */
} idti_redis_board;

/* Asks the server the first time, and checks that its layout is this store's. A write records the layout. */
int idti_redis_shards(idti_redis *store, idti_redis_use use, unsigned *shards);
void idti_redis_add_layout(idti_redis_command *command, const idti_redis *store, unsigned shards);

/* `role` is ":ledger" or ":rejects". */
void idti_redis_add_shard_key(idti_redis_command *command, const idti_redis *store, unsigned shard,
                              const char *role);
void idti_redis_add_board(idti_redis_command *command, const idti_redis *store,
                          const idti_redis_board *board);

/* Names a batch to a script: the ledger's fields for its source and for itself, its sequence and its time. */
void idti_redis_add_batch(idti_redis_command *command, const uint8_t batch_id[16], const uint8_t source[16],
                          uint64_t sequence);

/* The start of the period that holds the time; 0 without periods. */
int64_t idti_redis_period_at(const idti_redis *store, uint64_t time_ms);
uint64_t idti_redis_now_ms(void);
uint64_t idti_redis_batch_ms(const uint8_t batch_id[16]);

/* A key as Redis has it, and back. */
idti_redis_span idti_redis_member(const idti_redis *store, const idt_store_keys *keys, size_t index,
                                  char buffer[IDTI_REDIS_MEMBER_SIZE]);
int idti_redis_read_member(const idti_redis *store, idti_redis_span member, idti_redis_key *key);

/* A hash's value, or a sorted set's score. Nil is 0. */
int idti_redis_read_total(const idti_redis *store, const redisReply *reply, int64_t *total);

idti_redis_span idti_redis_group(const idti_redis *store, const idt_store_keys *keys, size_t index);
unsigned idti_redis_group_shard(idti_redis_span group, unsigned shards);
unsigned idti_redis_key_shard(const idti_redis *store, const idt_store_keys *keys, size_t index,
                              unsigned shards);

static inline idti_redis_span idti_redis_string(const redisReply *reply) {
    return (idti_redis_span){reply->str, reply->len};
}

#endif
