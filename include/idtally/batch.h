/* Keys, and batches: the deltas that travel from a counter to a store.
 *
 * A batch is a private copy that never changes, so any thread may read it. It holds each key once, in
 * ascending order: numbers by value, UUIDs and text as memcmp orders them, a prefix first.
 * Given NULL, the accessors return NULL or 0.
 */
#ifndef IDTALLY_BATCH_H
#define IDTALLY_BATCH_H

#include <stddef.h>
#include <stdint.h>

#include <idtally/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Calls that take number keys have a _key or _keys twin for the other two kinds. */
enum {
    IDT_KEY_NUMBER = 0, /* any uint64_t, 0 and UINT64_MAX too */
    IDT_KEY_UUID = 1,   /* 16 bytes */
    IDT_KEY_TEXT = 2    /* 0 to IDT_KEY_MAX bytes of any value, compared exactly */
};
enum {
    IDT_KEY_MAX = 1024
};

typedef struct idt_batch idt_batch;

size_t idt_batch_count(const idt_batch *batch);
uint32_t idt_batch_key_kind(const idt_batch *batch);

/* 16 bytes, a UUID v7. A batch that is offered again has the same ID and the same contents. */
const uint8_t *idt_batch_id(const idt_batch *batch);

/* The run of batches that this one belongs to (16 bytes), and its place there: 1, 2, 3 and so on without
 * gaps. A ledger can keep one row per source in place of one per batch. */
const uint8_t *idt_batch_source(const idt_batch *batch);
uint64_t idt_batch_sequence(const idt_batch *batch);

/* What the counter counts; "" if it has no name. A store of another name refuses the batch. */
const char *idt_batch_name(const idt_batch *batch);

/* The keys of a batch of numbers; NULL for the other kinds. */
const uint64_t *idt_batch_numbers(const idt_batch *batch);

/* One UUID or text key, not NUL-terminated; NULL for number keys and past the end. */
const void *idt_batch_key(const idt_batch *batch, size_t index, size_t *length);

const int64_t *idt_batch_deltas(const idt_batch *batch);

void idt_batch_free(idt_batch *batch);

#ifdef __cplusplus
}
#endif
#endif
