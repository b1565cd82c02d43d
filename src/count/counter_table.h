/* A lane's hash table: open addressing with linear probing, one writer, any readers, no deletion.
 *
 * A table is 2^order slots, of which the first few are its head. For number keys a slot's key is the number,
 * and 0, which marks an empty slot, is counted in the head. For other keys it is the top half of the hash
 * above the offset of a record, which lies after the slots: the length, then the bytes, padded with zeros.
 */
#ifndef IDT_COUNT_COUNTER_TABLE_H
#define IDT_COUNT_COUNTER_TABLE_H

#include "base/hash.h"
#include "count/counter.h"

#define IDTI_INLINE static inline __attribute__((always_inline))

typedef struct idti_slot {
    idti_word key;
    idti_word count;
} idti_slot;

typedef struct idti_table_head {
    idti_word next; /* an older table of the chain, where there was no room for one large table */
    idti_word units;
    idti_word stamp;      /* in a sealed chain's first table: its batch number, or 0 */
    idti_word generation; /* when the chain began */
    idti_word born_ms;
    _Alignas(64) idti_word keys; /* like key_words, too high by one add if a writer died in it */
    idti_word key_words;
    idti_word zero_count;
} idti_table_head;

enum {
    IDTI_FIRST_SLOT = sizeof(idti_table_head) / sizeof(idti_slot),
    IDTI_MIN_ORDER = 9,
    IDTI_MAX_ORDER = 29,
    IDTI_UNIT_WORDS = IDTI_UNIT / 8,
    /* A reference to a table is its first unit << 6, this flag if it has a next, and its order. */
    IDTI_CHAINED = 32
};

typedef struct idti_table {
    union {
        idti_table_head *head;
        idti_slot *slots;
        idti_word *words;
    };
    unsigned order;
    uint32_t unit;
    uint32_t units;
} idti_table;

typedef struct idti_key {
    uint64_t hash;
    uint64_t number;
    const uint8_t *bytes; /* NULL for a number */
    size_t length;
} idti_key;

IDTI_INLINE idti_key idti_number_key(const idt_counter *counter, uint64_t number) {
    return (idti_key){.hash = idti_hash_number(number, counter->seed), .number = number};
}

IDTI_INLINE idti_key idti_byte_key(const idt_counter *counter, const void *bytes, size_t length) {
    if (!bytes)
        __builtin_unreachable();
    return (idti_key){
        .hash = idti_hash_bytes(bytes, length, counter->seed), .bytes = bytes, .length = length};
}

IDTI_INLINE idti_key idti_key_at(const idt_counter *counter, const idti_keys *keys, size_t index) {
    return keys->are_bytes ? idti_byte_key(counter, keys->bytes[index], keys->lengths[index])
                           : idti_number_key(counter, keys->numbers[index]);
}

/* For a reference out of a chains word, which open has checked. `units` is not filled in. */
IDTI_INLINE idti_table idti_table_at(const idt_counter *counter, uint32_t reference) {
    uint32_t unit = reference >> 6;
    return (idti_table){.slots = (idti_slot *)(counter->base + (size_t)unit * IDTI_UNIT),
                        .order = reference & (IDTI_CHAINED - 1),
                        .unit = unit};
}

IDTI_INLINE size_t idti_table_slots(const idti_table *table) {
    return (size_t)1 << table->order;
}

/* Five eighths full at most, so that a key costs 26 to 52 bytes. */
IDTI_INLINE uint64_t idti_table_limit(unsigned order) {
    return UINT64_C(5) << (order - 3);
}

IDTI_INLINE size_t idti_home_slot(uint64_t hash, unsigned order) {
    size_t index = hash >> (64 - order);
    return index < IDTI_FIRST_SLOT ? IDTI_FIRST_SLOT : index;
}

IDTI_INLINE size_t idti_record_words(size_t length) {
    return 1 + (length + 7) / 8;
}

/* The last word of a record, for a length that is no multiple of 8. */
IDTI_INLINE uint64_t idti_tail_word(const uint8_t *bytes, size_t length) {
    uint64_t word = 0;
    if (length < 8) {
        for (size_t i = 0; i < length; i++)
            word |= (uint64_t)bytes[i] << 8 * i;
        return word;
    }
    memcpy(&word, bytes + length - 8, 8);
    return word >> (64 - length % 8 * 8);
}

