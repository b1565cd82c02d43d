/* The inside of a batch, for the code that makes one. */
#ifndef IDT_COUNT_BATCH_H
#define IDT_COUNT_BATCH_H

#include <idtally/batch.h>

enum {
    IDTI_NAME_SIZE = 64 /* of what is counted, with its NUL */
};

typedef struct idti_batch_label {
    uint8_t id[16];
    uint8_t source[16];
    uint64_t sequence;
} idti_batch_label;

struct idt_batch {
    idti_batch_label label;
    char name[IDTI_NAME_SIZE];
    uint32_t key_kind;
    size_t count;
    int64_t *deltas;
    uint64_t *numbers; /* number keys; for the other kinds, where each key ends in `bytes` */
    uint8_t *bytes;
    uint64_t counter_life; /* which counter it was taken from, and its number there */
    uint64_t number;
};

/* An empty batch with room for `capacity` keys, which for UUID and text have `key_bytes` bytes in all. */
int idti_batch_new(uint32_t key_kind, size_t capacity, size_t key_bytes, idt_batch **batch);

/* The caller keeps the keys ascending and within the room. */
static inline void idti_batch_append(idt_batch *batch, uint64_t key, int64_t delta) {
    batch->numbers[batch->count] = key;
    batch->deltas[batch->count++] = delta;
}
void idti_batch_append_key(idt_batch *batch, const void *key, size_t length, int64_t delta);

#endif
