#include "adaptors/redis/layout.h"

#include <inttypes.h>
#include <stdlib.h>

#include <idtally/uuid.h>

#include "base/bytes.h"
#include "base/deadline.h"

enum {
    LAYOUT_VERSION = 1,
    CLUSTER_SHARDS = 16,
    UUID_LENGTH = 36,
    KEY_PREFIX_SIZE = 160
};

static void describe_layout(const idti_redis *store, unsigned shards, char text[IDTI_REDIS_LAYOUT_SIZE]) {
    static const char *const kinds[] = {"number", "uuid", "text"};
    snprintf(text, IDTI_REDIS_LAYOUT_SIZE, "%d shards=%u keys=%s utc_offset_s=%" PRId32 " group_separator=%u",
             LAYOUT_VERSION, shards, kinds[store->key_kind], store->ranking.utc_offset_s,
             store->ranking.group_separator);
}

void idti_redis_add_layout(idti_redis_command *command, const idti_redis *store, unsigned shards) {
    char text[IDTI_REDIS_LAYOUT_SIZE];
    describe_layout(store, shards, text);
    idti_redis_add(command, text);
}

/* One sorted set cannot be split, so only groups spread a ranking. */
static unsigned new_shards(idti_redis *store) {
    if (store->wanted_shards)
        return store->wanted_shards;
    return store->client.owners && (!store->ranked || store->ranking.group_separator) ? CLUSTER_SHARDS : 1;
}

static int accept_layout(idti_redis *store, const char *stored, unsigned *accepted) {
    char *rest, ours[IDTI_REDIS_LAYOUT_SIZE];
    unsigned long version = strtoul(stored, &rest, 10);
    if (version > LAYOUT_VERSION)
        return idti_fail(IDT_ERR_STORE,
                         "\"%s\" has layout version %lu in Redis, which is newer than idtally %s reads",
                         store->name, version, IDT_VERSION);
    rest = strchr(rest, '=');
    unsigned long shards = rest && !store->wanted_shards ? strtoul(rest + 1, NULL, 10) : store->wanted_shards;
    if (shards < 1 || shards > IDTI_REDIS_MAX_SHARDS)
        shards = 1;
    describe_layout(store, (unsigned)shards, ours);
    if (strcmp(stored, ours) != 0)
        return idti_fail(IDT_ERR_STORE,
                         "\"%s\" has the layout \"%.100s\" in Redis, but this store has \"%s\"", store->name,
                         stored, ours);
    store->shards = *accepted = (unsigned)shards;
    return IDT_OK;
}

/* Gives 0 shards if the name has never been written and `proposal` is 0. */
static int fetch_layout(idti_redis *store, idti_redis_use use, unsigned proposal, unsigned *shards) {
    idti_redis_command command = {};
    if (proposal)
        idti_redis_add_script(&command,
                              "redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2]) "
                              "return redis.call('HGET', KEYS[1], ARGV[1])",
                              1);
    else
        idti_redis_add(&command, "HGET");
    idti_redis_add_shard_key(&command, store, 0, ":ledger");
    idti_redis_add(&command, "layout");
    if (proposal)
        idti_redis_add_layout(&command, store, proposal);
    int status = idti_redis_run(&store->client, use, &command, 1);
    if (!status && command.reply->type == REDIS_REPLY_STRING)
        status = accept_layout(store, command.reply->str, shards);
    idti_redis_commands_free(&command, 1);
    return status;
}

int idti_redis_shards(idti_redis *store, idti_redis_use use, unsigned *shards) {
    *shards = store->shards;
    /* Reading first also finds out whether the server is a cluster. */
    int status = *shards ? IDT_OK : fetch_layout(store, use, 0, shards);
    if (!status && !*shards) {
        *shards = new_shards(store);
        if (use == IDTI_REDIS_WRITE)
            status = fetch_layout(store, use, *shards, shards);
    }
    return status;
}

static size_t write_prefix(const idti_redis *store, unsigned shard, const char *suffix, char *key) {
    return (size_t)snprintf(key, KEY_PREFIX_SIZE, "idtally:{%s/%u}:%s%s", store->name, shard, store->form,
                            suffix);
}

void idti_redis_add_shard_key(idti_redis_command *command, const idti_redis *store, unsigned shard,
                              const char *role) {
    char key[KEY_PREFIX_SIZE];
    idti_redis_add_key(command, key, write_prefix(store, shard, role, key));
}

void idti_redis_add_board(idti_redis_command *command, const idti_redis *store,
                          const idti_redis_board *board) {
    char period[IDTI_REDIS_DIGITS + 2] = "", key[KEY_PREFIX_SIZE + 1 + IDT_KEY_MAX];
    if (store->ranking.period_s)
        snprintf(period, sizeof period, "@%" PRId64, board->start_s);
    size_t length = write_prefix(store, board->shard, period, key);
    if (board->group.bytes) {
        key[length++] = '/';
        memcpy(key + length, board->group.bytes, board->group.length);
        length += board->group.length;
    }
    idti_redis_add_key(command, key, length);
}

