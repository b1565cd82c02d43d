/* The ranking's calls: arguments, locking and pages. */
#include "count/ranking.h"

#include <inttypes.h>
#include <sched.h>
#include <stdckdint.h>
#include <stdlib.h>

#include "base/options.h"
#include "base/random.h"

#define NUMBER(key) ((idti_member_key){.number = (key)}), false
#define BYTES(key, size) ((idti_member_key){.bytes = (key), .length = (size)}), true

/* The batches of one counter that were applied by hand: all from `first` to `last`, but the last only up to
 * key `done` while `unfinished`. */
typedef struct idti_ranking_source {
    struct idti_ranking_source *next;
    uint8_t id[16];
    uint64_t first, last;
    size_t done;
    bool unfinished;
} source;

int idt_ranking_open(const idt_ranking_options *options, idt_ranking **ranking) {
    if (!ranking)
        return idti_fail_null("ranking");
    *ranking = NULL;
    idt_ranking_options settings;
    uint64_t seed;
    int status = idti_options_read(&settings, sizeof settings, options);
    if (!status)
        status = idti_key_kind_check(settings.key_kind);
    if (!status)
        status = idti_forks_watch();
    if (!status)
        status = idti_random_bytes(&seed, sizeof seed);
    if (status)
        return status;
    idt_ranking *made = malloc(sizeof *made);
    if (!made)
        return idti_fail_memory();
    *made = (idt_ranking){.forks = idti_forks,
                          .key_kind = settings.key_kind,
                          .tree = {.seed = seed, .has_records = settings.key_kind != IDT_KEY_NUMBER},
                          .feeding = PTHREAD_MUTEX_INITIALIZER,
                          .select = settings.select,
                          .argument = settings.argument};
    *ranking = made;
    return IDT_OK;
}

/* The first call in a forked child frees the locks that the parent's other threads held. */
int idti_ranking_adopt(idt_ranking *ranking) {
    uint64_t adopting = ~idti_forks;
    for (uint64_t seen; (seen = atomic_load(&ranking->forks)) != idti_forks; sched_yield()) {
        if (seen == adopting || !atomic_compare_exchange_strong(&ranking->forks, &seen, adopting))
            continue;
        if (atomic_load(&ranking->lock.holders) < 0) {
            atomic_store(&ranking->forks, seen);
            return idti_fail(IDT_ERR_FORKED, "the ranking was being changed at the fork: open another here");
        }
        ranking->lock = (idti_rwlock){};
        pthread_mutex_init(&ranking->feeding, NULL);
        atomic_store(&ranking->forks, idti_forks);
        break;
    }
    return IDT_OK;
}

void idt_ranking_close(idt_ranking *ranking) {
    if (!ranking)
        return;
    if (ranking->feed)
        ranking->feed->end(ranking->feed);
    if (idti_ranking_check(ranking) == IDT_OK) {
        idti_tree_clear(&ranking->tree);
        for (source *next, *each = ranking->sources; each; each = next) {
            next = each->next;
            free(each);
        }
    }
    free(ranking);
}

IDTI_TREE_HOT int check_key(idt_ranking *ranking, idti_member_key key, bool is_bytes) {
    int status = idti_ranking_check(ranking);
    if (idti_unlikely(status))
        return status;
    uint32_t kind = ranking->key_kind;
    if (idti_likely(is_bytes ? idti_byte_key_fits(kind, key.bytes, key.length) : kind == IDT_KEY_NUMBER))
        return IDT_OK;
    return is_bytes ? idti_byte_key_check(kind, key.bytes, key.length) : idti_number_key_check(kind);
}

/* Unknown keys are everyday input, so their error is not formatted. */
static int not_found(void) {
    idt_set_error(IDT_OK, "the key is not in the ranking");
    return IDT_ERR_NOT_FOUND;
}

/* On success the caller has the lock. */
IDTI_TREE_HOT int enter_at(idt_ranking *ranking, idti_member_key key, bool is_bytes, bool write,
                           idti_index_slot **slot) {
    int status = check_key(ranking, key, is_bytes);
    if (status)
        return status;
    idti_rwlock_enter(&ranking->lock, write);
    *slot = idti_tree_find(&ranking->tree, key);
    if (idti_likely(*slot))
        return IDT_OK;
    idti_rwlock_leave(&ranking->lock, write);
    return not_found();
}

