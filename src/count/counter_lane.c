#include "count/counter_lane.h"

#include "base/deadline.h"
#include "base/region.h"
#include "count/counter_arena.h"
#include "count/counter_backlog.h"

/* The largest table whose records a slot can address. */
enum {
    MAX_TABLE_UNITS = 1 << 18
};

enum {
    MOST_WARMED_ORDER = 17 /* 2 MiB */
};

static int add_lane(idt_counter *counter, uint32_t lane) {
    if (lane >= counter->lane_limit)
        return idti_fail(IDT_ERR_BUSY, "all %u lanes are held by calls in progress", counter->lane_limit);
    uint64_t offset = (uint64_t)((uint8_t *)&counter->lanes[lane] - counter->base);
    int status = offset % IDTI_UNIT ? IDT_OK : idti_region_reserve(counter->fd, offset, IDTI_UNIT);
    if (status == IDT_OK)
        atomic_compare_exchange_strong(&counter->state->lane_count, &lane, lane + 1);
    return status;
}

static bool is_home_of_another(const idt_counter *counter, uint32_t lane, unsigned processor) {
    unsigned resident = idti_acquire(&counter->lanes[lane].processor);
    return lane == 0 || (resident != processor && idti_home_lane(counter, resident) == lane);
}

/* A table that a processor moves into is not in its cache. Reading it through costs far less than a miss for
 * each add, if it is small enough to stay there. */
static void warm_table(const idt_counter *counter, uint32_t lane) {
    uint32_t chain = idti_lane_chain(counter, lane);
    idti_table table = idti_table_at(counter, chain);
    if (!idti_is_direct(chain) || table.order > MOST_WARMED_ORDER)
        return;
    for (size_t i = 0; i < idti_table_slots(&table); i += 64 / sizeof(idti_slot))
        (void)*(volatile idti_word *)&table.slots[i].key;
}

/* Every processor starts at home in lane 0, and moves out when it finds its lane held. So there are only as
 * many lanes as processors that collide, plus writers that are off their processor in mid-call. */
int idti_lane_borrow(idt_counter *counter, uint32_t *lane) {
    unsigned processor = idti_processor(counter->processor_place) % IDTI_HOMES;
    *lane = idti_home_lane(counter, processor);
    bool at_home = idti_lane_try(counter, *lane);
    if ((*lane || !at_home) && !idti_acquire(&counter->state->spread))
        idti_release(&counter->state->spread, true);
    if (at_home)
        return IDT_OK;
    int status = IDT_OK;
    for (*lane = 1;; ++*lane) {
        if (*lane >= atomic_load(&counter->state->lane_count) &&
            (status = add_lane(counter, *lane)) != IDT_OK)
            break;
        if (!idti_acquire(&counter->lanes[*lane].holder) && !is_home_of_another(counter, *lane, processor) &&
            idti_lane_try(counter, *lane)) {
            idti_release(&counter->lanes[*lane].processor, processor);
            idti_release(&counter->state->homes[processor], (uint16_t)*lane);
            warm_table(counter, *lane);
            return IDT_OK;
        }
    }
    while (*lane > 0)
        if (idti_lane_try(counter, --*lane))
            return IDT_OK;
    return status;
}

/* What a new table must hold. */
typedef struct demand {
    uint64_t keys;
    uint64_t words_per_key; /* on average */
    uint64_t extra_words;
} demand;

static demand demand_like(uint64_t keys, uint64_t key_words, const idti_key *key) {
    return (demand){keys, keys ? (key_words + keys - 1) / keys : 0,
                    key->bytes ? idti_record_words(key->length) : 0};
}

static uint64_t shape(const idt_counter *counter, const demand *wanted, unsigned *order) {
    *order = counter->key_kind == IDT_KEY_NUMBER ? 12 : IDTI_MIN_ORDER; /* 2^12 slots fill one unit */
    while (*order <= IDTI_MAX_ORDER && idti_table_limit(*order) < wanted->keys)
        ++*order;
    /* Records get room for all the slots, lest they fill first; the smallest table is one unit regardless. */
    uint64_t records = wanted->keys ? idti_table_limit(*order) * wanted->words_per_key : 0;
    uint64_t words = (UINT64_C(2) << *order) + idti_backlog_words(counter->key_kind, *order) + records +
                     wanted->extra_words;
    return (words + IDTI_UNIT_WORDS - 1) / IDTI_UNIT_WORDS;
}

static int claim_table(idt_counter *counter, uint32_t lane, const demand *wanted, uint64_t most_units,
                       idti_table *table) {
    unsigned order;
    uint64_t units = shape(counter, wanted, &order);
    if (order > IDTI_MAX_ORDER || units > most_units)
        return IDT_ERR_FULL;
    uint32_t unit;
    int status = idti_arena_claim(counter, lane, (uint32_t)units, &unit);
    if (status != IDT_OK)
        return status;
    *table = idti_table_at(counter, idti_table_reference(unit, order));
    table->units = (uint32_t)units;
    idti_release(&table->head->units, units);
    return IDT_OK;
}

