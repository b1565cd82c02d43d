/* Takes the place of the board's ranking.c, so that the same program serves its ranking page from SQL or from
 * a Redis sorted set. RANKING_SOURCE says which. */
#include <stdlib.h>
#include <string.h>

#include "../../examples/board/db.h"
#include "../../examples/board/fail.h"
#include "../../examples/board/ranking.h"
#include "server.h"

static bool from_redis;

int ranking_open(idt_store *store) {
    (void)store;
    const char *source = getenv("RANKING_SOURCE");
    from_redis = source && strcmp(source, "redis") == 0;
    return IDT_OK;
}

void ranking_close(void) {
}

/* It pages over the narrow table of totals alone; the board then fetches only that page's posts. */
static int sql_page(size_t offset, size_t limit, uint64_t *ids, int64_t *views, size_t *count) {
    json_auto_t *rows = NULL;
    TRY(db_query("SELECT item, total FROM idtally_views ORDER BY total DESC, item LIMIT ? OFFSET ?",
                 json_pack("[II]", (json_int_t)limit, (json_int_t)offset), &rows));
    *count = json_array_size(rows);
    for (size_t i = 0; i < *count; i++) {
        ids[i] = (uint64_t)number_of(json_array_get(rows, i), "item");
        views[i] = number_of(json_array_get(rows, i), "total");
    }
    return IDT_OK;
}

/* Scores are negated, so that ties come in the same order as from the others. */
static int redis_page(size_t offset, size_t limit, uint64_t *ids, int64_t *views, size_t *count) {
    static thread_local redisContext *redis;
    if (!redis)
        redis = redis_open("IDT_REDIS_URL");
    redisReply *reply = redisCommand(redis, "ZRANGE ranking %lu %lu WITHSCORES", offset, offset + limit - 1);
    int status = reply && reply->type == REDIS_REPLY_ARRAY ? IDT_OK : fail(IDT_ERR_STORE, "ZRANGE failed");
    *count = status == IDT_OK ? reply->elements / 2 : 0;
    for (size_t i = 0; i < *count; i++) {
        ids[i] = strtoull(reply->element[2 * i]->str, NULL, 10);
        views[i] = -strtoll(reply->element[2 * i + 1]->str, NULL, 10);
    }
    freeReplyObject(reply);
    return status;
}

int ranking_page(size_t offset, size_t limit, uint64_t *ids, int64_t *views, size_t *count) {
    return (from_redis ? redis_page : sql_page)(offset, limit, ids, views, count);
}

int ranking_remove(uint64_t id) {
    (void)id;
    return fail(IDT_ERR_UNSUPPORTED, "the experiment deletes no posts");
}
