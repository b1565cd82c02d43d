/* A lane's hash table: open addressing with linear probing, one writer, any readers, no deletion.
 *
 * A table is 2^order slots. The first few are its head, whose fields lie where the counts would, so that
 * their keys read as empty. For number keys a slot's key is the number. 0 marks an empty slot; as a key it
 * hashes to the first slot, where the head counts it, and so the quickest add needs no test for it. For other
 * keys a slot's key is the hash above the offset of a record, which lies after the slots: the length, then
 * the bytes, padded with zeros. A large table has its backlog between the slots and the records.
 */
#ifndef IDT_COUNT_COUNTER_TABLE_H
#define IDT_COUNT_COUNTER_TABLE_H

#include "count/counter.h"

#define IDTI_INLINE [[gnu::always_inline]] static inline

typedef struct idti_slot {
    idti_word key;
    idti_word count;
} idti_slot;

typedef struct idti_table_head {
    idti_word empty0, zero_count;
    idti_word empty1, next; /* an older table of the chain, where there was no room for one large table */
    idti_word empty2, units;
    idti_word empty3, stamp;      /* in a sealed chain's first table: its batch number, or 0 */
    idti_word empty4, generation; /* when the chain began */
    idti_word empty5, born_ms;
    idti_word empty6, keys; /* like key_words, too high by one add if a writer died in it */
    idti_word empty7, key_words;
} idti_table_head;

enum {
    IDTI_FIRST_SLOT = sizeof(idti_table_head) / sizeof(idti_slot),
    IDTI_MIN_ORDER = 9,
    IDTI_MAX_ORDER = 29,
    IDTI_UNIT_WORDS = IDTI_UNIT / 8,
    IDTI_BACKLOG_WORDS = 392,
    /* A reference to a table is its first unit << 6, this flag if it has a next, and 32 - its order. */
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
    uint32_t hash;
    uint64_t number;
    const uint8_t *bytes; /* NULL for a number */
    size_t length;
} idti_key;

/* The top half of the product with the odd seed tells keys apart. Some seeds would put sequential and strided
 * keys into runs, which a square breaks up; for that its best bits must be the low ones. */
IDTI_INLINE idti_key idti_number_key(const idt_counter *counter, uint64_t number) {
    uint32_t top = (uint32_t)__builtin_bswap64(number * counter->seed);
    return (idti_key){.hash = top * (top + 0x9e3779b1), .number = number};
}

IDTI_INLINE idti_key idti_hashed_key(const void *bytes, size_t length, uint64_t hash) {
    if (!bytes)
        __builtin_unreachable();
    /* Never 0, which an empty slot would match. */
    return (idti_key){.hash = (uint32_t)hash | 1, .bytes = bytes, .length = length};
}

IDTI_INLINE idti_key idti_byte_key(const idt_counter *counter, const void *bytes, size_t length) {
    return idti_hashed_key(bytes, length, idti_hash_bytes(bytes, length, counter->seed));
}

IDTI_INLINE idti_key idti_key_at(const idt_counter *counter, const idti_keys *keys, size_t index) {
    return keys->are_bytes ? idti_byte_key(counter, keys->bytes[index], keys->lengths[index])
                           : idti_number_key(counter, keys->numbers[index]);
}

/* For a reference out of a chains word, which open has checked. `units` is not filled in. */
IDTI_INLINE idti_table idti_table_at(const idt_counter *counter, uint32_t reference) {
    uint32_t unit = reference >> 6;
    return (idti_table){.slots = (idti_slot *)(counter->base + (size_t)unit * IDTI_UNIT),
                        .order = 32 - reference % 32,
                        .unit = unit};
}

IDTI_INLINE uint32_t idti_table_reference(uint32_t unit, unsigned order) {
    return unit << 6 | (32 - order);
}

IDTI_INLINE size_t idti_table_slots(const idti_table *table) {
    return (size_t)1 << table->order;
}

/* Five eighths full at most, so that a key costs 26 to 52 bytes. */
IDTI_INLINE uint64_t idti_table_limit(unsigned order) {
    return UINT64_C(5) << (order - 3);
}

