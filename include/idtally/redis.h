/* Redis and Valkey as a store, and rankings that many hosts share. Link with -lidtally-redis.
 *
 * The URL is redis://[[user]:password@][host][:port][/database][?name=value&...]. For a cluster, name any of
 * its nodes. The parameters:
 * - shards: how many hash slots, 1 to 256, the totals are spread over. The first write settles it for good;
 *   the default is 16 in a cluster and 1 elsewhere.
 * - socket: the path of a Unix socket, in place of host and port.
 * - allow_eviction=1: write even to a server whose maxmemory-policy may evict counts and leases.
 * - cacert, cert, key: PEM files for rediss://, which checks the server's certificate and name. Where hiredis
 *   lacks TLS, such a URL is refused with IDT_ERR_UNSUPPORTED.
 * - ranking=1, period_s, keep_s, utc_offset_s, group_separator: the same as idt_redis_ranking_open with those
 *   options, for programs that take only a URL.
 *
 * Redis keeps what it acknowledged only with an append-only file, which is off by default.
 */
#ifndef IDTALLY_REDIS_H
#define IDTALLY_REDIS_H

#include <idtally/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Keeps 64-bit totals in hashes. The options that name a table or column are refused. */
int idt_redis_open(const char *url, const idt_store_options *options, idt_store **store);

typedef struct idt_redis_ranking_options {
    size_t size;
    /* A new board every so many seconds: 86400 for daily boards. A batch goes to the board of the time when
     * it was taken, however late it arrives. Default: one board for all time. */
    uint32_t period_s;
    uint32_t keep_s;      /* a board expires this long after its period ends; default 7 periods */
    int32_t utc_offset_s; /* periods start at midnight this far east of UTC */
    /* A byte such as '/': a text key is ranked on the board of the group that it names before the first such
     * byte, so "cats/17" is on the board "cats". Default: one board for all keys. */
    uint32_t group_separator;
} idt_redis_ranking_options;

/* A store that keeps its totals in sorted sets, in the order of <idtally/ranking.h>: highest score first,
 * ties by ascending key, rank 0 at the top. Each name has boards of its own. idt_store_totals gives the
 * scores of the present period. A delta that would take a score beyond 2^53 either way is a reject. */
int idt_redis_ranking_open(const char *url, const idt_store_options *options,
                           const idt_redis_ranking_options *ranking, idt_store **store);

/* In the calls below, `time_ms` (since 1970) picks the period, and 0 is now. These return IDT_ERR_NOT_FOUND
 * for a key that is not on the board. */
int idt_redis_ranking_rank(idt_store *store, uint64_t time_ms, uint64_t key, size_t *rank);
int idt_redis_ranking_rank_key(idt_store *store, uint64_t time_ms, const void *key, size_t length,
                               size_t *rank);
int idt_redis_ranking_remove(idt_store *store, uint64_t time_ms, uint64_t key);
int idt_redis_ranking_remove_key(idt_store *store, uint64_t time_ms, const void *key, size_t length);

/* `group` is NULL for the board of the keys that name no group. */
int idt_redis_ranking_size(idt_store *store, uint64_t time_ms, const void *group, size_t group_length,
                           size_t *size);

/* Up to `limit` members from rank `offset` on. A page past the end is empty. `scores` may be NULL.
 *
 * UUID and text keys are written whole to `keys`, one after another with no NUL, and their lengths to
 * `lengths`. IDT_ERR_BUFFER: they need more than `capacity` bytes. */
int idt_redis_ranking_page(idt_store *store, uint64_t time_ms, size_t offset, size_t limit, uint64_t *keys,
                           int64_t *scores, size_t *count);
int idt_redis_ranking_page_keys(idt_store *store, uint64_t time_ms, const void *group, size_t group_length,
                                size_t offset, size_t limit, void *keys, size_t capacity, size_t *lengths,
                                int64_t *scores, size_t *count);

#ifdef __cplusplus
}
#endif
#endif
