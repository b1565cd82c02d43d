/* Take and commit. Invariants 2 to 5 in counter.h are kept here. */
#include <idtally/uuid.h>

#include "base/deadline.h"
#include "count/counter_arena.h"
#include "count/counter_read.h"

enum {
    LOCK_PATIENCE_MS = 5000,
    SWEEP_PATIENCE_MS = 100,
    LANE_PATIENCE_MS = 1000, /* long enough for a writer that is only waiting for a processor */
    KNOWN_STUCK_PATIENCE_MS = 50
};

/* Nobody wakes a waiter, since the holder may be in another process or dead. */
typedef struct patience {
    uint64_t deadline_ns;
    uint64_t pause_ns;
} patience;

static patience patience_for(uint64_t ms) {
    return (patience){idti_deadline_in(ms), 0};
}

static bool wait_a_little(patience *left) {
    if (idti_monotonic_ns() >= left->deadline_ns)
        return false;
    if (left->pause_ns)
        idti_sleep_ns(left->pause_ns);
    left->pause_ns = left->pause_ns < IDTI_NS_PER_MS ? 2 * left->pause_ns + 10000 : left->pause_ns;
    return true;
}

static bool lock_within(idt_counter *counter, uint64_t ms) {
    patience left = patience_for(ms);
    while (!idti_presence_try(&counter->presence, &counter->state->drain_lock))
        if (!wait_a_little(&left))
            return false;
    return true;
}

int idti_drain_lock(idt_counter *counter) {
    if (!lock_within(counter, LOCK_PATIENCE_MS))
        return idti_fail(IDT_ERR_BUSY, "another caller has been draining the counter for over %d ms",
                         LOCK_PATIENCE_MS);
    return IDT_OK;
}

void idti_drain_unlock(idt_counter *counter) {
    idti_release(&counter->state->drain_lock, 0); /* pairs with idti_presence_try */
}

static uint32_t lane_count(const idt_counter *counter) {
    return atomic_load(&counter->state->lane_count);
}

static idti_word *stamp_of(const idt_counter *counter, uint64_t chains) {
    return &idti_table_at(counter, idti_sealed_chain(chains)).head->stamp;
}

/* Unlinks and frees the committed chains. With nothing to unlink it frees only if `always`. */
static void sweep(idt_counter *counter, bool always) {
    uint64_t committed = atomic_load(&counter->state->committed);
    bool unlinked = false, busy = false;
    for (uint32_t lane = 0; lane < lane_count(counter); lane++) {
        uint64_t chains = atomic_load(&counter->chains[lane]);
        busy |= idti_open_chain(chains) != 0;
        uint64_t stamp = idti_sealed_chain(chains) ? idti_acquire(stamp_of(counter, chains)) : 0;
        if (stamp == 0 || stamp > committed)
            continue;
        idti_walk walk = {.next = idti_sealed_chain(chains)};
        for (idti_table table; idti_walk_next(counter, &walk, &table);)
            idti_arena_spend(counter, table.unit, table.units);
        atomic_fetch_add(&counter->state->version, 1);
        atomic_fetch_and(&counter->chains[lane], UINT32_MAX);
        unlinked = true;
    }
    if (unlinked || always)
        idti_arena_purge(counter, busy);
}

/* A dead writer's tables are valid as they are, so only its unlinked units need freeing. */
static void recover_lane(idt_counter *counter, uint32_t lane) {
    if (idti_presence_inherit(&counter->presence, &counter->lanes[lane].holder)) {
        idti_arena_free_orphans(counter, lane);
        idti_release(&counter->lanes[lane].holder, 0);
    }
}

void idti_counter_recover_lanes(idt_counter *counter) {
    uint32_t lane = 0;
    while (lane < lane_count(counter) && !idti_acquire(&counter->lanes[lane].holder))
        lane++;
    if (lane == lane_count(counter) || !lock_within(counter, 0))
        return;
    for (; lane < lane_count(counter); lane++)
        recover_lane(counter, lane);
    idti_drain_unlock(counter);
}

/* False if the lane has no open chain, or still has a sealed one. */
static bool seal(idt_counter *counter, uint32_t lane) {
    idti_view view = idti_view_begin(counter);
    idti_scan scan = {.view = &view, .parts = IDTI_REST, .lane = lane, .lane_end = lane + 1};
    idti_census census;
    if (idti_census_of(counter, scan, &census) && idti_view_holds(counter, &view)) {
        idti_lane *self = &counter->lanes[lane];
        idti_release(&self->earlier_keys, idti_acquire(&self->last_keys));
        idti_release(&self->last_keys, census.keys);
        idti_release(&self->last_key_words, census.key_words);
    }
    uint64_t chains = atomic_load(&counter->chains[lane]);
    while (idti_open_chain(chains) && !idti_sealed_chain(chains))
        if (atomic_compare_exchange_weak(&counter->chains[lane], &chains,
                                         (uint64_t)idti_open_chain(chains) << 32))
            return true;
    return false;
}