IDTI_TREE_HOT int add_to(idti_tree *tree, idti_member_key key, int64_t delta) {
    idti_index_slot *slot = idti_tree_find(tree, key);
    if (!slot)
        return idti_tree_insert(tree, key, delta);
    int64_t score = idti_score_of(*idti_member_at(tree, slot->place)), sum;
    if (idti_unlikely(ckd_add(&sum, score, delta)))
        return idti_fail(IDT_ERR_RANGE, "adding %" PRId64 " to the score %" PRId64 " would overflow", delta,
                         score);
    return idti_tree_move(tree, slot, sum);
}

IDTI_TREE_HOT int change(idt_ranking *ranking, idti_member_key key, bool is_bytes,
                         int (*how)(idti_tree *, idti_member_key, int64_t), int64_t amount) {
    int status = check_key(ranking, key, is_bytes);
    if (status)
        return status;
    idti_rwlock_enter(&ranking->lock, IDTI_WRITE);
    status = how(&ranking->tree, key, amount);
    idti_rwlock_leave(&ranking->lock, IDTI_WRITE);
    return status;
}

int idt_ranking_add(idt_ranking *ranking, uint64_t key, int64_t delta) {
    return change(ranking, NUMBER(key), add_to, delta);
}

int idt_ranking_add_key(idt_ranking *ranking, const void *key, size_t length, int64_t delta) {
    return change(ranking, BYTES(key, length), add_to, delta);
}

int idt_ranking_set(idt_ranking *ranking, uint64_t key, int64_t score) {
    return change(ranking, NUMBER(key), idti_tree_set, score);
}

int idt_ranking_set_key(idt_ranking *ranking, const void *key, size_t length, int64_t score) {
    return change(ranking, BYTES(key, length), idti_tree_set, score);
}

IDTI_TREE_HOT int remove_member(idt_ranking *ranking, idti_member_key key, bool is_bytes) {
    idti_index_slot *slot;
    int status = enter_at(ranking, key, is_bytes, IDTI_WRITE, &slot);
    if (status)
        return status;
    idti_tree_remove(&ranking->tree, slot);
    idti_rwlock_leave(&ranking->lock, IDTI_WRITE);
    return IDT_OK;
}

int idt_ranking_remove(idt_ranking *ranking, uint64_t key) {
    return remove_member(ranking, NUMBER(key));
}

int idt_ranking_remove_key(idt_ranking *ranking, const void *key, size_t length) {
    return remove_member(ranking, BYTES(key, length));
}

IDTI_TREE_HOT int read_score(idt_ranking *ranking, idti_member_key key, bool is_bytes, int64_t *score) {
    idti_index_slot *slot;
    int status = score ? enter_at(ranking, key, is_bytes, IDTI_READ, &slot) : idti_fail_null("score");
    if (status)
        return status;
    *score = idti_score_of(*idti_member_at(&ranking->tree, slot->place));
    idti_rwlock_leave(&ranking->lock, IDTI_READ);
    return IDT_OK;
}

int idt_ranking_score(idt_ranking *ranking, uint64_t key, int64_t *score) {
    return read_score(ranking, NUMBER(key), score);
}

int idt_ranking_score_key(idt_ranking *ranking, const void *key, size_t length, int64_t *score) {
    return read_score(ranking, BYTES(key, length), score);
}

IDTI_TREE_HOT int read_rank(idt_ranking *ranking, idti_member_key key, bool is_bytes, size_t *rank) {
    idti_index_slot *slot;
    int status = rank ? enter_at(ranking, key, is_bytes, IDTI_READ, &slot) : idti_fail_null("rank");
    if (status)
        return status;
    *rank = idti_tree_rank(&ranking->tree, slot->place);
    idti_rwlock_leave(&ranking->lock, IDTI_READ);
    return IDT_OK;
}

int idt_ranking_rank(idt_ranking *ranking, uint64_t key, size_t *rank) {
    return read_rank(ranking, NUMBER(key), rank);
}