/* The record that a slot names, or NULL if one of this length would reach past the file. */
IDTI_INLINE const idti_word *idti_record(const idt_counter *counter, const idti_table *table,
                                         uint64_t slot_key, size_t length) {
    uint64_t end = (uint64_t)table->unit * IDTI_UNIT_WORDS + (uint32_t)slot_key + idti_record_words(length);
    bool inside = end <= (uint64_t)idti_acquire(&counter->state->extent) * IDTI_UNIT_WORDS;
    return inside ? table->words + (uint32_t)slot_key : NULL;
}

IDTI_INLINE bool idti_slot_holds(const idt_counter *counter, const idti_table *table, uint64_t slot_key,
                                 const idti_key *key) {
    if (!key->bytes)
        return slot_key == key->number;
    if ((slot_key ^ key->hash) >> 32)
        return false;
    const idti_word *record = idti_record(counter, table, slot_key, key->length);
    if (!record)
        return false;
    uint64_t difference = idti_acquire(record++) ^ key->length;
    for (size_t at = 0; at + 8 <= key->length; at += 8) {
        uint64_t word;
        memcpy(&word, key->bytes + at, 8);
        difference |= word ^ idti_acquire(record++);
    }
    if (key->length % 8)
        difference |= idti_tail_word(key->bytes, key->length) ^ idti_acquire(record);
    return difference == 0;
}

/* The key's count, or NULL. Then `*vacant` is where it would go; NULL only in a damaged or recycled table. */
IDTI_INLINE idti_word *idti_table_find(const idt_counter *counter, const idti_table *table,
                                       const idti_key *key, idti_slot **vacant) {
    if (idti_unlikely(!key->bytes && key->number == 0))
        return &table->head->zero_count;
    size_t home = idti_home_slot(key->hash, table->order), index = home;
    do {
        idti_slot *slot = &table->slots[index];
        uint64_t slot_key = idti_acquire(&slot->key);
        if (idti_likely(idti_slot_holds(counter, table, slot_key, key)))
            return &slot->count;
        if (slot_key == 0) {
            *vacant = slot;
            return NULL;
        }
        if (++index >> table->order)
            index = IDTI_FIRST_SLOT;
    } while (index != home);
    *vacant = NULL;
    return NULL;
}

/* For the one writer of a word. */
IDTI_INLINE void idti_word_add(idti_word *word, uint64_t amount) {
    idti_release(word, idti_acquire(word) + amount);
}

/* Puts a new key into the vacant slot. False if the table has no room for it. */
IDTI_INLINE bool idti_table_insert(const idti_table *table, idti_slot *vacant, const idti_key *key,
                                   uint64_t delta) {
    if (!vacant || idti_acquire(&table->head->keys) >= idti_table_limit(table->order))
        return false;
    uint64_t slot_key = key->number;
    if (key->bytes) {
        uint64_t offset = 2 * idti_table_slots(table) + (uint32_t)idti_acquire(&table->head->key_words);
        if (offset + idti_record_words(key->length) > (uint64_t)table->units * IDTI_UNIT_WORDS)
            return false;
        idti_word_add(&table->head->key_words, idti_record_words(key->length));
        idti_word *record = table->words + offset;
        idti_release(record++, key->length);
        for (size_t at = 0; at + 8 <= key->length; at += 8) {
            uint64_t word;
            memcpy(&word, key->bytes + at, 8);
            idti_release(record++, word);
        }
        if (key->length % 8)
            idti_release(record, idti_tail_word(key->bytes, key->length));
        slot_key = key->hash >> 32 << 32 | offset;
    }
    idti_word_add(&table->head->keys, 1);
    idti_release(&vacant->count, delta);
    idti_release(&vacant->key, slot_key); /* the add takes effect here */
    return true;
}

/* Walks a chain and checks each table, whose memory may be damaged or, for a reader, recycled. */
typedef struct idti_walk {
    uint32_t next;
    uint32_t units; /* walked so far, which ends a cycle */
    bool broken;
} idti_walk;

bool idti_walk_next(const idt_counter *counter, idti_walk *walk, idti_table *table);

/* Fills a new table, which must have room, with the keys of an old one. */
void idti_table_copy(const idt_counter *counter, const idti_table *from, const idti_table *to);

#endif
