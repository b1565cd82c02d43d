/* Loading a ranking from a store, and following the batches that go there.
 *
 * Scores are always set to totals just read, never added to, so a batch that comes twice, in parts or with
 * rejects cannot count wrongly. Each read and its writes happen under `feeding`, so an older total never
 * replaces a newer one. A watcher runs under the store's own lock, so nobody watches or unwatches while
 * holding `feeding`.
 */
#include <stdlib.h>

#include "count/ranking.h"
#include "store/store.h"

typedef struct follower {
    idti_ranking_feed feed;
    idti_store_watcher watcher;
    idt_ranking *ranking;
    idt_store *store;
    /* Written under `feeding` and the ranking's lock, so that asking never waits for the store. */
    int missed;
    char cause[IDTI_ERROR_SIZE];
} follower;

typedef struct loading {
    const idt_ranking *ranking;
    idti_tree tree;
} loading;

static idti_member_key key_at(const idt_store_keys *keys, size_t i) {
    return keys->numbers ? (idti_member_key){.number = keys->numbers[i]}
                         : (idti_member_key){.bytes = keys->bytes[i], .length = keys->lengths[i]};
}

static int take_totals(void *argument, const idt_store_keys *keys, const int64_t *totals) {
    loading *load = argument;
    idti_keys given = {keys->count, !keys->numbers, keys->numbers, keys->bytes, keys->lengths};
    int status = keys->count ? idti_keys_check(load->ranking->key_kind, &given) : IDT_OK;
    for (size_t i = 0; !status && i < keys->count; i++)
        if (idti_ranking_selects(load->ranking, key_at(keys, i)))
            status = idti_tree_set(&load->tree, key_at(keys, i), totals[i]);
    return status;
}

static int load_all(idt_ranking *ranking, idt_store *store) {
    idti_rwlock_enter(&ranking->lock, IDTI_READ);
    loading load = {ranking, {.seed = ranking->tree.seed, .has_records = ranking->tree.has_records}};
    idti_rwlock_leave(&ranking->lock, IDTI_READ);
    int status = idt_store_scan(store, take_totals, &load);
    if (!status) {
        idti_rwlock_enter(&ranking->lock, IDTI_WRITE);
        idti_tree old = ranking->tree;
        ranking->tree = load.tree;
        load.tree = old;
        follower *self = (follower *)ranking->feed;
        if (self)
            self->missed = IDT_OK;
        idti_rwlock_leave(&ranking->lock, IDTI_WRITE);
    }
    idti_tree_clear(&load.tree);
    return status;
}

static int set_scores(idt_ranking *ranking, const idt_store_keys *keys, const int64_t *totals) {
    int status = IDT_OK;
    for (size_t i = 0; !status && i < keys->count; i++) {
        idti_rwlock_enter(&ranking->lock, IDTI_WRITE);
        /* A key that the store rejected for want of a row reads as 0, and must not become a member. */
        if (totals[i] || idti_tree_find(&ranking->tree, key_at(keys, i)))
            status = idti_tree_set(&ranking->tree, key_at(keys, i), totals[i]);
        idti_rwlock_leave(&ranking->lock, IDTI_WRITE);
    }
    return status;
}

static int load_some(idt_ranking *ranking, idt_store *store, const idt_store_keys *keys) {
    if (!keys->count)
        return IDT_OK;
    int64_t *totals = malloc(keys->count * (2 * sizeof(uint64_t) + sizeof(void *) + sizeof(size_t)));
    if (!totals)
        return idti_fail_memory();
    uint64_t *numbers = (uint64_t *)(totals + keys->count);
    const void **bytes = (const void **)(numbers + keys->count);
    size_t *lengths = (size_t *)(bytes + keys->count), count = 0;
    for (size_t i = 0; i < keys->count; i++) {
        idti_member_key key = key_at(keys, i);
        numbers[count] = key.number;
        bytes[count] = key.bytes;
        lengths[count] = key.length;
        count += idti_ranking_selects(ranking, key);
    }
    int status = idti_store_read(store, &(idti_keys){count, !keys->numbers, numbers, bytes, lengths}, NULL,
                                 totals, NULL);
    if (!status)
        status = set_scores(ranking, &(idt_store_keys){count, keys->numbers ? numbers : NULL, bytes, lengths},
                            totals);
    free(totals);
    return status;
}