/* A table as near to the demand as there is room for. */
static int claim_any_table(idt_counter *counter, uint32_t lane, demand wanted, idti_table *table) {
    uint64_t most_units = counter->max_bytes / IDTI_UNIT / 16;
    if (most_units > MAX_TABLE_UNITS)
        most_units = MAX_TABLE_UNITS;
    for (;; wanted.keys /= 2) {
        unsigned order;
        if (shape(counter, &wanted, &order) == 1)
            wanted.keys = 0;
        int status = claim_table(counter, lane, &wanted, wanted.keys ? most_units : 1, table);
        if (status == IDT_OK || wanted.keys == 0)
            return status;
    }
}

/* Makes `table` the head of the open chain, which was `old`. Fails, and frees it, if take has sealed that. */
static bool link_table(idt_counter *counter, uint32_t lane, uint32_t old, const idti_table *table) {
    uint32_t reference = idti_table_reference(table->unit, table->order) |
                         (idti_acquire(&table->head->next) ? IDTI_CHAINED : 0) |
                         (idti_backlog_suits(counter, table) ? IDTI_DELAYING : 0);
    uint64_t chains = atomic_load(&counter->chains[lane]);
    while (idti_open_chain(chains) == old)
        if (atomic_compare_exchange_weak(&counter->chains[lane], &chains, chains >> 32 << 32 | reference))
            return true;
    idti_arena_free(counter, table->unit, table->units);
    return false;
}

static int begin_chain(idt_counter *counter, uint32_t lane, const idti_key *key) {
    /* This writer has seen the seal. Take would otherwise have to catch a busy lane free. */
    uint64_t chains = atomic_load(&counter->chains[lane]);
    if (idti_sealed_chain(chains) && !(chains & IDTI_SETTLED)) /* fails only if that chain is gone */
        atomic_compare_exchange_strong(&counter->chains[lane], &chains, chains | IDTI_SETTLED);
    idti_lane *self = &counter->lanes[lane];
    demand wanted = demand_like((uint32_t)idti_acquire(&self->last_keys),
                                (uint32_t)idti_acquire(&self->last_key_words), key);
    uint32_t earlier_keys = (uint32_t)idti_acquire(&self->earlier_keys);
    if (wanted.keys && wanted.keys < earlier_keys) /* a lane that was idle starts small */
        wanted.keys = earlier_keys;
    idti_table table;
    int status = claim_any_table(counter, lane, wanted, &table);
    if (status != IDT_OK)
        return status;
    idti_release(&table.head->generation, atomic_load(&counter->state->generation));
    idti_release(&table.head->born_ms, idti_read_ns(CLOCK_REALTIME) / IDTI_NS_PER_MS);
    link_table(counter, lane, 0, &table);
    return IDT_OK;
}

/* Replaces the full table by a larger copy. Near max_bytes there is no room for both, and it stays behind a
 * new table of whatever size can be had. */
static int grow_chain(idt_counter *counter, uint32_t lane, uint32_t chain, const idti_table *full,
                      const idti_key *key) {
    uint64_t keys = idti_acquire(&full->head->keys);
    demand wanted = demand_like(keys, idti_acquire(&full->head->key_words), key), larger = wanted;
    larger.keys = 2 * keys > idti_table_limit(full->order) ? 2 * keys : idti_table_limit(full->order);
    idti_table table;
    bool copied = claim_table(counter, lane, &larger, MAX_TABLE_UNITS, &table) == IDT_OK;
    if (copied) {
        idti_table_copy(counter, full, &table);
        idti_release(&table.head->next, idti_acquire(&full->head->next));
    } else {
        int status = claim_any_table(counter, lane, wanted, &table);
        if (status != IDT_OK)
            return status;
        idti_release(&table.head->next, chain);
    }
    idti_release(&table.head->generation, idti_acquire(&full->head->generation));
    idti_release(&table.head->born_ms, idti_acquire(&full->head->born_ms));
    if (link_table(counter, lane, chain, &table) && copied)
        idti_arena_free(counter, full->unit, full->units);
    return IDT_OK;
}

int idti_lane_add(idt_counter *counter, uint32_t lane, const idti_key *key, uint64_t delta) {
    for (int status = IDT_OK;;) {
        if (status != IDT_OK)
            return status;
        uint32_t chain = idti_lane_chain(counter, lane);
        if (chain & IDTI_DELAYING && idti_backlog_add(counter, chain, key, delta))
            return IDT_OK;
        if (!idti_is_direct(chain)) {
            status = chain ? idti_backlog_fold(counter, lane, chain, true) : begin_chain(counter, lane, key);
            continue;
        }
        idti_walk walk = {.next = chain};
        idti_table newest, older;
        idti_slot *vacant = NULL, *unused;
        if (!idti_walk_next(counter, &walk, &newest))
            return idti_counter_damaged(counter, "table");
        idti_word *count = idti_table_find(counter, &newest, key, &vacant);
        while (!count && idti_walk_next(counter, &walk, &older))
            count = idti_table_find(counter, &older, key, &unused);
        if (count) {
            idti_word_add(count, delta);
            return IDT_OK;
        }
        if (idti_table_insert(&newest, vacant, key, delta))
            return IDT_OK;
        status = grow_chain(counter, lane, chain, &newest, key);
    }
}