static bool is_settled(idt_counter *counter, uint32_t lane) {
    /* The first load pairs with the flag that begin_chain sets, the second with idti_lane_return. */
    if (atomic_load(&counter->chains[lane]) & IDTI_SETTLED || !atomic_load(&counter->lanes[lane].holder))
        return true;
    recover_lane(counter, lane);
    return !atomic_load(&counter->lanes[lane].holder);
}

typedef struct sealing {
    bool stamped;  /* some chain is in the batch */
    bool skipped;  /* a sealed chain did not settle */
    bool leftover; /* an open chain had to wait behind one that an earlier take sealed */
} sealing;

static sealing seal_and_stamp(idt_counter *counter, uint64_t number) {
    sealing result = {};
    uint32_t lanes = lane_count(counter);
    uint64_t just_sealed[IDTI_MAX_LANES / 64] = {};
    for (uint32_t lane = 0; lane < lanes; lane++) {
        uint64_t chains = atomic_load(&counter->chains[lane]);
        result.leftover |= idti_open_chain(chains) && idti_sealed_chain(chains);
        just_sealed[lane / 64] |= (uint64_t)seal(counter, lane) << lane % 64;
    }
    patience fresh = patience_for(LANE_PATIENCE_MS), stuck = patience_for(KNOWN_STUCK_PATIENCE_MS);
    for (uint32_t lane = 0; lane < lanes; lane++) {
        uint64_t chains = atomic_load(&counter->chains[lane]);
        if (!idti_sealed_chain(chains))
            continue;
        bool settled = idti_acquire(stamp_of(counter, chains)) == number;
        while (!settled && !(settled = is_settled(counter, lane)) &&
               wait_a_little(just_sealed[lane / 64] >> lane % 64 & 1 ? &fresh : &stuck))
            continue;
        if (settled)
            idti_release(stamp_of(counter, chains), number);
        result.stamped |= settled;
        result.skipped |= !settled;
    }
    return result;
}

/* Writers drift back to the first lane, so that lanes made in a rush fall out of use. */
static void send_writers_home(idt_counter *counter) {
    idti_release(&counter->state->spread, false);
    for (size_t i = 0; i < IDTI_HOMES; i++)
        if (idti_acquire(&counter->state->homes[i]))
            idti_release(&counter->state->homes[i], 0);
}

static void publish(idt_counter *counter, uint64_t number, const idti_batch_label *label) {
    uint64_t spare = !(atomic_load(&counter->state->published) & 1), words[sizeof *label / 8];
    memcpy(words, label, sizeof words);
    for (size_t i = 0; i < sizeof words / 8; i++)
        idti_release(&counter->state->labels[spare][i], words[i]);
    atomic_store(&counter->state->published, number << 1 | spare);
}

static int publish_next(idt_counter *counter, uint64_t number) {
    idti_batch_label label = idti_counter_label(counter, atomic_load(&counter->state->published));
    int status = idt_uuid7(label.id);
    if (status != IDT_OK)
        return status;
    /* Two counters under one source would look like repeats of each other to a ledger. */
    if ((counter->path && !idti_saved_is_ours(counter)) || !atomic_load(&counter->state->source_is_ours)) {
        memcpy(label.source, label.id, sizeof label.source);
        label.sequence = 0;
    }
    label.sequence++;
    publish(counter, number, &label);
    atomic_store(&counter->state->source_is_ours, true);
    return IDT_OK;
}

void idti_counter_offer(idt_counter *counter, const idti_batch_label *label) {
    uint64_t number = atomic_load(&counter->state->committed) + 1;
    seal_and_stamp(counter, number);
    publish(counter, number, label);
    atomic_store(&counter->state->saved_number, number);
}

/* Closes a new batch, or leaves `*batch` NULL if nothing waits. */
static int close_batch(idt_counter *counter, idti_view *view, idt_batch **batch, sealing *sealed) {
    send_writers_home(counter);
    idti_release(&counter->state->is_read, false);
    do {
        view->in_flight = view->committed + 1;
        *sealed = seal_and_stamp(counter, view->in_flight);
        int status = idti_counter_gather(counter, *view, IDTI_IN_FLIGHT, batch);
        if (status != IDT_OK)
            return status;
        if (*batch)
            return publish_next(counter, view->in_flight);
        /* Deltas that cancel out need no store. */
        if (sealed->stamped)
            atomic_store(&counter->state->committed, ++view->committed);
        sweep(counter, true);
    } while (sealed->stamped && sealed->leftover);
    view->in_flight = 0;
    return IDT_OK;
}

