/* Pending deltas and the census. Invariant 6 in counter.h is why they need no lock. */
#include "count/counter_read.h"

#include "count/counter_backlog.h"

static unsigned part_of_sealed(const idt_counter *counter, const idti_view *view, uint32_t chain) {
    idti_walk walk = {.next = chain};
    idti_table table;
    if (!idti_walk_next(counter, &walk, &table))
        return IDTI_WAITING; /* walking it again reports the break */
    uint64_t stamp = idti_acquire(&table.head->stamp);
    if (stamp && stamp <= view->committed)
        return 0;
    return stamp && stamp == view->in_flight ? IDTI_IN_FLIGHT : IDTI_REST;
}

bool idti_scan_next(const idt_counter *counter, idti_scan *scan, idti_table *table) {
    while (!idti_walk_next(counter, &scan->walk, table)) {
        if (scan->walk.broken)
            return false;
        uint32_t chain = scan->sealed;
        if (chain) {
            scan->sealed = 0;
            scan->part = part_of_sealed(counter, scan->view, chain);
        } else if (scan->lane <
                   (scan->lane_end ? scan->lane_end : atomic_load(&counter->state->lane_count))) {
            /* One load gives both chains, so a seal cannot make us meet one twice or miss it. */
            uint64_t chains = atomic_load(&counter->chains[scan->lane++]);
            chain = idti_open_chain(chains);
            scan->sealed = idti_sealed_chain(chains);
            scan->part = IDTI_REST;
        } else {
            return false;
        }
        scan->walk = (idti_walk){.next = scan->part & scan->parts ? chain : 0};
    }
    return true;
}

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

bool idti_census_of(const idt_counter *counter, idti_scan scan, idti_census *census) {
    *census = (idti_census){.oldest_generation = UINT64_MAX, .oldest_ms = UINT64_MAX};
    for (idti_table table; idti_scan_next(counter, &scan, &table);) {
        census->keys += idti_acquire(&table.head->keys) + (idti_acquire(&table.head->zero_count) != 0);
        idti_backlog_copy backlog;
        idti_backlog_read(counter, &table, &backlog);
        idti_key key;
        idti_slot *vacant;
        for (uint64_t delta; idti_backlog_next(counter, &backlog, &key, &delta);)
            census->keys += !idti_table_find(counter, &table, &key, &vacant);
        census->key_words += idti_acquire(&table.head->key_words);
        census->table_bytes += (uint64_t)table.units * IDTI_UNIT;
        census->oldest_generation = least(census->oldest_generation, idti_acquire(&table.head->generation));
        census->oldest_ms = least(census->oldest_ms, idti_acquire(&table.head->born_ms));
    }
    return !scan.walk.broken;
}

int idti_counter_census(const idt_counter *counter, idti_census *census) {
    for (;;) {
        idti_view view = idti_view_begin(counter);
        bool whole = idti_census_of(counter, (idti_scan){.view = &view, .parts = IDTI_WAITING}, census);
        if (idti_view_holds(counter, &view))
            return whole ? IDT_OK : idti_counter_damaged(counter, "table");
    }
}

idti_batch_label idti_counter_label(const idt_counter *counter, uint64_t published) {
    uint64_t words[sizeof(idti_batch_label) / 8];
    for (size_t i = 0; i < sizeof words / 8; i++)
        words[i] = idti_acquire(&counter->state->labels[published & 1][i]);
    idti_batch_label label;
    memcpy(&label, words, sizeof label);
    return label;
}

IDTI_INLINE uint64_t count_in(const idt_counter *counter, const idti_table *table, const idti_key *key) {
    idti_slot *vacant;
    const idti_word *count = idti_table_find(counter, table, key, &vacant);
    return count ? idti_acquire(count) : 0;
}

static bool is_same_key(const idti_key *a, const idti_key *b) {
    return a->hash == b->hash && a->number == b->number && a->length == b->length &&
           (!a->bytes || memcmp(a->bytes, b->bytes, a->length) == 0);
}

/* False if a fold came between. */
static bool sum_table(const idt_counter *counter, const idti_table *table, const idti_key *key, uint64_t *sum,
                      bool *broken) {
    idti_backlog_copy backlog;
    idti_backlog_read(counter, table, &backlog);
    *sum += count_in(counter, table, key);
    idti_key other;
    for (uint64_t delta; idti_backlog_next(counter, &backlog, &other, &delta);)
        *sum += is_same_key(key, &other) ? delta : 0;
    *broken |= backlog.broken;
    return idti_backlog_holds(&backlog);
}

[[gnu::noinline]] static int sum_all_tables(const idt_counter *counter, idti_key key, int64_t *delta,
                                            int64_t *in_flight) {
    for (;;) {
        idti_view view = idti_view_begin(counter);
        idti_scan scan = {.view = &view, .parts = IDTI_WAITING};
        uint64_t sums[2] = {0, 0};
        bool steady = true, broken = false;
        idti_backlogs_end(counter);
        for (idti_table table; steady && idti_scan_next(counter, &scan, &table);)
            steady =
                sum_table(counter, &table, &key, &sums[in_flight && scan.part == IDTI_IN_FLIGHT], &broken);
        if (!steady || !idti_view_holds(counter, &view))
            continue;
        *delta = (int64_t)sums[0];
        if (in_flight)
            *in_flight = (int64_t)sums[1];
        return broken || scan.walk.broken ? idti_counter_damaged(counter, "table") : IDT_OK;
    }
}

IDTI_INLINE bool is_one_open_table(uint64_t chains) {
    return !(chains & ~(uint64_t)(INT32_MAX - IDTI_CHAINED));
}

