/* Batches for the tests of stores, made without a counter. Keys of every kind are derived from numbers, and
 * sort as those do. */
#ifndef IDT_TEST_STORE_BATCHES_H
#define IDT_TEST_STORE_BATCHES_H

#include <idtally/custom_store.h>

#include "count/batch.h"
#include "support/test.h"

enum {
    TEST_KEY_SIZE = 32
};

/* The UUID or text key that stands for `number`. Returns its length. */
size_t test_key(uint32_t kind, uint64_t number, uint8_t key[TEST_KEY_SIZE]);

/* The label of the first batch of a new source, and that of the batch after `label`. */
idti_batch_label test_first_label(void);
idti_batch_label test_next_label(idti_batch_label label);

/* `keys` ascend. */
idt_batch *test_batch(idti_batch_label label, uint32_t kind, const uint64_t *keys, const int64_t *deltas,
                      size_t count);
/* The keys 1 to `count`, with `delta` each. */
idt_batch *test_run_batch(idti_batch_label label, uint32_t kind, size_t count, int64_t delta);

/* Each applies a batch of a new source. */
int test_apply(idt_store *store, const uint64_t *keys, const int64_t *deltas, size_t count);
int test_apply_one(idt_store *store, uint64_t key, int64_t delta);
int test_apply_keys(idt_store *store, const void *const *keys, const size_t *lengths, const int64_t *deltas,
                    size_t count);

/* Reads the keys that stand for `keys`. `in_flight` and `included` may be NULL. */
int test_read(idt_store *store, const uint64_t *keys, size_t count, const idti_batch_label *in_flight,
              int64_t *totals, uint8_t *included);
int64_t test_total(idt_store *store, uint64_t key);
/* How many of the keys 1 to `count` have another total. */
size_t test_totals_other_than(idt_store *store, size_t count, int64_t total);

/* How many rejects have this reason; 0 counts all. */
size_t test_count_rejects(idt_store *store, uint32_t reason);

/* A name that no earlier test has used, valid until this thread's next call. */
const char *test_new_name(void);

#endif
