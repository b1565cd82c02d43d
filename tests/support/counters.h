/* For tests of the counter: one way to use all three key kinds, and to read what a counter holds. */
#ifndef IDT_TEST_COUNTERS_H
#define IDT_TEST_COUNTERS_H

#include <idtally/flush.h>

#include "support/test.h"

#define MIB (UINT64_C(1) << 20)

/* `path` may be NULL, and `max_bytes` 0. */
idt_counter *counter_open(const char *path, uint32_t key_kind, uint64_t max_bytes);

/* The key of this kind that stands for an index. Text keys have many lengths and share long prefixes. */
size_t counter_key_bytes(uint32_t key_kind, uint64_t index, uint8_t bytes[IDT_KEY_MAX]);
int counter_add_index(idt_counter *counter, uint64_t index, int64_t delta);
int64_t counter_pending_index(idt_counter *counter, uint64_t index);
int64_t counter_total_index(idt_counter *counter, idt_store *store, uint64_t index);

/* Checks that the keys ascend, and adds each delta to `totals` at its key's index, which is below `count`. */
void counter_sum_batch(const idt_batch *batch, int64_t *totals, size_t count);

/* Takes, sums and commits until nothing waits. */
void counter_drain(idt_counter *counter, int64_t *totals, size_t count);

idt_counter_stats counter_stats(idt_counter *counter);

/* Makes the first lane's next table the smallest that has a backlog. That needs a max_bytes of 80 MiB. */
void counter_expect_many_keys(idt_counter *counter);

/* The units that are claimed, and the bytes of disk or memory behind the whole counter. */
size_t counter_units_claimed(const idt_counter *counter);
uint64_t counter_bytes_backed(const idt_counter *counter);

/* Frees the handle as a killed process would: nothing is saved. */
void counter_drop(idt_counter *counter);

/* From now on this process and its children see a new boot ID. */
void counter_pretend_reboot(void);

/* Zeroed memory that forked children share. */
void *shared_memory(size_t bytes);

/* The file's bytes, to be freed. */
uint8_t *file_read(const char *path, size_t *length);
void file_write(const char *path, const void *bytes, size_t length);

#endif