/* Between flushes a lane has one table at most, and its chains word alone says where. False otherwise, and
 * for the rare key that the quick search cannot rule out. */
IDTI_INLINE bool sum_lane(const idt_counter *counter, uint64_t chains, const idti_key *key, uint64_t *sum) {
    if (idti_unlikely(!is_one_open_table(chains)))
        return false;
    uint32_t chain = (uint32_t)chains;
    idti_word *count;
    if (idti_unlikely(!chain))
        return true;
    idti_table table = idti_table_at(counter, chain);
    if (key->bytes) /* recycled memory may be all records, with no empty slot to end the quick search */
        *sum += count_in(counter, &table, key);
    else if (idti_likely(idti_table_find_quickly(counter, chain, key, &count)))
        *sum += idti_acquire(count);
    else
        return count > &table.head->key_words;
    return true;
}

IDTI_INLINE bool sum_open_tables(const idt_counter *counter, const idti_key *key, int64_t *delta) {
    idti_view view = {.version = atomic_load(&counter->state->version)};
    uint64_t sum = 0;
    for (uint32_t lane = atomic_load(&counter->state->lane_count); lane-- > 0;)
        if (!sum_lane(counter, atomic_load(&counter->chains[lane]), key, &sum))
            return false;
    *delta = (int64_t)sum;
    return idti_view_holds(counter, &view);
}

int idti_counter_pending(const idt_counter *counter, const idti_keys *keys, int64_t *deltas,
                         int64_t *in_flight) {
    if (!counter || (keys->count && !deltas))
        return idti_fail_null("counter or deltas");
    int status = idti_keys_check(counter->key_kind, keys);
    for (size_t i = 0; status == IDT_OK && i < keys->count; i++) {
        idti_key key = idti_key_at(counter, keys, i);
        if (in_flight)
            in_flight[i] = 0;
        if (!sum_open_tables(counter, &key, &deltas[i]))
            status = sum_all_tables(counter, key, &deltas[i], in_flight ? &in_flight[i] : NULL);
    }
    return status;
}

int idt_counter_pending_many(idt_counter *counter, const uint64_t *keys, size_t count, int64_t *deltas) {
    return idti_counter_pending(counter, &(idti_keys){.count = count, .numbers = keys}, deltas, NULL);
}

int idt_counter_pending_many_keys(idt_counter *counter, const void *const *keys, const size_t *lengths,
                                  size_t count, int64_t *deltas) {
    idti_keys all = {.count = count, .are_bytes = true, .bytes = keys, .lengths = lengths};
    return idti_counter_pending(counter, &all, deltas, NULL);
}

[[gnu::noinline]] static int pending_slowly(idt_counter *counter, uint64_t key, int64_t *delta) {
    return idt_counter_pending_many(counter, &key, 1, delta);
}

[[gnu::noinline]] static int pending_in_all_lanes(idt_counter *counter, uint64_t key, int64_t *delta) {
    idti_key hashed = idti_number_key(counter, key);
    return counter->key_kind == IDT_KEY_NUMBER && sum_open_tables(counter, &hashed, delta)
               ? IDT_OK
               : pending_slowly(counter, key, delta);
}

IDTI_INLINE bool sum_near(uint8_t *base, uint32_t lane, uint64_t key, uint32_t hash, uint64_t *sum) {
    uint64_t chains = atomic_load((idti_word *)(base + IDTI_CHAINS_OFFSET) + lane);
    if (idti_unlikely(!is_one_open_table(chains - 1))) /* no table at all borrows from the flags */
        return false;
    idti_slot *slot = idti_hashed_slot(base, (uint32_t)chains, hash);
    if (!idti_number_is_near(&slot, key))
        return false;
    *sum += idti_acquire(&slot->count);
    return true;
}

/* A busy key is near its home in every lane. With a constant number of them, this has no loop. */
IDTI_INLINE int pending_near(idt_counter *counter, uint8_t *base, uint64_t key, int64_t *delta,
                             uint64_t version, uint32_t lanes) {
    uint32_t hash = idti_number_key(counter, key).hash;
    uint64_t sum = 0;
    if (idti_unlikely(!sum_near(base, 0, key, hash, &sum) ||
                      (lanes == 2 && !sum_near(base, 1, key, hash, &sum)) ||
                      atomic_load(&((idti_counter_state *)(base + IDTI_STATE_OFFSET))->version) != version))
        return pending_in_all_lanes(counter, key, delta);
    *delta = (int64_t)sum;
    return IDT_OK;
}

[[gnu::noinline]] static int pending_in_two_lanes(idt_counter *counter, uint64_t key, int64_t *delta,
                                                  uint64_t version) {
    return pending_near(counter, counter->base, key, delta, version, 2);
}

int idt_counter_pending(idt_counter *counter, uint64_t key, int64_t *delta) {
    if (idti_unlikely(!counter || !delta))
        return pending_slowly(counter, key, delta);
    uint8_t *base = counter->number_base;
    idti_counter_state *state = (idti_counter_state *)(base + IDTI_STATE_OFFSET);
    uint64_t version = atomic_load(&state->version);
    uint32_t lanes = atomic_load(&state->lane_count);
    if (idti_likely(lanes == 1))
        return pending_near(counter, base, key, delta, version, 1);
    return lanes == 2 ? pending_in_two_lanes(counter, key, delta, version)
                      : pending_in_all_lanes(counter, key, delta);
}

int idt_counter_pending_key(idt_counter *counter, const void *key, size_t length, int64_t *delta) {
    return idt_counter_pending_many_keys(counter, &key, &length, 1, delta);
}
