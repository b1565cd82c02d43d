/* A store of your own: totals in an array, with a ledger that makes a repeated batch change nothing. In a
 * real one, the lock below is a transaction. */
#include <idtally.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    POSTS = 100
};

typedef struct entry {
    uint8_t batch_id[16];
    uint32_t index;
    struct entry *older;
} entry;

typedef struct database {
    pthread_mutex_t lock;
    int64_t views[POSTS];
    entry *ledger;
    bool lose_next_reply;
} database;

static bool is_recorded(const database *db, const uint8_t batch_id[16], uint32_t index) {
    for (const entry *seen = db->ledger; seen; seen = seen->older)
        if (seen->index == index && memcmp(seen->batch_id, batch_id, 16) == 0)
            return true;
    return false;
}

static int apply_once(database *db, const idt_store_part *part, uint64_t *rejects) {
    if (is_recorded(db, part->batch_id, part->index))
        return IDT_STORE_DONE;
    entry *record = malloc(sizeof *record);
    if (!record)
        return idt_set_error(IDT_ERR_MEMORY, "no memory for the ledger");
    *record = (entry){.index = part->index, .older = db->ledger};
    memcpy(record->batch_id, part->batch_id, 16);
    db->ledger = record;

    for (size_t i = 0; i < part->keys.count; i++) {
        uint64_t post = part->keys.numbers[i];
        int64_t total;
        /* Failing for one bad delta would block this batch, and all after it, for ever. */
        if (post < POSTS && !ckd_add(&total, db->views[post], part->deltas[i])) {
            db->views[post] = total;
        } else {
            printf("rejected %" PRId64 " for post %" PRIu64 "\n", part->deltas[i], post);
            ++*rejects;
        }
    }
    return db->lose_next_reply ? idt_set_error(IDT_ERR_STORE, "the reply was lost") : IDT_STORE_DONE;
}

static int apply(void *context, const idt_store_part *part, uint64_t *rejects) {
    database *db = context;
    pthread_mutex_lock(&db->lock);
    int result = apply_once(db, part, rejects);
    db->lose_next_reply = false;
    pthread_mutex_unlock(&db->lock);
    return result;
}

static int totals(void *context, const idt_store_read *read) {
    database *db = context;
    pthread_mutex_lock(&db->lock);
    for (size_t i = 0; i < read->keys.count; i++)
        if (read->keys.numbers[i] < POSTS)
            read->totals[i] = db->views[read->keys.numbers[i]];
    if (read->included)
        memset(read->included, is_recorded(db, read->batch_id, 0), read->keys.count);
    pthread_mutex_unlock(&db->lock);
    return IDT_STORE_DONE;
}

static void close_database(void *context) {
    database *db = context;
    for (entry *older; db->ledger; db->ledger = older) {
        older = db->ledger->older;
        free(db->ledger);
    }
}

static void check(int status) {
    if (status != IDT_OK) {
        fprintf(stderr, "%s\n", idt_last_error());
        exit(1);
    }
}

int main(void) {
    database db = {.lock = PTHREAD_MUTEX_INITIALIZER, .lose_next_reply = true};
    idt_store_functions functions = {
        .size = sizeof functions, .apply = apply, .totals = totals, .close = close_database};
    idt_store *store;
    idt_counter *counter;
    check(idt_store_open(&functions, &db, NULL, &store));
    check(idt_counter_open(NULL, &counter));

    check(idt_counter_add(counter, 42, 5));
    check(idt_counter_add(counter, 404, 1));
    if (idt_counter_flush(counter, store) != IDT_OK)
        printf("first flush: %s\n", idt_last_error());
    check(idt_counter_add(counter, 42, 2));

    uint64_t post = 42;
    int64_t meanwhile, stored;
    check(idt_counter_totals(counter, store, &post, 1, &meanwhile));
    check(idt_counter_flush(counter, store));
    check(idt_store_totals(store, &post, 1, &stored));
    printf("post 42: %" PRId64 " views before the second flush, %" PRId64 " after\n", meanwhile, stored);

    check(idt_counter_close(counter));
    idt_store_close(store);
    return meanwhile == 7 && stored == 7 ? 0 : 1;
}
