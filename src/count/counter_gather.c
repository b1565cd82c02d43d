/* Turning tables into a batch: copy the slots out, sort them, and merge equal keys. */
#include <stdlib.h>

#include "base/region.h"
#include "count/counter_backlog.h"
#include "count/counter_read.h"
#include "count/sort.h"

/* A pair is a number key and its count, or for other keys a sorting prefix and the offset of an entry. */
typedef struct entry {
    uint64_t count;
    uint64_t length;
    uint64_t words[];
} entry;

typedef struct harvest {
    idti_pair *pairs;
    size_t count, room;
    uint64_t *entries;
    size_t words, word_room;
    size_t key_bytes;
} harvest;

static const entry *entry_of(const harvest *crop, const idti_pair *pair) {
    return (const entry *)(crop->entries + pair->value);
}

/* Room for a table that fills up while we read it. Untouched room costs nothing. */
static bool make_room(harvest *crop, size_t pairs, size_t words) {
    if (!crop->pairs || crop->count + pairs > crop->room) {
        idti_pair *larger = reallocarray(crop->pairs, crop->count * 2 + pairs, sizeof *larger);
        if (!larger)
            return false;
        crop->pairs = larger;
        crop->room = crop->count * 2 + pairs;
        idti_region_prefer_huge(larger, crop->room * sizeof *larger);
    }
    if (!crop->entries || crop->words + words > crop->word_room) {
        uint64_t *larger = reallocarray(crop->entries, crop->words * 2 + words, sizeof *larger);
        if (!larger)
            return false;
        crop->entries = larger;
        crop->word_room = crop->words * 2 + words;
    }
    return true;
}

static void harvest_numbers(const idti_table *table, harvest *crop) {
    idti_pair *next = crop->pairs + crop->count;
    *next = (idti_pair){0, idti_acquire(&table->head->zero_count)};
    next += next->value != 0;
    /* No branch: whether a slot is in use is a coin toss. */
    for (const idti_slot *slot = table->slots + IDTI_FIRST_SLOT,
                         *end = table->slots + idti_table_slots(table);
         slot < end; slot++) {
        uint64_t key = idti_acquire(&slot->key);
        *next = (idti_pair){key, idti_acquire(&slot->count)};
        next += key != 0;
    }
    crop->count = (size_t)(next - crop->pairs);
}

static bool harvest_bytes(const idt_counter *counter, const idti_table *table, harvest *crop) {
    size_t slots = idti_table_slots(table);
    for (size_t i = IDTI_FIRST_SLOT; i < slots; i++) {
        if (i + 32 < slots)
            __builtin_prefetch(table->words + (uint32_t)idti_acquire(&table->slots[i + 32].key));
        uint64_t key = idti_acquire(&table->slots[i].key);
        if (!key)
            continue;
        const idti_word *record = table->words + (uint32_t)key;
        uint64_t length = idti_record_is_inside(counter, table, key, 0) ? idti_acquire(record) : UINT64_MAX;
        if (!idti_byte_key_fits(counter->key_kind, record, length) ||
            !idti_record_is_inside(counter, table, key, length) ||
            crop->words + 1 + idti_record_words(length) > crop->word_room)
            return false;
        crop->pairs[crop->count++].value = crop->words;
        crop->entries[crop->words++] = idti_acquire(&table->slots[i].count);
        crop->entries[crop->words++] = length;
        for (size_t word = 1; word < idti_record_words(length); word++)
            crop->entries[crop->words++] = idti_acquire(&record[word]);
        crop->key_bytes += length;
    }
    return true;
}

static void harvest_backlog(const idt_counter *counter, idti_backlog_copy *backlog, harvest *crop) {
    idti_key key;
    for (uint64_t delta; idti_backlog_next(counter, backlog, &key, &delta);) {
        crop->pairs[crop->count++] = key.bytes ? (idti_pair){0, crop->words} : (idti_pair){key.number, delta};
        if (!key.bytes)
            continue;
        crop->entries[crop->words++] = delta;
        crop->entries[crop->words++] = key.length;
        memcpy(crop->entries + crop->words, key.bytes, key.length);
        crop->words += (key.length + 7) / 8;
        crop->key_bytes += key.length;
    }
}

/* Only a growing table moves the version while we hold the drain lock, and each lane folds once more at most,
 * so a lane is seldom read twice. */
