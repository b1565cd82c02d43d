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
    if (table->order < IDTI_MIN_ORDER || table->order > IDTI_MAX_ORDER || units > extent - table->unit ||
        units * IDTI_UNIT < idti_table_slots(table) * sizeof(idti_slot) || walk->units + units > extent)
        return false;
    if (idti_acquire(&table->head->empty0) ||
        idti_acquire(&table->head->keys) > idti_table_limit(table->order) ||
        idti_acquire(&table->head->key_words) > units * IDTI_UNIT_WORDS - 2 * idti_table_slots(table))
        return false;
    table->units = (uint32_t)units;
    walk->units += table->units;
    walk->next = reference & IDTI_CHAINED ? (uint32_t)idti_acquire(&table->head->next) : 0;
    walk->broken = false;
    return true;
}

void idti_table_copy(const idt_counter *counter, const idti_table *from, const idti_table *to) {
    size_t from_slots = idti_table_slots(from), to_slots = idti_table_slots(to);
    uint64_t key_words = idti_acquire(&from->head->key_words);
    for (size_t i = 0; i < key_words; i++)
        idti_release(&to->words[2 * to_slots + i], idti_acquire(&from->words[2 * from_slots + i]));

    /* Slots go by the hash's top bits, so both tables are passed in order. */
    bool numbers = counter->key_kind == IDT_KEY_NUMBER;
    uint64_t records_moved = numbers ? 0 : 2 * (to_slots - from_slots), keys = 0;
    for (size_t i = IDTI_FIRST_SLOT; i < from_slots; i++) {
        uint64_t key = idti_acquire(&from->slots[i].key);
        if (!key)
            continue;
        size_t index =
            idti_home_slot(numbers ? idti_number_key(counter, key).hash : (uint32_t)(key >> 32), to->order);
        while (idti_acquire(&to->slots[index].key))
            index = index + 1 < to_slots ? index + 1 : IDTI_FIRST_SLOT;
        idti_release(&to->slots[index].count, idti_acquire(&from->slots[i].count));
        idti_release(&to->slots[index].key, key + records_moved);
        keys++;
    }
    idti_release(&to->head->keys, keys);
    idti_release(&to->head->key_words, key_words);
    idti_release(&to->head->zero_count, idti_acquire(&from->head->zero_count));
}
