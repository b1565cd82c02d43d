#include "count/counter_backlog.h"

enum {
    MOVING_SHIFT = 16 /* the moving entry is its first word + 1, or 0 */
};

static size_t words_used(uint64_t state) {
    size_t used = (uint16_t)state;
    return used < IDTI_BACKLOG_WORDS ? used : IDTI_BACKLOG_WORDS - 1;
}

static size_t moving_entry(uint64_t state) {
    return (uint16_t)(state >> MOVING_SHIFT);
}

/* Returns where the next entry starts, or 0 if this one is damaged. Nobody may be writing `words`. */
IDTI_INLINE size_t entry_key(uint32_t kind, const uint64_t *words, size_t at, size_t used, idti_key *key) {
    const uint64_t *entry = words + at;
    size_t next = at + IDTI_ENTRY_KEY + 1;
    if (idti_unlikely(next > used))
        return 0;
    *key = (idti_key){.hash = (uint32_t)entry[IDTI_ENTRY_HASH]};
    if (kind == IDT_KEY_NUMBER) {
        key->number = entry[IDTI_ENTRY_KEY];
        return next;
    }
    key->hash |= 1;
    key->bytes = (const uint8_t *)(words + next);
    key->length = entry[IDTI_ENTRY_KEY];
    next += (key->length + 7) / 8;
    return idti_likely(idti_byte_key_fits(kind, key->bytes, key->length) && next <= used) ? next : 0;
}

/* Twice the room that a fold needs: each writer that dies in it may waste that of one key. */
bool idti_backlog_suits(const idt_counter *counter, const idti_table *table) {
    if (!idti_backlog_words(counter->key_kind, table->order) || idti_acquire(&counter->state->is_read) ||
        idti_acquire(&table->head->next) ||
        idti_acquire(&table->head->keys) + UINT64_C(2) * IDTI_BACKLOG_KEYS > idti_table_limit(table->order))
        return false;
    uint64_t words = idti_records_start(table) + idti_acquire(&table->head->key_words);
    return counter->key_kind == IDT_KEY_NUMBER ||
           words + UINT64_C(2) * IDTI_BACKLOG_WORDS <= (uint64_t)table->units * IDTI_UNIT_WORDS;
}

/* The key's count, which is made 0 if the key is new. NULL after damage. */
IDTI_INLINE idti_word *count_of_key(const idt_counter *counter, const idti_table *table,
                                    const idti_key *key) {
    idti_slot *vacant = NULL;
    idti_word *count = idti_table_find(counter, table, key, &vacant);
    return count ? count : idti_table_insert(table, vacant, key, 0) ? &vacant->count : NULL;
}

[[gnu::noinline]] static idti_word *count_of_entry(const idt_counter *counter, const idti_table *table,
                                                   size_t at, size_t used) {
    idti_key key;
    const uint64_t *words = (const uint64_t *)idti_backlog_of(table)->words;
    return entry_key(counter->key_kind, words, at, used, &key) ? count_of_key(counter, table, &key) : NULL;
}

/* Invariant 3. `state` is the backlog's as it would be with its first entry moving. */
IDTI_INLINE void move_entry(idti_backlog *backlog, uint64_t state, size_t at, idti_word *count) {
    uint64_t sum = idti_acquire(count) + ((const uint64_t *)backlog->words)[at + IDTI_ENTRY_DELTA];
    idti_release(&backlog->words[at + IDTI_ENTRY_SUM], sum);
    idti_release(&backlog->state, state + (at << MOVING_SHIFT));
    idti_release(count, sum);
}

/* This and the next move the entries from `at` on into the slots. False after damage. */
static bool fold_numbers(const idt_counter *counter, const idti_table *table, size_t at, uint64_t state) {
    idti_slot *slots = table->slots;
    idti_backlog *backlog = idti_backlog_of(table);
    const uint64_t *words = (const uint64_t *)backlog->words;
    unsigned shift = 32 - table->order;
    size_t used = words_used(state);
    for (; at + IDTI_ENTRY_KEY < used; at += IDTI_ENTRY_KEY + 1) {
        idti_key key = {.hash = (uint32_t)words[at + IDTI_ENTRY_HASH], .number = words[at + IDTI_ENTRY_KEY]};
        idti_slot *slot = &slots[key.hash >> shift];
        idti_word *count = &slot->count;
        if (idti_unlikely(idti_acquire(&slot->key) != key.number) &&
            !(count = count_of_key(counter, table, &key)))
            return false;
        move_entry(backlog, state, at, count);
    }
    return at == used;
}

/* An entry, and the slot that is likely to be its key's. */
typedef struct guess {
    const uint64_t *key; /* the entry's record */
    size_t last;         /* the index of that record's last word */
    idti_slot *slot;
    size_t record;
} guess;

/* The slots are here by now, so their records can be asked for. A key's likely slot is its home or else the
 * next, chosen without a branch, which would often be guessed wrong. Returns the end of the list, or NULL
 * after damage. */
[[gnu::noinline]] static guess *guess_slots(const idti_table *table, size_t at, size_t used, guess *next) {
    idti_slot *slots = table->slots;
    const uint64_t *keys = (const uint64_t *)idti_backlog_of(table)->words + IDTI_ENTRY_KEY;
    const uint64_t *key = keys + at, *end = keys + used;
    unsigned shift = 32 - table->order;
    for (; key < end; next++) {
        uint32_t hash = (uint32_t)key[IDTI_ENTRY_HASH - IDTI_ENTRY_KEY], home = hash >> shift;
        idti_slot *slot =
            &slots[(home + (idti_acquire(&slots[home].key) >> 32 != hash)) & UINT32_MAX >> shift];
        size_t record = (uint32_t)idti_acquire(&slot->key), last = ((uint16_t)*key + 7u) / 8;
        __builtin_prefetch(&slots->key + record);
        __builtin_prefetch(&slots->key + record + last);
        *next = (guess){key, last, slot, record};
        key += IDTI_ENTRY_KEY + 1 + last;
    }
    return key == end ? next : NULL;
}