static int harvest_lane(const idt_counter *counter, idti_view view, unsigned parts, uint32_t lane,
                        harvest *crop) {
    for (const harvest before = *crop;;) {
        view.version = atomic_load(&counter->state->version);
        idti_scan scan = {.view = &view, .parts = parts, .lane = lane, .lane_end = lane + 1};
        bool numbers = counter->key_kind == IDT_KEY_NUMBER, whole = true, steady = true;
        for (idti_table table; whole && steady && idti_scan_next(counter, &scan, &table);) {
            if (!make_room(crop, idti_table_slots(&table) + IDTI_BACKLOG_WORDS,
                           numbers ? 1 : (size_t)table.units * IDTI_UNIT_WORDS))
                return idti_fail_memory();
            idti_backlog_copy backlog;
            idti_backlog_read(counter, &table, &backlog);
            harvest_backlog(counter, &backlog, crop);
            if (numbers)
                harvest_numbers(&table, crop);
            else
                whole = harvest_bytes(counter, &table, crop);
            whole = whole && !backlog.broken;
            steady = idti_backlog_holds(&backlog);
        }
        whole = whole && !scan.walk.broken;
        if (steady && (idti_view_holds(counter, &view) || (whole && parts == IDTI_IN_FLIGHT)))
            return whole ? IDT_OK : idti_counter_damaged(counter, "table");
        crop->count = before.count;
        crop->words = before.words;
        crop->key_bytes = before.key_bytes;
    }
}

/* Seven bytes from `depth` on, then how many are left, up to 8. Below 8, equal prefixes are equal keys. */
static uint64_t prefix_of(const entry *key, size_t depth) {
    size_t left = key->length - depth;
    uint64_t word = 0;
    if (left >= 8)
        memcpy(&word, (const uint8_t *)key->words + depth, 8);
    else
        memcpy(&word, (const uint8_t *)key->words + depth, left);
    return __builtin_bswap64(word) >> 8 << 8 | (left < 8 ? left : 8);
}

static void sort_bytes(const harvest *crop, idti_pair *pairs, idti_pair *scratch, size_t count,
                       size_t depth) {
    for (size_t i = 0; i < count; i++)
        pairs[i].key = prefix_of(entry_of(crop, &pairs[i]), depth);
    idti_sort_pairs(pairs, scratch, count);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && pairs[end].key == pairs[start].key)
            end++;
        if (end - start > 1 && (uint8_t)pairs[start].key == 8)
            sort_bytes(crop, pairs + start, scratch, end - start, depth + 7);
    }
}

static void merge_numbers(const harvest *crop, idt_batch *batch) {
    for (size_t i = 0; i < crop->count;) {
        uint64_t key = crop->pairs[i].key, sum = 0;
        for (; i < crop->count && crop->pairs[i].key == key; i++)
            sum += crop->pairs[i].value;
        if (sum)
            idti_batch_append(batch, key, (int64_t)sum);
    }
}

static void merge_bytes(const harvest *crop, idt_batch *batch) {
    for (size_t i = 0; i < crop->count;) {
        const entry *key = entry_of(crop, &crop->pairs[i++]);
        uint64_t sum = key->count;
        if (i + 16 < crop->count)
            __builtin_prefetch(entry_of(crop, &crop->pairs[i + 16]));
        for (; i < crop->count; i++) {
            const entry *next = entry_of(crop, &crop->pairs[i]);
            if (next->length != key->length || memcmp(next->words, key->words, key->length) != 0)
                break;
            sum += next->count;
        }
        if (sum)
            idti_batch_append_key(batch, key->words, key->length, (int64_t)sum);
    }
}

static int make_batch(const idt_counter *counter, harvest *crop, idt_batch **result) {
    idt_batch *batch;
    int status = idti_batch_new(counter->key_kind, crop->count, crop->key_bytes, &batch);
    if (status != IDT_OK)
        return status;
    /* The batch's two arrays lie together and are still unused. */
    idti_pair *scratch = (idti_pair *)batch->deltas;
    idti_region_prefer_huge(scratch, crop->count * sizeof *scratch);
    if (counter->key_kind == IDT_KEY_NUMBER) {
        idti_sort_pairs(crop->pairs, scratch, crop->count);
        merge_numbers(crop, batch);
    } else {
        sort_bytes(crop, crop->pairs, scratch, crop->count, 0);
        merge_bytes(crop, batch);
    }
    if (batch->count)
        *result = batch;
    else
        idt_batch_free(batch);
    return IDT_OK;
}

int idti_counter_gather(const idt_counter *counter, idti_view view, unsigned parts, idt_batch **batch) {
    *batch = NULL;
    if (parts & IDTI_REST)
        idti_backlogs_end(counter);
    harvest crop = {};
    int status = IDT_OK;
    for (uint32_t lane = 0; status == IDT_OK && lane < atomic_load(&counter->state->lane_count); lane++)
        status = harvest_lane(counter, view, parts, lane, &crop);
    if (status == IDT_OK && crop.count)
        status = make_batch(counter, &crop, batch);
    free(crop.pairs);
    free(crop.entries);
    return status;
}