/* A table has a backlog from about the size at which its adds wait for memory. */
IDTI_INLINE size_t idti_backlog_words(uint32_t key_kind, unsigned order) {
    return order >= (key_kind == IDT_KEY_NUMBER ? 18 : 16) ? IDTI_BACKLOG_WORDS : 0;
}

IDTI_INLINE size_t idti_records_start(const idti_table *table) {
    return 2 * idti_table_slots(table) + idti_backlog_words(IDT_KEY_TEXT, table->order);
}

IDTI_INLINE size_t idti_home_slot(uint32_t hash, unsigned order) {
    size_t index = hash >> (32 - order);
    return index < IDTI_FIRST_SLOT ? IDTI_FIRST_SLOT : index;
}

IDTI_INLINE size_t idti_record_words(size_t length) {
    return 1 + (length + 7) / 8;
}

IDTI_INLINE uint64_t idti_word_of(const uint8_t *bytes, size_t index) {
    uint64_t word;
    memcpy(&word, bytes + 8 * index, 8);
    return word;
}

/* Of a key that is not empty. */
IDTI_INLINE uint64_t idti_last_word(const uint8_t *bytes, size_t length) {
    if (length >= 8)
        return idti_word_of(bytes + length - 8, 0) >> (0 - length) % 8 * 8;
    uint64_t word = 0;
    for (size_t i = 0; i < length; i++)
        word |= (uint64_t)bytes[i] << 8 * i;
    return word;
}

/* Would a record of this length, where the slot says, end within the file? */
IDTI_INLINE bool idti_record_is_inside(const idt_counter *counter, const idti_table *table, uint64_t slot_key,
                                       size_t length) {
    const idti_word *end = table->words + (uint32_t)slot_key + idti_record_words(length);
    return (const uint8_t *)end <= counter->base + (size_t)idti_acquire(&counter->state->extent) * IDTI_UNIT;
}

IDTI_INLINE bool idti_slot_holds(const idt_counter *counter, const idti_table *table, uint64_t slot_key,
                                 const idti_key *key) {
    if (!key->bytes)
        return slot_key == key->number;
    if (slot_key >> 32 != key->hash || !idti_record_is_inside(counter, table, slot_key, key->length))
        return false;
    const idti_word *record = table->words + (uint32_t)slot_key;
    size_t last = (key->length + 7) / 8;
    uint64_t difference = idti_acquire(record) ^ key->length;
    if (last)
        difference |= idti_acquire(record + last) ^ idti_last_word(key->bytes, key->length);
    for (size_t i = 1; i < last; i++)
        difference |= idti_acquire(record + i) ^ idti_word_of(key->bytes, i - 1);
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

/* The same in as few instructions as can be. False also for the rare key whose run of slots meets the head,
 * whose empty keys are what ends the loop at the latest. */
IDTI_INLINE bool idti_table_find_quickly(const idt_counter *counter, uint32_t reference, const idti_key *key,
                                         idti_word **count) {
    idti_table table = idti_table_at(counter, reference);
    for (uint32_t index = key->hash >> reference % 32;; index = (index + 1) & UINT32_MAX >> reference % 32) {
        uint64_t slot_key = idti_acquire(&table.slots[index].key);
        *count = &table.slots[index].count;
        if (idti_likely(idti_slot_holds(counter, &table, slot_key, key)))
            return true;
        if (slot_key == 0)
            return false;
    }
}

/* Where the hash points, in fewer instructions than by way of idti_table_at. */
IDTI_INLINE idti_slot *idti_hashed_slot(uint8_t *base, uint32_t reference, uint32_t hash) {
    size_t first = (size_t)(reference & ~UINT32_C(63)) * (IDTI_UNIT_WORDS / 64);
    size_t word = first + 2 * (size_t)(hash >> reference % 32);
    __asm__("" : "+r"(word)); /* or the compiler scales the sum by 16, which no address can */
    return (idti_slot *)((idti_word *)base + word);
}

/* For more than one look at a table. The compiler would otherwise keep two terms, and add them each time. */
IDTI_INLINE uint8_t *idti_table_start(const idt_counter *counter, uint32_t reference) {
    uint8_t *start = (uint8_t *)idti_table_at(counter, reference).slots;
    __asm__("" : "+r"(start));
    return start;
}

/* Is the number in this slot, as most are, or else in the rest of its run and page? */
IDTI_INLINE bool idti_number_is_near(idti_slot **slot, uint64_t number) {
    for (uint64_t found; idti_unlikely((found = idti_acquire(&(*slot)->key)) != number);)
        if (!found || (uintptr_t)++*slot % 4096 == 0) /* a table ends with a page */
            return false;
    return true;
}

/* For the lane's holder, which as their one writer may read records plainly, and a key of 16 to 32 bytes.
 * False also for a record at the table's very end. */
IDTI_INLINE bool idti_own_slot_holds(const idt_counter *counter, uint32_t reference, const idti_slot *slot,
                                     const idti_key *key) {
    typedef uint64_t block __attribute__((vector_size(16), aligned(1), may_alias));
    idti_table table = idti_table_at(counter, reference);
    /* Under another hash, this is 2^32 or more. */
    uint64_t offset = idti_acquire(&slot->key) ^ (uint64_t)key->hash << 32;
    if (offset >= (uint32_t)(idti_acquire(&table.head->units) * IDTI_UNIT_WORDS - idti_record_words(32)))
        return false;
    const uint64_t *record = (const uint64_t *)table.words + offset;
    const uint8_t *bytes = (const uint8_t *)(record + 1);
    size_t last = key->length - 16;
    block difference = (*(const block *)bytes ^ *(const block *)key->bytes) |
                       (*(const block *)(bytes + last) ^ *(const block *)(key->bytes + last));
    return *record == key->length && !(difference[0] | difference[1]);
}

/* Also the next line, unless the slot starts its own: a search that ran into it would wait as long as many
 * adds take. */
IDTI_INLINE void idti_prefetch_run(const idti_slot *slot) {
    __builtin_prefetch(slot, 1);
    __builtin_prefetch(slot + 3, 1);
}

IDTI_INLINE void idti_prefetch_to_write(const idti_slot *slot) {
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*slot)); /* the builtin makes it a read in a generic build */
#else
    __builtin_prefetch(slot, 1);