int idt_ranking_rank_key(idt_ranking *ranking, const void *key, size_t length, size_t *rank) {
    return read_rank(ranking, BYTES(key, length), rank);
}

int idt_ranking_size(idt_ranking *ranking, size_t *size) {
    int status = size ? idti_ranking_check(ranking) : idti_fail_null("size");
    if (status)
        return status;
    idti_rwlock_enter(&ranking->lock, IDTI_READ);
    *size = ranking->tree.size;
    idti_rwlock_leave(&ranking->lock, IDTI_READ);
    return IDT_OK;
}

/* The caller's arrays. */
typedef struct page {
    bool is_bytes;
    size_t limit;
    void *keys;
    size_t capacity;
    size_t *lengths;
    int64_t *scores;
    size_t *count;
} page;

IDTI_TREE_HOT int check_page(page out) {
    if (!out.count)
        return idti_fail_null("count");
    *out.count = 0;
    if (out.limit && (!out.keys || (out.is_bytes && !out.lengths)))
        return out.keys ? idti_fail_null("lengths") : idti_fail_null("keys");
    return IDT_OK;
}

IDTI_TREE_HOT int fill_page(const idti_tree *tree, size_t offset, page out) {
    size_t rest = offset < tree->size ? tree->size - offset : 0, count = rest < out.limit ? rest : out.limit;
    size_t bytes = 0;
    for (size_t done = 0; done < count;) {
        idti_run run = idti_tree_run(tree, offset + done);
        size_t end = run.count < count - done ? done + run.count : count;
        for (const uint8_t *slot = run.slots; done < end; done++) {
            idti_member member = run.members[*slot++];
            if (out.scores)
                out.scores[done] = idti_score_of(member);
            if (!out.is_bytes) {
                ((uint64_t *)out.keys)[done] = member.key;
                continue;
            }
            const idti_key_record *record = idti_record_of(member);
            if (bytes + record->length <= out.capacity)
                memcpy((char *)out.keys + bytes, record->bytes, record->length);
            bytes += out.lengths[done] = record->length;
        }
    }
    if (bytes > out.capacity)
        return idti_fail(IDT_ERR_BUFFER, "the page's keys need %zu bytes, not %zu", bytes, out.capacity);
    *out.count = count;
    return IDT_OK;
}

IDTI_TREE_HOT int read_page(idt_ranking *ranking, size_t offset, page out) {
    static const uint8_t any_key[16];
    int status = check_page(out);
    if (!status)
        status =
            check_key(ranking, (idti_member_key){.bytes = any_key, .length = sizeof any_key}, out.is_bytes);
    if (status)
        return status;
    idti_rwlock_enter(&ranking->lock, IDTI_READ);
    status = fill_page(&ranking->tree, offset, out);
    idti_rwlock_leave(&ranking->lock, IDTI_READ);
    return status;
}

int idt_ranking_page(idt_ranking *ranking, size_t offset, size_t limit, uint64_t *keys, int64_t *scores,
                     size_t *count) {
    return read_page(ranking, offset, (page){false, limit, keys, 0, NULL, scores, count});
}

int idt_ranking_page_keys(idt_ranking *ranking, size_t offset, size_t limit, void *keys, size_t capacity,
                          size_t *lengths, int64_t *scores, size_t *count) {
    return read_page(ranking, offset, (page){true, limit, keys, capacity, lengths, scores, count});
}

IDTI_TREE_HOT int read_around(idt_ranking *ranking, idti_member_key key, bool is_bytes, page out,
                              size_t *offset) {
    idti_index_slot *slot;
    int status = check_page(out);
    if (!status)
        status = offset ? enter_at(ranking, key, is_bytes, IDTI_READ, &slot) : idti_fail_null("offset");
    if (status)
        return status;
    size_t rank = idti_tree_rank(&ranking->tree, slot->place), size = ranking->tree.size;
    size_t centred = rank > out.limit / 2 ? rank - out.limit / 2 : 0;
    size_t last_page = size > out.limit ? size - out.limit : 0;
    *offset = centred < last_page ? centred : last_page;
    status = fill_page(&ranking->tree, *offset, out);
    idti_rwlock_leave(&ranking->lock, IDTI_READ);
    return status;
}