static void label_batch(const idt_counter *counter, const idti_view *view, idt_batch *batch) {
    batch->label = idti_counter_label(counter, atomic_load(&counter->state->published));
    batch->counter_life = counter->state->life;
    batch->number = view->in_flight;
    snprintf(batch->name, sizeof batch->name, "%s", idt_counter_name(counter));
}

static int save(idt_counter *counter, const idti_view *view, const idt_batch *batch, bool with_rest) {
    idt_batch *rest = NULL;
    int status = with_rest ? idti_counter_gather(counter, *view, IDTI_REST, &rest) : IDT_OK;
    if (status == IDT_OK)
        status = idti_saved_write(counter, batch, rest);
    idt_batch_free(rest);
    return status;
}

/* A full disk must not stop the flush that would relieve it. But an older saved file may hold this batch's
 * counts without its ID, and would bring them back after a power cut, so that file has to go. */
static int save_before_offering(idt_counter *counter, const idti_view *view, const idt_batch *batch,
                                bool with_rest) {
    if (save(counter, view, batch, with_rest) == IDT_OK)
        return IDT_OK;
    idti_counter_note_error(counter);
    bool is_saved = batch && atomic_load(&counter->state->saved_number) == batch->number;
    return is_saved ? IDT_OK : idti_saved_remove(counter);
}

static int take_locked(idt_counter *counter, idt_batch **batch, bool *skipped) {
    /* The view comes first: a commit may land at any time, and its chains must be gone before we seal. */
    idti_view view = idti_view_begin(counter);
    if (!view.in_flight)
        sweep(counter, false);
    for (uint32_t lane = 0; lane < lane_count(counter); lane++)
        recover_lane(counter, lane);

    sealing sealed = {.leftover = true};
    int status = view.in_flight ? idti_counter_gather(counter, view, IDTI_IN_FLIGHT, batch)
                                : close_batch(counter, &view, batch, &sealed);
    if (status != IDT_OK)
        return status;
    if (view.in_flight && !*batch)
        return idti_counter_damaged(counter, "batch");
    if (*batch)
        label_batch(counter, &view, *batch);
    *skipped = sealed.skipped;
    return counter->path ? save_before_offering(counter, &view, *batch, sealed.leftover || sealed.skipped)
                         : IDT_OK;
}

int idti_counter_take(idt_counter *counter, idt_batch **batch, bool *skipped) {
    *batch = NULL;
    int status = idti_drain_lock(counter);
    if (status != IDT_OK)
        return status;
    status = take_locked(counter, batch, skipped);
    idti_drain_unlock(counter);
    if (status != IDT_OK) {
        idt_batch_free(*batch);
        *batch = NULL;
    }
    return status;
}

int idt_counter_take(idt_counter *counter, idt_batch **batch) {
    if (batch)
        *batch = NULL;
    if (!counter || !batch)
        return idti_fail_null("counter or batch");
    bool skipped;
    return idti_counter_take(counter, batch, &skipped);
}

int idt_counter_commit(idt_counter *counter, const idt_batch *batch) {
    if (!counter || !batch)
        return idti_fail_null("counter or batch");
    if (batch->counter_life != counter->state->life || batch->number == 0)
        return idti_fail(IDT_ERR_ARGUMENT, "the batch was not taken from this counter");
    uint64_t before = batch->number - 1;
    if (!atomic_compare_exchange_strong(&counter->state->committed, &before, batch->number))
        return IDT_OK;
    atomic_fetch_add(&counter->state->flushes, 1);
    /* Otherwise the next take sweeps. */
    if (lock_within(counter, SWEEP_PATIENCE_MS)) {
        sweep(counter, true);
        idti_drain_unlock(counter);
    }
    return IDT_OK;
}

static int last_close_locked(idt_counter *counter) {
    idti_view view = idti_view_begin(counter);
    idt_batch *batch;
    int status = idti_counter_gather(counter, view, counter->path ? IDTI_IN_FLIGHT : IDTI_WAITING, &batch);
    if (status == IDT_OK && counter->path) {
        if (batch)
            label_batch(counter, &view, batch);
        status = save(counter, &view, batch, true);
    } else if (batch) {
        status = idti_fail(IDT_ERR_UNFLUSHED, "the counts of %zu keys were never flushed, and are lost",
                           batch->count);
    }
    idt_batch_free(batch);
    return status;
}

int idti_counter_last_close(idt_counter *counter) {
    int status = idti_drain_lock(counter);
    if (status != IDT_OK)
        return status;
    status = last_close_locked(counter);
    idti_drain_unlock(counter);
    return status;
}