void idti_redis_add_batch(idti_redis_command *command, const uint8_t batch_id[16], const uint8_t source[16],
                          uint64_t sequence) {
    char field[2 * (UUID_LENGTH + 1)];
    idt_uuid_format(source, field);
    idti_redis_add(command, field);
    field[UUID_LENGTH] = '/';
    idt_uuid_format(batch_id, field + UUID_LENGTH + 1);
    idti_redis_add(command, field);
    idti_redis_add_padded(command, sequence);
    idti_redis_add_signed(command, (int64_t)idti_redis_batch_ms(batch_id));
}

int64_t idti_redis_period_at(const idti_redis *store, uint64_t time_ms) {
    int64_t period = store->ranking.period_s, time = (int64_t)(time_ms / 1000);
    return period ? time - ((time + store->ranking.utc_offset_s) % period + period) % period : 0;
}

uint64_t idti_redis_now_ms(void) {
    return idti_read_ns(CLOCK_REALTIME) / IDTI_NS_PER_MS;
}

uint64_t idti_redis_batch_ms(const uint8_t batch_id[16]) {
    return idti_load_big64(batch_id) >> 16;
}

/* A sorted set breaks ties by its members' bytes, so there numbers get leading zeros. */
idti_redis_span idti_redis_member(const idti_redis *store, const idt_store_keys *keys, size_t index,
                                  char buffer[IDTI_REDIS_MEMBER_SIZE]) {
    if (store->key_kind == IDT_KEY_TEXT)
        return (idti_redis_span){keys->lengths[index] ? keys->bytes[index] : "", keys->lengths[index]};
    if (store->key_kind == IDT_KEY_UUID) {
        idt_uuid_format(keys->bytes[index], buffer);
        return (idti_redis_span){buffer, UUID_LENGTH};
    }
    char *end = buffer + IDTI_REDIS_DIGITS;
    const char *first = idti_redis_digits(end, keys->numbers[index], store->ranked ? IDTI_REDIS_DIGITS : 1);
    return (idti_redis_span){first, (size_t)(end - first)};
}

int idti_redis_read_member(const idti_redis *store, idti_redis_span member, idti_redis_key *key) {
    bool fits = member.length <= IDT_KEY_MAX;
    *key = (idti_redis_key){.bytes = member.bytes, .length = member.length};
    if (store->key_kind == IDT_KEY_NUMBER) {
        fits = idti_redis_parse_unsigned(member.bytes, member.length, &key->number);
        key->length = 0;
    } else if (store->key_kind == IDT_KEY_UUID) {
        fits = idt_uuid_parse(member.bytes, member.length, key->uuid) == IDT_OK;
        key->bytes = key->uuid;
        key->length = sizeof key->uuid;
    }
    return fits ? IDT_OK
                : idti_fail(IDT_ERR_STORE, "\"%s\" holds a key of another kind in Redis", store->name);
}

/* Scores are stored negated, so that ascending order puts the highest first and ties by ascending key. */
int idti_redis_read_total(const idti_redis *store, const redisReply *reply, int64_t *total) {
    *total = 0;
    if (reply->type == REDIS_REPLY_NIL)
        return IDT_OK;
    if (reply->type != REDIS_REPLY_STRING)
        return idti_redis_unexpected();
    bool fits = idti_redis_parse_signed(reply->str, reply->len, total);
    if (!fits && store->ranked) {
        double score = strtod_l(reply->str, NULL, store->c_locale); /* some servers write 1e+15 */
        fits = score > -0x1p63 && score < 0x1p63;
        *total = fits ? (int64_t)score : 0;
    }
    if (store->ranked)
        *total = (int64_t)-(uint64_t)*total;
    return fits ? IDT_OK
                : idti_fail(IDT_ERR_STORE, "a total of \"%s\" in Redis is no 64-bit integer", store->name);
}

idti_redis_span idti_redis_group(const idti_redis *store, const idt_store_keys *keys, size_t index) {
    const char *end =
        store->ranking.group_separator && keys->lengths[index]
            ? memchr(keys->bytes[index], (int)store->ranking.group_separator, keys->lengths[index])
            : NULL;
    const char *start = end ? keys->bytes[index] : NULL;
    return (idti_redis_span){start, end ? (size_t)(end - start) : 0};
}

unsigned idti_redis_group_shard(idti_redis_span group, unsigned shards) {
    return group.bytes ? idti_redis_crc(group.bytes, group.length) % shards : 0;
}

unsigned idti_redis_key_shard(const idti_redis *store, const idt_store_keys *keys, size_t index,
                              unsigned shards) {
    if (store->ranked)
        return idti_redis_group_shard(idti_redis_group(store, keys, index), shards);
    char buffer[IDTI_REDIS_MEMBER_SIZE];
    idti_redis_span member = idti_redis_member(store, keys, index, buffer);
    return idti_redis_crc(member.bytes, member.length) % shards;
}
