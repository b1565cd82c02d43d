/* Reading what waits while writers and the drain go on. */
#ifndef IDT_COUNT_COUNTER_READ_H
#define IDT_COUNT_COUNTER_READ_H

#include "count/counter_table.h"

typedef struct idti_view {
    uint64_t version;
    uint64_t committed;
    uint64_t in_flight; /* the number of the batch that is published and not committed, or 0 */
} idti_view;

IDTI_INLINE idti_view idti_view_begin(const idt_counter *counter) {
    idti_view view = {.version = atomic_load(&counter->state->version)};
    view.committed = atomic_load(&counter->state->committed);
    if (atomic_load(&counter->state->published) >> 1 == view.committed + 1)
        view.in_flight = view.committed + 1;
    return view;
}

/* Was all that was read since the view began still in its place? */
IDTI_INLINE bool idti_view_holds(const idt_counter *counter, const idti_view *view) {
    return atomic_load(&counter->state->version) == view->version;
}

enum {
    IDTI_IN_FLIGHT = 1,
    IDTI_REST = 2, /* waiting, and in no batch yet */
    IDTI_WAITING = IDTI_IN_FLIGHT | IDTI_REST
};

/* Goes through the tables of one or both of those parts. */
typedef struct idti_scan {
    const idti_view *view;
    unsigned parts;
    uint32_t lane;     /* the next to look at */
    uint32_t lane_end; /* 0: all lanes */
    unsigned part;     /* of the table last given */
    uint32_t sealed;   /* the chain to walk after this one */
    idti_walk walk;
} idti_scan;

/* At the end, `walk.broken` in a view that holds means damage. */
bool idti_scan_next(const idt_counter *counter, idti_scan *scan, idti_table *table);

typedef struct idti_census {
    uint64_t keys;
    uint64_t key_words;
    uint64_t table_bytes;
    uint64_t oldest_generation; /* these two are UINT64_MAX if there is no table */
    uint64_t oldest_ms;
} idti_census;

static inline uint64_t idti_census_bytes(const idti_census *census) {
    return census->keys * sizeof(idti_slot) + census->key_words * 8;
}

/* Adds up the heads of the tables that the scan gives. False if it broke. */
bool idti_census_of(const idt_counter *counter, idti_scan scan, idti_census *census);
int idti_counter_census(const idt_counter *counter, idti_census *census);

/* The label of the batch that the word `published` names. It is whole if that word has not moved since. */
idti_batch_label idti_counter_label(const idt_counter *counter, uint64_t published);

/* Each key's waiting deltas. With `in_flight`, that part goes there and only the rest into `deltas`. */
int idti_counter_pending(const idt_counter *counter, const idti_keys *keys, int64_t *deltas,
                         int64_t *in_flight);

/* A merged, sorted copy of those parts, or NULL if all their sums are zero. The caller holds the drain lock,
 * and `view` says which batch is in flight. */
int idti_counter_gather(const idt_counter *counter, idti_view view, unsigned parts, idt_batch **batch);

#endif
