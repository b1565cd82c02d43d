/* The calls on a ranking's boards. Each is one plain command on one sorted set. */
#include "adaptors/redis/functions.h"
#include "adaptors/redis/layout.h"
#include "count/keys.h"

static int ranking_of(idt_store *handle, idti_redis **store) {
    void *context;
    int status = idt_store_context(handle, &(idt_store_functions){.apply = idti_redis_apply}, &context);
    if (status)
        return status;
    *store = context;
    if (!(*store)->ranked)
        return idti_fail(IDT_ERR_ARGUMENT, "the store keeps no ranking: open it with idt_redis_ranking_open");
    return IDT_OK;
}

static int check_kind(const idti_redis *store, bool numbers) {
    if (numbers == (store->key_kind == IDT_KEY_NUMBER))
        return IDT_OK;
    return idti_fail(IDT_ERR_ARGUMENT, "wrong key kind: this ranking needs the calls %s _key or _keys",
                     numbers ? "with" : "without");
}

static int start_command(idti_redis *store, idti_redis_command *command, const char *name, uint64_t time_ms,
                         idti_redis_span group) {
    if (group.bytes && !store->ranking.group_separator)
        return idti_fail(IDT_ERR_ARGUMENT, "the ranking has no group_separator, so the group must be NULL");
    if (group.length > IDT_KEY_MAX || (group.length && !group.bytes))
        return idti_fail(IDT_ERR_ARGUMENT, "the group is NULL with a length, or longer than a key");
    unsigned shards;
    int status = idti_redis_shards(store, IDTI_REDIS_READ, &shards);
    if (status)
        return status;
    int64_t start_s = idti_redis_period_at(store, time_ms ? time_ms : idti_redis_now_ms());
    idti_redis_add(command, name);
    idti_redis_add_board(command, store,
                         &(idti_redis_board){idti_redis_group_shard(group, shards), start_s, group});
    return IDT_OK;
}

/* Runs and frees a command whose reply is a count or a rank. */
static int finish_command(idti_redis *store, idti_redis_use use, idti_redis_command *command,
                          size_t *result) {
    int status = idti_redis_run(&store->client, use, command, 1);
    if (!status && command->reply->type == REDIS_REPLY_NIL)
        status = IDT_ERR_NOT_FOUND;
    if (!status)
        status = idti_redis_expect(command->reply, REDIS_REPLY_INTEGER);
    if (!status)
        *result = (size_t)command->reply->integer;
    idti_redis_commands_free(command, 1);
    return status;
}

/* Ranks the one key in `keys`, or removes it if `rank` is NULL. */
static int on_member(idt_store *handle, uint64_t time_ms, const idt_store_keys *keys, size_t *rank) {
    idti_redis *store;
    int status = ranking_of(handle, &store);
    if (!status)
        status = check_kind(store, keys->numbers);
    if (status)
        return status;
    if (!keys->numbers && !idti_byte_key_fits(store->key_kind, keys->bytes[0], keys->lengths[0]))
        return idti_fail(IDT_ERR_ARGUMENT, "the key is NULL, or its length of %zu does not suit its kind",
                         keys->lengths[0]);
    idti_redis_command command = {};
    status =
        start_command(store, &command, rank ? "ZRANK" : "ZREM", time_ms, idti_redis_group(store, keys, 0));
    if (status)
        return status;
    char buffer[IDTI_REDIS_MEMBER_SIZE];
    idti_redis_span member = idti_redis_member(store, keys, 0, buffer);
    idti_redis_add_bytes(&command, member.bytes, member.length);
    size_t removed = 1;
    status =
        finish_command(store, rank ? IDTI_REDIS_READ : IDTI_REDIS_WRITE, &command, rank ? rank : &removed);
    if (status == IDT_ERR_NOT_FOUND || !removed)
        return idti_fail(IDT_ERR_NOT_FOUND, "the key is not in the ranking");
    return status;
}

int idt_redis_ranking_rank(idt_store *store, uint64_t time_ms, uint64_t key, size_t *rank) {
    return rank ? on_member(store, time_ms, &(idt_store_keys){1, &key, NULL, NULL}, rank)
                : idti_fail_null("rank");
}

int idt_redis_ranking_rank_key(idt_store *store, uint64_t time_ms, const void *key, size_t length,
                               size_t *rank) {
    return rank ? on_member(store, time_ms, &(idt_store_keys){1, NULL, &key, &length}, rank)
                : idti_fail_null("rank");
}

