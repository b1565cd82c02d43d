/* A large table's backlog: adds that are accepted and not yet in its slots. An add only asks memory for its
 * slot and is written down here; a few dozen are then folded in together, when their slots have arrived.
 *
 * 1. While the chains word says IDTI_DELAYING, the open chain is one table with room for all the keys of a
 *    full backlog, so a fold needs no growth, and only a fold writes its slots. Otherwise its backlog is
 *    empty. A table may be sealed with a backlog, which then stays as it is.
 * 2. `state` is the number of folds << 32, the entry that is moving << 16, and the words in use. An add takes
 *    effect when the words in use cover it.
 * 3. A fold writes into an entry what its key's count will be, names it as moving, and stores that count. So
 *    the entries before it are in the slots, it is there if the count has that value, and a writer that finds
 *    a fold begun can go on from it.
 * 4. A reader tries again if a fold went on meanwhile. It first sets `is_read`, which ends the delaying at
 *    the next fold, so it is not starved.
 *
 * Every word is stored with release, and readers load it with acquire. The lane's holder, as the one writer,
 * reads the entries plainly.
 */
#ifndef IDT_COUNT_COUNTER_BACKLOG_H
#define IDT_COUNT_COUNTER_BACKLOG_H

#include "count/counter_table.h"

/* The words of an entry. Its key is a number or a record. */
enum {
    IDTI_ENTRY_DELTA,
    IDTI_ENTRY_SUM,
    IDTI_ENTRY_HASH,
    IDTI_ENTRY_KEY
};

enum {
    IDTI_BACKLOG_LIMIT = 256, /* with this many words in use, it is folded */
    /* Longer folds would give more adds a second, but take over a microsecond when most keys are new. */
    IDTI_BACKLOG_NUMBERS = 24,
    IDTI_BACKLOG_KEYS = IDTI_BACKLOG_LIMIT / (IDTI_ENTRY_KEY + 1)
};

typedef struct idti_backlog {
    idti_word state;
    idti_word words[IDTI_BACKLOG_WORDS - 1];
} idti_backlog;

static_assert(IDTI_BACKLOG_LIMIT + IDTI_ENTRY_KEY + 1 + IDT_KEY_MAX / 8 < IDTI_BACKLOG_WORDS,
              "the last entry may have the longest key");

IDTI_INLINE idti_backlog *idti_backlog_of(const idti_table *table) {
    return (idti_backlog *)(table->slots + idti_table_slots(table));
}

/* For the holder of a lane whose chain is delaying. False if the backlog must be folded first. */
IDTI_INLINE bool idti_backlog_add(const idt_counter *counter, uint32_t chain, const idti_key *key,
                                  uint64_t delta) {
    idti_slot *slots = (idti_slot *)idti_table_start(counter, idti_open_chain(chain));
    idti_prefetch_run(slots + (key->hash >> chain % 32));
    idti_backlog *backlog = (idti_backlog *)(slots + (UINT32_MAX >> chain % 32) + 1);
    uint64_t state = idti_acquire(&backlog->state);
    uint32_t limit = key->bytes ? IDTI_BACKLOG_LIMIT : IDTI_BACKLOG_NUMBERS * (IDTI_ENTRY_KEY + 1);
    if (idti_unlikely((uint32_t)state >= limit))
        return false;
    idti_word *entry = backlog->words + (uint32_t)state;
    idti_release(&entry[IDTI_ENTRY_DELTA], delta);
    idti_release(&entry[IDTI_ENTRY_HASH], key->hash);
    if (key->bytes)
        idti_record_write(&entry[IDTI_ENTRY_KEY], key);
    else
        idti_release(&entry[IDTI_ENTRY_KEY], key->number);
    idti_release(&backlog->state, state + IDTI_ENTRY_KEY + (key->bytes ? idti_record_words(key->length) : 1));
    return true;
}

/* Should adds to this table, whose backlog is empty, be delayed? */
bool idti_backlog_suits(const idt_counter *counter, const idti_table *table);

/* Empties the backlog of a borrowed lane's delaying chain. Unless `go_on` and that still suits the table, it
 * ends the delaying. */
int idti_backlog_fold(idt_counter *counter, uint32_t lane, uint32_t chain, bool go_on);

/* What a reader must add to the slots of a table, which need not have a backlog. */
typedef struct idti_backlog_copy {
    const idti_word *state_word, *moving_count;
    uint64_t state, moving_count_was;
    size_t next, used;
    bool broken; /* in a copy and a view that both hold, this means damage */
    uint64_t words[IDTI_BACKLOG_WORDS];
} idti_backlog_copy;

/* Call this before each try at reading an open chain. It lasts until the next take. */
void idti_backlogs_end(const idt_counter *counter);

/* Make the copy, then read the slots, then see whether the copy still holds. */
void idti_backlog_read(const idt_counter *counter, const idti_table *table, idti_backlog_copy *copy);
bool idti_backlog_next(const idt_counter *counter, idti_backlog_copy *copy, idti_key *key, uint64_t *delta);
bool idti_backlog_holds(const idti_backlog_copy *copy);

#endif
