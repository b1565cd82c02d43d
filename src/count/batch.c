#include "count/batch.h"

#include <stdlib.h>

#include "base/status.h"

int idti_batch_new(uint32_t key_kind, size_t capacity, size_t key_bytes, idt_batch **batch) {
    idt_batch *made = malloc(sizeof *made + capacity * (sizeof(int64_t) + sizeof(uint64_t)) + key_bytes);
    if (!made)
        return idti_fail_memory();
    *made = (idt_batch){.key_kind = key_kind, .deltas = (int64_t *)(made + 1)};
    made->numbers = (uint64_t *)(made->deltas + capacity);
    made->bytes = (uint8_t *)(made->numbers + capacity);
    *batch = made;
    return IDT_OK;
}

static size_t key_start(const idt_batch *batch, size_t index) {
    return index ? batch->numbers[index - 1] : 0;
}

void idti_batch_append_key(idt_batch *batch, const void *key, size_t length, int64_t delta) {
    size_t start = key_start(batch, batch->count);
    memcpy(batch->bytes + start, key, length);
    idti_batch_append(batch, start + length, delta);
}

size_t idt_batch_count(const idt_batch *batch) {
    return batch ? batch->count : 0;
}

uint32_t idt_batch_key_kind(const idt_batch *batch) {
    return batch ? batch->key_kind : 0;
}

const uint8_t *idt_batch_id(const idt_batch *batch) {
    return batch ? batch->label.id : NULL;
}

const uint8_t *idt_batch_source(const idt_batch *batch) {
    return batch ? batch->label.source : NULL;
}

uint64_t idt_batch_sequence(const idt_batch *batch) {
    return batch ? batch->label.sequence : 0;
}

const char *idt_batch_name(const idt_batch *batch) {
    return batch ? batch->name : NULL;
}

const uint64_t *idt_batch_numbers(const idt_batch *batch) {
    return batch && batch->key_kind == IDT_KEY_NUMBER ? batch->numbers : NULL;
}

const void *idt_batch_key(const idt_batch *batch, size_t index, size_t *length) {
    int present = batch && batch->key_kind != IDT_KEY_NUMBER && index < batch->count;
    if (length)
        *length = present ? batch->numbers[index] - key_start(batch, index) : 0;
    return present ? batch->bytes + key_start(batch, index) : NULL;
}

const int64_t *idt_batch_deltas(const idt_batch *batch) {
    return batch ? batch->deltas : NULL;
}

void idt_batch_free(idt_batch *batch) {
    free(batch);
}