int idt_ranking_around(idt_ranking *ranking, uint64_t key, size_t limit, uint64_t *keys, int64_t *scores,
                       size_t *count, size_t *offset) {
    return read_around(ranking, NUMBER(key), (page){false, limit, keys, 0, NULL, scores, count}, offset);
}

int idt_ranking_around_key(idt_ranking *ranking, const void *key, size_t length, size_t limit, void *keys,
                           size_t capacity, size_t *lengths, int64_t *scores, size_t *count, size_t *offset) {
    return read_around(ranking, BYTES(key, length),
                       (page){true, limit, keys, capacity, lengths, scores, count}, offset);
}

/* Leaves `*found` NULL for a repeat. */
static int begin_batch(idt_ranking *ranking, const idt_batch *batch, source **found) {
    uint64_t sequence = idt_batch_sequence(batch);
    source *known = ranking->sources;
    while (known && memcmp(known->id, idt_batch_source(batch), sizeof known->id) != 0)
        known = known->next;
    if (!known) {
        if (!(known = malloc(sizeof *known)))
            return idti_fail_memory();
        *known = (source){.next = ranking->sources, .first = sequence, .last = sequence, .unfinished = true};
        memcpy(known->id, idt_batch_source(batch), sizeof known->id);
        ranking->sources = known;
    }
    if (sequence < known->first)
        return idti_fail(IDT_ERR_ARGUMENT,
                         "batch %" PRIu64 " is out of order: the ranking has batch %" PRIu64
                         " of its counter",
                         sequence, known->first);
    if (sequence > known->last) {
        if (known->unfinished || sequence != known->last + 1)
            known->first = sequence;
        known->last = sequence;
        known->done = 0;
        known->unfinished = true;
    }
    *found = sequence == known->last && known->unfinished ? known : NULL;
    return IDT_OK;
}

static int apply_rest(idt_ranking *ranking, const idt_batch *batch, source *progress) {
    const uint64_t *numbers = idt_batch_numbers(batch);
    size_t overflows = 0;
    for (size_t i = progress->done; i < idt_batch_count(batch); i++) {
        idti_member_key key = {.number = numbers ? numbers[i] : 0};
        key.bytes = idt_batch_key(batch, i, &key.length);
        if (!idti_ranking_selects(ranking, key))
            continue;
        idti_rwlock_enter(&ranking->lock, IDTI_WRITE);
        int status = add_to(&ranking->tree, key, idt_batch_deltas(batch)[i]);
        progress->done = i + (status == IDT_OK || status == IDT_ERR_RANGE);
        idti_rwlock_leave(&ranking->lock, IDTI_WRITE);
        if (progress->done == i)
            return status;
        overflows += status == IDT_ERR_RANGE;
    }
    progress->unfinished = false;
    return overflows ? idti_fail(IDT_ERR_RANGE, "%zu of the batch's deltas would overflow and were left out",
                                 overflows)
                     : IDT_OK;
}

int idt_ranking_apply(idt_ranking *ranking, const idt_batch *batch) {
    int status = batch ? idti_ranking_check(ranking) : idti_fail_null("batch");
    if (status)
        return status;
    if (idt_batch_key_kind(batch) != ranking->key_kind)
        return idti_fail(
            IDT_ERR_ARGUMENT, "wrong key kind: the batch has %s keys, but the ranking has %s keys",
            idti_key_kind_name(idt_batch_key_kind(batch)), idti_key_kind_name(ranking->key_kind));
    source *progress = NULL;
    pthread_mutex_lock(&ranking->feeding);
    idti_rwlock_enter(&ranking->lock, IDTI_WRITE);
    status = ranking->feed
                 ? idti_fail(IDT_ERR_ARGUMENT, "the ranking follows a store, which gives it batches")
                 : begin_batch(ranking, batch, &progress);
    idti_rwlock_leave(&ranking->lock, IDTI_WRITE);
    if (progress)
        status = apply_rest(ranking, batch, progress);
    pthread_mutex_unlock(&ranking->feeding);
    return status;
}