static void batch_applied(void *context, const idt_store_part *part) {
    follower *self = context;
    idt_ranking *ranking = self->ranking;
    pthread_mutex_lock(&ranking->feeding);
    int status = IDT_OK;
    if (ranking->feed == &self->feed) /* otherwise its first load is still to come, or it is ending */
        status = self->missed ? load_all(ranking, self->store) : load_some(ranking, self->store, &part->keys);
    if (status) {
        idti_rwlock_enter(&ranking->lock, IDTI_WRITE);
        self->missed = status;
        snprintf(self->cause, sizeof self->cause, "%s", idt_last_error());
        idti_rwlock_leave(&ranking->lock, IDTI_WRITE);
    }
    pthread_mutex_unlock(&ranking->feeding);
}

static void stop_following(idti_ranking_feed *feed) {
    follower *self = (follower *)feed;
    idti_store_unwatch(self->store, &self->watcher);
    idti_store_release(self->store);
    free(self);
}

static int check_store(const idt_ranking *ranking, const idt_store *store) {
    int status = idti_store_check(store);
    if (!status && idt_store_key_kind(store) != ranking->key_kind)
        return idti_fail(
            IDT_ERR_ARGUMENT, "wrong key kind: the store has %s keys, but the ranking has %s keys",
            idti_key_kind_name(idt_store_key_kind(store)), idti_key_kind_name(ranking->key_kind));
    return status;
}

int idt_ranking_load(idt_ranking *ranking, idt_store *store) {
    int status = idti_ranking_check(ranking);
    if (!status)
        status = check_store(ranking, store);
    if (status)
        return status;
    pthread_mutex_lock(&ranking->feeding);
    status = load_all(ranking, store);
    pthread_mutex_unlock(&ranking->feeding);
    return status;
}

static int start_watching(idt_ranking *ranking, idt_store *store, idti_ranking_feed **feed) {
    int status = check_store(ranking, store);
    if (status)
        return status;
    follower *self = malloc(sizeof *self);
    if (!self)
        return idti_fail_memory();
    *self = (follower){.feed.end = stop_following,
                       .watcher = {.applied = batch_applied, .context = self},
                       .ranking = ranking,
                       .store = store};
    idti_store_retain(store);
    *feed = &self->feed;
    return idti_store_watch(store, &self->watcher);
}

int idt_ranking_follow(idt_ranking *ranking, idt_store *store) {
    int status = idti_ranking_check(ranking);
    if (status)
        return status;
    idti_ranking_feed *feed = NULL;
    if (store)
        status = start_watching(ranking, store, &feed);
    pthread_mutex_lock(&ranking->feeding);
    if (!status && store)
        status = load_all(ranking, store);
    if (!status) {
        idti_rwlock_enter(&ranking->lock, IDTI_WRITE);
        idti_ranking_feed *old = ranking->feed;
        ranking->feed = feed;
        feed = old;
        idti_rwlock_leave(&ranking->lock, IDTI_WRITE);
    }
    pthread_mutex_unlock(&ranking->feeding);
    if (feed)
        feed->end(feed);
    return status;
}

int idt_ranking_follow_status(idt_ranking *ranking) {
    int status = idti_ranking_check(ranking);
    if (status)
        return status;
    idti_rwlock_enter(&ranking->lock, IDTI_READ);
    const follower *self = (const follower *)ranking->feed;
    status =
        self ? idti_store_check(self->store) : idti_fail(IDT_ERR_ARGUMENT, "the ranking follows no store");
    if (!status && self->missed)
        status = idti_fail(self->missed, "the ranking has missed a batch: %s", self->cause);
    idti_rwlock_leave(&ranking->lock, IDTI_READ);
    return status;
}