#endif
}

/* On x86-64 every store is a release. The sanitizers must see atomics. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define IDTI_PLAIN_STORES 1
#else
#define IDTI_PLAIN_STORES 0
#endif

/* For the one writer of a word. */
IDTI_INLINE void idti_word_add(idti_word *word, uint64_t amount) {
#if IDTI_PLAIN_STORES
    /* The same load and store as one instruction, which compilers will not make of atomics. */
    __asm__ volatile("addq %1, %0" : "+m"(*(uint64_t *)word) : "er"(amount) : "memory", "cc");
#else
    idti_release(word, idti_acquire(word) + amount);
#endif
}

IDTI_INLINE void idti_record_write(idti_word *record, const idti_key *key) {
    size_t last = (key->length + 7) / 8;
    idti_release(record, key->length);
    if (IDTI_PLAIN_STORES && key->length >= 16 && key->length <= 32) { /* two copies that overlap */
        idti_release(record + last, 0);
        memcpy((uint8_t *)(record + 1), key->bytes, 16);
        memcpy((uint8_t *)(record + 1) + key->length - 16, key->bytes + key->length - 16, 16);
        return;
    }
#pragma GCC unroll 3
    for (size_t i = 1; i < last; i++)
        idti_release(record + i, idti_word_of(key->bytes, i - 1));
    if (last)
        idti_release(record + last, idti_last_word(key->bytes, key->length));
}

/* Puts a new key into the vacant slot. False if the table has no room for it. */
IDTI_INLINE bool idti_table_insert(const idti_table *table, idti_slot *vacant, const idti_key *key,
                                   uint64_t delta) {
    if (!vacant || idti_acquire(&table->head->keys) >= idti_table_limit(table->order))
        return false;
    uint64_t slot_key = key->number;
    if (key->bytes) {
        uint64_t offset = idti_records_start(table) + (uint32_t)idti_acquire(&table->head->key_words);
        if (offset + idti_record_words(key->length) > (uint64_t)table->units * IDTI_UNIT_WORDS)
            return false;
        idti_word_add(&table->head->key_words, idti_record_words(key->length));
        idti_record_write(table->words + offset, key);
        slot_key = (uint64_t)key->hash << 32 | offset;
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
