/* Only a unit's owner changes its word, with a release that pairs with the CAS of the next claim. */
#include "count/counter_arena.h"

#include "base/region.h"
#include "count/counter_table.h"

/* An owner word is the owner, plus BACKED if the unit has disk or memory behind it. */
enum {
    BACKED = 1,
    FREE = 0,
    SPENT = 2,
    TRASH = 4, /* on its way back to the system */
    FIRST_LANE = 6
};

enum {
    MOST_STREAMED = 4 << 20
};

static uint16_t lane_owner(uint32_t lane) {
    return (uint16_t)(FIRST_LANE + 2 * lane);
}

static uint16_t owner_of(const idt_counter *counter, uint32_t unit) {
    return idti_acquire(&counter->owners[unit]) & (uint16_t)~BACKED;
}

static bool is_backed(const idt_counter *counter, uint32_t unit) {
    return idti_acquire(&counter->owners[unit]) & BACKED && unit < idti_acquire(&counter->state->extent);
}

static void hand_over(idt_counter *counter, uint32_t first, uint32_t units, uint16_t owner) {
    for (uint32_t unit = first; unit < first + units; unit++)
        idti_release(&counter->owners[unit], (uint16_t)(owner | is_backed(counter, unit)));
}

static bool try_claim(idt_counter *counter, uint32_t unit, uint16_t owner) {
    uint16_t word = idti_acquire(&counter->owners[unit]);
    return (word & ~BACKED) == FREE &&
           atomic_compare_exchange_strong(&counter->owners[unit], &word, (uint16_t)(owner | word));
}

static void raise_to(_Atomic uint32_t *word, uint32_t value) {
    uint32_t seen = atomic_load(word);
    while (seen < value && !atomic_compare_exchange_weak(word, &seen, value))
        continue;
}

bool idti_arena_owns(const idt_counter *counter, uint32_t lane, uint32_t unit) {
    return owner_of(counter, unit) == lane_owner(lane);
}

static bool claim_first_fit(idt_counter *counter, uint16_t owner, uint32_t units, uint32_t *first) {
    uint32_t run = 0;
    for (uint32_t unit = counter->first_unit; unit < counter->unit_limit; unit++) {
        run = owner_of(counter, unit) == FREE ? run + 1 : 0;
        if (run < units)
            continue;
        *first = unit + 1 - units;
        raise_to(&counter->state->claim_top, unit + 1);
        for (run = 0; run < units && try_claim(counter, *first + run, owner);)
            run++;
        if (run == units)
            return true;
        hand_over(counter, *first, run, FREE);
        if (run)
            atomic_fetch_add(&counter->state->frees, 1);
        unit = *first + run;
        run = 0;
    }
    return false;
}

int idti_arena_claim(idt_counter *counter, uint32_t lane, uint32_t units, uint32_t *first) {
    idti_counter_state *state = counter->state;
    uint64_t frees = atomic_load(&state->frees);
    bool exhausted = atomic_load(&state->exhausted_at) == frees + 1;
    if (exhausted || !claim_first_fit(counter, lane_owner(lane), units, first)) {
        if (!exhausted && units == 1)
            atomic_store(&state->exhausted_at, frees + 1);
        return idt_set_error(IDT_ERR_FULL, "the counter has reached max_bytes: flush it");
    }

    uint32_t end = *first + units, backed = *first;
    while (backed < end && is_backed(counter, backed))
        backed++;
    uint64_t offset = (uint64_t)*first * IDTI_UNIT, length = (uint64_t)units * IDTI_UNIT;
    if (backed == end) {
        /* Another processor wiped these. Streaming them in costs far less than a miss for each add, and most
         * of so many prefetches would be dropped. */
        for (uint64_t at = 0; at < length && at < MOST_STREAMED; at += 64)
            idti_release((idti_word *)(counter->base + offset + at), 0);
        return IDT_OK;
    }
    int status = idti_region_reserve(counter->fd, offset, length);
    if (status != IDT_OK) {
        idti_arena_free(counter, *first, units);
        return status;
    }
    raise_to(&state->extent, end);
    for (uint32_t unit = *first; unit < end; unit++)
        idti_release(&counter->owners[unit], lane_owner(lane) | BACKED);
    idti_region_prefault(counter->base + offset, length);
    return IDT_OK;
}

/* Word by word, since a late reader may still be looking. */
static void wipe(idt_counter *counter, uint32_t unit) {
    idti_slot *slots = (idti_slot *)(counter->base + (size_t)unit * IDTI_UNIT);
    for (size_t i = 0; i < IDTI_UNIT / sizeof *slots; i++) {
        idti_release(&slots[i].key, 0);
        idti_release(&slots[i].count, 0);
    }
}

static void free_run(idt_counter *counter, uint32_t first, uint32_t units, bool discard) {
    atomic_fetch_add(&counter->state->version, 1);
    bool gone = discard && counter->discards &&
                idti_region_discard(counter->fd, (uint64_t)first * IDTI_UNIT, (uint64_t)units * IDTI_UNIT);
    for (uint32_t unit = first; unit < first + units; unit++) {
        bool kept = !gone && is_backed(counter, unit);
        if (kept)
            wipe(counter, unit);
        idti_release(&counter->owners[unit], kept ? FREE | BACKED : FREE);
    }
    atomic_fetch_add(&counter->state->frees, 1);
}

void idti_arena_free(idt_counter *counter, uint32_t first, uint32_t units) {
    free_run(counter, first, units, true);
}

void idti_arena_spend(idt_counter *counter, uint32_t first, uint32_t units) {
    hand_over(counter, first, units, SPENT);
}

static void free_runs_of(idt_counter *counter, uint16_t owner, bool discard) {
    uint32_t top = atomic_load(&counter->state->claim_top);
    for (uint32_t unit = counter->first_unit; unit < top; unit++) {
        uint32_t first = unit;
        while (unit < top && owner_of(counter, unit) == owner)
            unit++;
        if (unit > first)
            free_run(counter, first, unit - first, discard);
    }
}

void idti_arena_purge(idt_counter *counter, bool busy) {
    uint32_t top = atomic_load(&counter->state->claim_top);
    for (uint32_t unit = counter->first_unit; counter->discards && unit < top; unit++) {
        if (!busy && owner_of(counter, unit) == SPENT)
            hand_over(counter, unit, 1, TRASH);
        else if (is_backed(counter, unit))
            try_claim(counter, unit, TRASH);
    }
    free_runs_of(counter, TRASH, true);
    free_runs_of(counter, SPENT, false);
    /* For a holder that died between freeing units and saying so. */
    atomic_fetch_add(&counter->state->frees, 1);
}

static bool chain_covers(const idt_counter *counter, uint32_t chain, uint32_t unit) {
    idti_walk walk = {.next = chain};
    for (idti_table table; idti_walk_next(counter, &walk, &table);)
        if (unit - table.unit < table.units)
            return true;
    return walk.broken;
}

void idti_arena_free_orphans(idt_counter *counter, uint32_t lane) {
    uint64_t chains = atomic_load(&counter->chains[lane]);
    uint32_t top = atomic_load(&counter->state->claim_top);
    for (uint32_t unit = counter->first_unit; unit < top; unit++)
        if (idti_arena_owns(counter, lane, unit) && !chain_covers(counter, idti_open_chain(chains), unit) &&
            !chain_covers(counter, idti_sealed_chain(chains), unit))
            hand_over(counter, unit, 1, TRASH);
    free_runs_of(counter, TRASH, true);
    atomic_fetch_add(&counter->state->frees, 1);
}