/* Keys of up to 24 bytes need no loop. The empty key is compared beyond both its ends, which at worst sends
 * it the long way. */
IDTI_INLINE bool same_records(const uint64_t *record, const uint64_t *other, size_t last) {
    uint64_t difference = (record[0] ^ other[0]) | (record[1] ^ other[1]) |
                          ((record + last)[-1] ^ (other + last)[-1]) | (record[last] ^ other[last]);
    for (size_t i = 2; idti_unlikely(i + 1 < last); i++)
        difference |= record[i] ^ other[i];
    return difference == 0;
}

[[gnu::noinline]] static bool fold_records(const idt_counter *counter, const idti_table *table, size_t at,
                                           uint64_t state) {
    guess guesses[IDTI_BACKLOG_WORDS / (IDTI_ENTRY_KEY + 1)];
    size_t used = words_used(state), last_record = (size_t)table->units * IDTI_UNIT_WORDS - 2;
    const guess *end = guess_slots(table, at, used, guesses);
    if (!end)
        return false;
    const uint64_t *records = (const uint64_t *)table->words;
    idti_backlog *backlog = idti_backlog_of(table);
    for (const guess *next = guesses; next < end; next++) {
        idti_word *count = &next->slot->count;
        at = (size_t)(next->key - (const uint64_t *)backlog->words) - IDTI_ENTRY_KEY;
        if (idti_unlikely(next->record - 1 >= last_record - next->last ||
                          !same_records(records + next->record, next->key, next->last)) &&
            !(count = count_of_entry(counter, table, at, used)))
            return false;
        move_entry(backlog, state, at, count);
    }
    return true;
}

static bool fold(const idt_counter *counter, const idti_table *table) {
    idti_backlog *backlog = idti_backlog_of(table);
    const uint64_t *words = (const uint64_t *)backlog->words;
    uint64_t state = idti_acquire(&backlog->state);
    size_t at = 0, used = words_used(state);
    if (moving_entry(state)) {
        size_t moving = moving_entry(state) - 1;
        idti_word *count = count_of_entry(counter, table, moving, used);
        if (!count)
            return false;
        idti_release(count, words[moving + IDTI_ENTRY_SUM]);
        at = entry_key(counter->key_kind, words, moving, used, &(idti_key){});
    }
    uint64_t folding = (state >> 32 << 32) + (1 << MOVING_SHIFT) + used;
    if (!(counter->key_kind == IDT_KEY_NUMBER ? fold_numbers(counter, table, at, folding)
                                              : fold_records(counter, table, at, folding)))
        return false;
    idti_release(&backlog->state, ((state >> 32) + 1) << 32);
    return true;
}

int idti_backlog_fold(idt_counter *counter, uint32_t lane, uint32_t chain, bool go_on) {
    idti_table table;
    if (!idti_walk_next(counter, &(idti_walk){.next = idti_open_chain(chain)}, &table) ||
        !fold(counter, &table))
        return idti_counter_damaged(counter, "table");
    if (!go_on || !idti_backlog_suits(counter, &table))
        atomic_fetch_and(&counter->chains[lane], ~(uint64_t)IDTI_DELAYING);
    return IDT_OK;
}

void idti_backlogs_end(const idt_counter *counter) {
    if (!idti_acquire(&counter->state->is_read))
        idti_release(&counter->state->is_read, true); /* pairs with idti_backlog_suits */
}

void idti_backlog_read(const idt_counter *counter, const idti_table *table, idti_backlog_copy *copy) {
    memset(copy, 0, offsetof(idti_backlog_copy, words));
    if (!idti_backlog_words(counter->key_kind, table->order))
        return;
    const idti_backlog *backlog = idti_backlog_of(table);
    copy->state_word = &backlog->state;
    copy->state = idti_acquire(&backlog->state);
    copy->used = words_used(copy->state);
    for (size_t i = 0; i < copy->used; i++)
        copy->words[i] = idti_acquire(&backlog->words[i]);
    if (!moving_entry(copy->state))
        return;
    idti_key key;
    idti_slot *vacant;
    size_t moving = moving_entry(copy->state) - 1;
    size_t next = entry_key(counter->key_kind, copy->words, moving, copy->used, &key);
    copy->moving_count = next ? idti_table_find(counter, table, &key, &vacant) : NULL;
    copy->broken = !copy->moving_count;
    if (copy->broken)
        return;
    copy->moving_count_was = idti_acquire(copy->moving_count);
    copy->next = copy->moving_count_was == copy->words[moving + IDTI_ENTRY_SUM] ? next : moving;
}

bool idti_backlog_next(const idt_counter *counter, idti_backlog_copy *copy, idti_key *key, uint64_t *delta) {
    size_t at = copy->next;
    if (copy->broken || at >= copy->used)
        return false;
    copy->next = entry_key(counter->key_kind, copy->words, at, copy->used, key);
    copy->broken = !copy->next;
    *delta = copy->words[at + IDTI_ENTRY_DELTA];
    return !copy->broken;
}

bool idti_backlog_holds(const idti_backlog_copy *copy) {
    return !copy->state_word ||
           ((!copy->moving_count || idti_acquire(copy->moving_count) == copy->moving_count_was) &&
            idti_acquire(copy->state_word) >> MOVING_SHIFT == copy->state >> MOVING_SHIFT);
}
