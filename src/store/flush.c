/* Moving a counter's batches into a store, and reading the two as one. */
#include "store/flush.h"

#include <stdlib.h>

#include "count/counter_read.h"
#include "store/store.h"

enum {
    OPTIMISTIC_READS = 3
};

static int check_pair(idt_counter *counter, idt_store *store, bool take_name) {
    if (!counter)
        return idti_fail_null("counter");
    int status = idti_store_check(store);
    if (status != IDT_OK)
        return status;
    if (counter->key_kind != idt_store_key_kind(store))
        return idti_fail(IDT_ERR_ARGUMENT, "wrong key kind: the counter has %s keys, the store %s keys",
                         idti_key_kind_name(counter->key_kind),
                         idti_key_kind_name(idt_store_key_kind(store)));
    bool has_name = *idt_counter_name(counter) || (take_name && counter->path);
    return has_name ? idti_counter_take_name(counter, idt_store_name(store)) : IDT_OK;
}

int idti_flush_pair(idt_counter *counter, idt_store *store) {
    return check_pair(counter, store, true);
}

static int flush_one_batch(idt_counter *counter, idt_store *store, bool *skipped) {
    idt_batch *batch;
    int status = idti_counter_take(counter, &batch, skipped);
    if (!batch)
        return status;
    uint64_t rejects = 0;
    status = idti_store_apply(store, batch, &rejects);
    atomic_fetch_add(&counter->state->rejects, rejects);
    if (status == IDT_OK)
        status = idt_counter_commit(counter, batch);
    idt_batch_free(batch);
    return status;
}

/* Every earlier add is in a table of an earlier generation, so we are done when none of those waits, whoever
 * flushed it. That takes a batch left in flight, one that a dead taker began, and a new one, at most. */
static int flush_earlier_adds(idt_counter *counter, idt_store *store) {
    uint64_t generation = atomic_fetch_add(&counter->state->generation, 1) + 1;
    for (;;) {
        bool skipped = false;
        idti_census left;
        int status = flush_one_batch(counter, store, &skipped);
        if (status != IDT_OK || (status = idti_counter_census(counter, &left)) != IDT_OK)
            return status;
        if (left.oldest_generation >= generation)
            return IDT_OK;
        if (skipped)
            return idti_fail(IDT_ERR_BUSY,
                             "a writer that is stopped in mid-call holds a lane; all else is flushed");
    }
}

int idt_counter_flush(idt_counter *counter, idt_store *store) {
    int status = idti_flush_pair(counter, store);
    if (status == IDT_OK)
        status = flush_earlier_adds(counter, store);
    if (status != IDT_OK && counter) {
        atomic_fetch_add(&counter->state->flush_failures, 1);
        idti_counter_note_error(counter);
    }
    return status;
}

typedef struct reading {
    int64_t *rest, *in_flight;
    uint8_t *included;
} reading;

/* The counter is read first. If no batch is published before the store has answered, the store's totals hold
 * every committed batch, none of the rest, and of the batch in flight just what `included` says. */
static int read_both(idt_counter *counter, idt_store *store, const idti_keys *keys, const reading *parts,
                     int64_t *totals, bool *exact) {
    uint64_t published = atomic_load(&counter->state->published);
    bool in_flight = published >> 1 > atomic_load(&counter->state->committed);
    idti_batch_label label = idti_counter_label(counter, published);
    int status = idti_counter_pending(counter, keys, parts->rest, parts->in_flight);
    if (status == IDT_OK)
        status = idti_store_read(store, keys, in_flight ? &label : NULL, totals, parts->included);
    *exact = atomic_load(&counter->state->published) == published;
    for (size_t i = 0; status == IDT_OK && i < keys->count; i++) {
        uint64_t moving = in_flight && !parts->included[i] ? (uint64_t)parts->in_flight[i] : 0;
        totals[i] = (int64_t)((uint64_t)totals[i] + (uint64_t)parts->rest[i] + moving);
    }
    return status;
}

static int read_totals(idt_counter *counter, idt_store *store, const idti_keys *keys, int64_t *totals) {
    int status = check_pair(counter, store, false);
    if (status != IDT_OK || (status = idti_keys_check(counter->key_kind, keys)) != IDT_OK || keys->count == 0)
        return status;
    if (!totals)
        return idti_fail_null("totals");
    int64_t *room = calloc(keys->count, 2 * sizeof(int64_t) + 1);
    if (!room)
        return idti_fail_memory();
    reading parts = {room, room + keys->count, (uint8_t *)(room + 2 * keys->count)};
    bool exact = false;
    for (int reads = 0; status == IDT_OK && !exact && reads < OPTIMISTIC_READS; reads++)
        status = read_both(counter, store, keys, &parts, totals, &exact);
    /* Batches follow each other faster than the store answers: hold the next one back. */
    if (status == IDT_OK && !exact && (status = idti_drain_lock(counter)) == IDT_OK) {
        status = read_both(counter, store, keys, &parts, totals, &exact);
        idti_drain_unlock(counter);
    }
    free(room);
    return status;
}

int idt_counter_totals(idt_counter *counter, idt_store *store, const uint64_t *keys, size_t count,
                       int64_t *totals) {
    return read_totals(counter, store, &(idti_keys){.count = count, .numbers = keys}, totals);
}

int idt_counter_totals_keys(idt_counter *counter, idt_store *store, const void *const *keys,
                            const size_t *lengths, size_t count, int64_t *totals) {
    idti_keys all = {.count = count, .are_bytes = true, .bytes = keys, .lengths = lengths};
    return read_totals(counter, store, &all, totals);
}
