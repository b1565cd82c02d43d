/* A ranking in the process: "most viewed" and leaderboards, with any rank or page in O(log n).
 *
 * - The highest score comes first, and ties go by ascending key, as in a batch. Rank 0 is the top.
 * - Scores are exact. Zero and negative ones are kept.
 * - Readers run side by side and take turns with writers, one key at a time, so neither starves. A page is
 *   from one moment.
 * - An empty ranking is one small allocation: open one for each group.
 * - A forked child has its own copy, which follows no store. If a thread was changing the ranking at the
 *   moment of the fork, the child's calls return IDT_ERR_FORKED.
 */
#ifndef IDTALLY_RANKING_H
#define IDTALLY_RANKING_H

#include <idtally/store.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idt_ranking idt_ranking;

/* Returns 1 if the key belongs in the ranking, else 0. It gets `number`, or for UUID and text keys `key` and
 * `length`. It runs on the thread that loads, applies or flushes, and must not call the ranking. */
typedef int idt_ranking_select(void *argument, uint64_t number, const void *key, size_t length);

typedef struct idt_ranking_options {
    size_t size;
    uint32_t key_kind;
    idt_ranking_select *select; /* which keys of a store or batch to take, for a group; NULL: all */
    void *argument;
} idt_ranking_options;

int idt_ranking_open(const idt_ranking_options *options, idt_ranking **ranking);
void idt_ranking_close(idt_ranking *ranking);

/* A new key starts at 0. IDT_ERR_RANGE: the score would overflow. After a failure nothing has changed. */
int idt_ranking_add(idt_ranking *ranking, uint64_t key, int64_t delta);
int idt_ranking_add_key(idt_ranking *ranking, const void *key, size_t length, int64_t delta);
int idt_ranking_set(idt_ranking *ranking, uint64_t key, int64_t score);
int idt_ranking_set_key(idt_ranking *ranking, const void *key, size_t length, int64_t score);

/* These return IDT_ERR_NOT_FOUND for a key that is not in the ranking. */
int idt_ranking_remove(idt_ranking *ranking, uint64_t key);
int idt_ranking_remove_key(idt_ranking *ranking, const void *key, size_t length);
int idt_ranking_score(idt_ranking *ranking, uint64_t key, int64_t *score);
int idt_ranking_score_key(idt_ranking *ranking, const void *key, size_t length, int64_t *score);
int idt_ranking_rank(idt_ranking *ranking, uint64_t key, size_t *rank);
int idt_ranking_rank_key(idt_ranking *ranking, const void *key, size_t length, size_t *rank);

int idt_ranking_size(idt_ranking *ranking, size_t *size);

/* Up to `limit` members from rank `offset` on. A page past the end is empty. `scores` may be NULL.
 *
 * UUID and text keys are written to `keys` one after another, with no NUL, and their lengths to `lengths`.
 * IDT_ERR_BUFFER: they need more than `capacity` bytes. limit x IDT_KEY_MAX is always enough. */
int idt_ranking_page(idt_ranking *ranking, size_t offset, size_t limit, uint64_t *keys, int64_t *scores,
                     size_t *count);
int idt_ranking_page_keys(idt_ranking *ranking, size_t offset, size_t limit, void *keys, size_t capacity,
                          size_t *lengths, int64_t *scores, size_t *count);

/* The page of up to `limit` members that has `key` in its middle, with limit / 2 above it, or as near the
 * middle as the ends of the ranking allow. `*offset` is the rank of the page's first member. */
int idt_ranking_around(idt_ranking *ranking, uint64_t key, size_t limit, uint64_t *keys, int64_t *scores,
                       size_t *count, size_t *offset);
int idt_ranking_around_key(idt_ranking *ranking, const void *key, size_t length, size_t limit, void *keys,
                           size_t capacity, size_t *lengths, int64_t *scores, size_t *count, size_t *offset);

/* Replaces the members with the totals in the store. Readers see the old ones until the new ones are
 * complete, and after a failure the old ones stay. */
int idt_ranking_load(idt_ranking *ranking, idt_store *store);

/* Loads, and from then on keeps up with every batch that is applied through this store handle: by a flusher,
 * idt_counter_flush or a relay. It reads the totals of the batch's keys back, so retries, repeats and
 * rejects count as they do in the store. What other handles and processes apply shows at the next
 * idt_ranking_load, which may be called at any time.
 *
 * The store may be closed first. Following another store, or NULL, ends it; so does closing the ranking. */
int idt_ranking_follow(idt_ranking *ranking, idt_store *store);

/* IDT_OK, or why the ranking has missed a batch of the store that it follows. It loads everything again
 * after the next batch. */
int idt_ranking_follow_status(idt_ranking *ranking);

/* Adds a batch's deltas, for those who drain a counter by hand: call it between take and commit. A repeat
 * changes nothing. A batch that a later one has overtaken is refused, as is any while the ranking follows a
 * store. After IDT_ERR_MEMORY, offer it again and it goes on where it stopped. IDT_ERR_RANGE: it is applied,
 * but for deltas that would overflow a score. */
int idt_ranking_apply(idt_ranking *ranking, const idt_batch *batch);

#ifdef __cplusplus
}
#endif
#endif