int idt_redis_ranking_remove(idt_store *store, uint64_t time_ms, uint64_t key) {
    return on_member(store, time_ms, &(idt_store_keys){1, &key, NULL, NULL}, NULL);
}

int idt_redis_ranking_remove_key(idt_store *store, uint64_t time_ms, const void *key, size_t length) {
    return on_member(store, time_ms, &(idt_store_keys){1, NULL, &key, &length}, NULL);
}

int idt_redis_ranking_size(idt_store *store, uint64_t time_ms, const void *group, size_t group_length,
                           size_t *size) {
    idti_redis *ranking;
    idti_redis_command command = {};
    int status = size ? ranking_of(store, &ranking) : idti_fail_null("size");
    if (!status)
        status = start_command(ranking, &command, "ZCARD", time_ms, (idti_redis_span){group, group_length});
    return status ? status : finish_command(ranking, IDTI_REDIS_READ, &command, size);
}

typedef struct page {
    size_t offset, limit;
    bool of_numbers;
    uint64_t *numbers;
    char *bytes;
    size_t capacity;
    size_t *lengths;
    int64_t *scores;
} page;

static int fill_page(const idti_redis *store, const redisReply *reply, const page *out, size_t *count) {
    size_t stride = out->scores ? 2 : 1, members = reply->elements / stride, used = 0;
    int status = members > out->limit ? idti_redis_unexpected() : idti_redis_expect_strings(reply, stride);
    for (size_t i = 0; !status && i < members; i++) {
        idti_redis_key key;
        status = idti_redis_read_member(store, idti_redis_string(reply->element[i * stride]), &key);
        if (!status && out->scores)
            status = idti_redis_read_total(store, reply->element[i * stride + 1], &out->scores[i]);
        if (out->of_numbers) {
            out->numbers[i] = key.number;
        } else if (key.length <= out->capacity - used) {
            memcpy(out->bytes + used, key.bytes, key.length);
            used += out->lengths[i] = key.length;
        } else {
            return idti_fail(IDT_ERR_BUFFER, "the page's keys need more than %zu bytes", out->capacity);
        }
    }
    *count = status ? 0 : members;
    return status;
}

/* Redis counts from the end when an index is negative. */
static int64_t bounded(size_t number) {
    return number < INT64_MAX / 2 ? (int64_t)number : INT64_MAX / 2;
}

static int read_page(idt_store *handle, uint64_t time_ms, idti_redis_span group, const page *out,
                     size_t *count) {
    if (!count)
        return idti_fail_null("count");
    *count = 0;
    idti_redis *store;
    int status = ranking_of(handle, &store);
    if (!status)
        status = check_kind(store, out->of_numbers);
    if (status || !out->limit)
        return status;
    if (out->of_numbers ? !out->numbers : !out->bytes || !out->lengths)
        return idti_fail_null("keys or lengths");
    idti_redis_command command = {};
    status = start_command(store, &command, "ZRANGE", time_ms, group);
    if (status)
        return status;
    idti_redis_add_signed(&command, bounded(out->offset));
    idti_redis_add_signed(&command, bounded(out->offset) + bounded(out->limit) - 1);
    if (out->scores)
        idti_redis_add(&command, "WITHSCORES");
    status = idti_redis_run(&store->client, IDTI_REDIS_READ, &command, 1);
    if (!status)
        status = fill_page(store, command.reply, out, count);
    idti_redis_commands_free(&command, 1);
    return status;
}

int idt_redis_ranking_page(idt_store *store, uint64_t time_ms, size_t offset, size_t limit, uint64_t *keys,
                           int64_t *scores, size_t *count) {
    page out = {.offset = offset, .limit = limit, .of_numbers = true, .numbers = keys, .scores = scores};
    return read_page(store, time_ms, (idti_redis_span){}, &out, count);
}

int idt_redis_ranking_page_keys(idt_store *store, uint64_t time_ms, const void *group, size_t group_length,
                                size_t offset, size_t limit, void *keys, size_t capacity, size_t *lengths,
                                int64_t *scores, size_t *count) {
    page out = {.offset = offset,
                .limit = limit,
                .bytes = keys,
                .capacity = capacity,
                .lengths = lengths,
                .scores = scores};
    return read_page(store, time_ms, (idti_redis_span){group, group_length}, &out, count);
}
