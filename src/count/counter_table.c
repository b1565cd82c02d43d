#include "count/counter_table.h"

bool idti_walk_next(const idt_counter *counter, idti_walk *walk, idti_table *table) {
    uint32_t reference = walk->next;
    if (!reference)
        return false;
    /* Pairs with the raise in idti_arena_claim: the file was that long before any table lay there. */
    uint32_t extent = idti_acquire(&counter->state->extent);
    walk->next = 0;
    walk->broken = true;
    if (reference >> 6 < counter->first_unit || reference >> 6 >= extent)
        return false;
    *table = idti_table_at(counter, reference);
    uint64_t units = idti_acquire(&table->head->units);
    uint64_t fixed_words = 2 * idti_table_slots(table) + idti_backlog_words(counter->key_kind, table->order);
    if (table->order < IDTI_MIN_ORDER || table->order > IDTI_MAX_ORDER || units > extent - table->unit ||
        units * IDTI_UNIT_WORDS < fixed_words || walk->units + units > extent)
        return false;
    if (idti_acquire(&table->head->empty0) ||
        idti_acquire(&table->head->keys) > idti_table_limit(table->order) ||
        idti_acquire(&table->head->key_words) > units * IDTI_UNIT_WORDS - fixed_words)
        return false;
    table->units = (uint32_t)units;
    walk->units += table->units;
    walk->next = reference & IDTI_CHAINED ? (uint32_t)idti_acquire(&table->head->next) : 0;
    walk->broken = false;
    return true;
}

/* Moves the keys whose counts are above `bar`, or else the others, and returns how many. Slots go by the
 * hash's top bits, so both tables are passed in order. */
static uint64_t copy_slots(const idt_counter *counter, const idti_table *from, const idti_table *to,
                           uint64_t bar, bool above) {
    bool numbers = counter->key_kind == IDT_KEY_NUMBER;
    uint64_t records_moved = numbers ? 0 : idti_records_start(to) - idti_records_start(from), keys = 0;
    for (size_t i = IDTI_FIRST_SLOT; i < idti_table_slots(from); i++) {
        uint64_t key = idti_acquire(&from->slots[i].key), count = idti_acquire(&from->slots[i].count);
        if ((count > bar) != above || !key)
            continue;
        size_t index =
            idti_home_slot(numbers ? idti_number_key(counter, key).hash : (uint32_t)(key >> 32), to->order);
        while (idti_acquire(&to->slots[index].key))
            index = index + 1 < idti_table_slots(to) ? index + 1 : IDTI_FIRST_SLOT;
        idti_release(&to->slots[index].count, count);
        idti_release(&to->slots[index].key, key + records_moved);
        keys++;
    }
    return keys;
}

void idti_table_copy(const idt_counter *counter, const idti_table *from, const idti_table *to) {
    uint64_t key_words = idti_acquire(&from->head->key_words), total = 0;
    for (size_t i = 0; i < key_words; i++)
        idti_release(&to->words[idti_records_start(to) + i],
                     idti_acquire(&from->words[idti_records_start(from) + i]));
    for (size_t i = IDTI_FIRST_SLOT; i < idti_table_slots(from); i++)
        total += idti_acquire(&from->slots[i].count);
    /* The busier keys go first, and so get their home slots. */
    uint64_t bar = total >> from->order, keys = copy_slots(counter, from, to, bar, true);
    idti_release(&to->head->keys, keys + copy_slots(counter, from, to, bar, false));
    idti_release(&to->head->key_words, key_words);
    idti_release(&to->head->zero_count, idti_acquire(&from->head->zero_count));
}
