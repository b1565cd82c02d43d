/* The counter: a buffer that gathers deltas by key until they are flushed to a store.
 *
 * - An add never waits for another caller, a flush or a database. It may page-fault or extend the file.
 * - Forked children share the counter and go on using the parent's handle. With a `path`, so does any
 *   process on the host that opens it. Any of them may flush.
 * - With a `path`, kill -9 loses nothing, and a power cut only what was added since the last flush attempt.
 *   Without one, the counts end with the last process that has the counter.
 * - All calls may overlap, in any threads and processes, except that a handle is closed last.
 * - The handle keeps two descriptors open, which a child must not close behind its back.
 * - Sums wrap around as 64-bit two's complement numbers.
 */
#ifndef IDTALLY_COUNTER_H
#define IDTALLY_COUNTER_H

#include <idtally/batch.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idt_counter idt_counter;

enum {
    IDT_COUNTER_EXISTING = 1 /* open the file at `path` with the key kind that it has; never create it */
};

typedef struct idt_counter_options {
    size_t size;
    const char *path;   /* keep the buffer in this file, on a local disk; <path>.saved appears beside it */
    uint64_t max_bytes; /* 1 MiB to 1 TiB; default 1 GiB. An existing file keeps its own */
    uint32_t key_kind;
    /* What is counted, as in idt_store_options. A file without a name takes that of the first store that
     * it is flushed to. From then on it refuses other names, so views cannot be flushed into likes. */
    const char *name;
    uint64_t flags;
} idt_counter_options;

/* IDT_ERR_FILE: the file is foreign, damaged, too new, or has another key kind or name. It is left as it is.
 */
int idt_counter_open(const idt_counter_options *options, idt_counter **counter);

/* Always frees the handle. The last close of a file saves what waits, so that it survives a reboot. The
 * last close of a counter in memory returns IDT_ERR_UNFLUSHED if counts go with it. */
int idt_counter_close(idt_counter *counter);

uint32_t idt_counter_key_kind(const idt_counter *counter);

/* "" until the counter has a name. Valid until the handle is closed. */
const char *idt_counter_name(const idt_counter *counter);

/* IDT_ERR_FULL: max_bytes is reached or the disk is full. The delta is not counted, what was added before
 * is kept, and a flush makes room. */
int idt_counter_add(idt_counter *counter, uint64_t key, int64_t delta);
int idt_counter_add_key(idt_counter *counter, const void *key, size_t length, int64_t delta);

/* NULL `deltas` means 1 each. After a failure, the first `*accepted` keys are counted and no others.
 * `accepted` may be NULL. */
int idt_counter_add_many(idt_counter *counter, const uint64_t *keys, const int64_t *deltas, size_t count,
                         size_t *accepted);
int idt_counter_add_many_keys(idt_counter *counter, const void *const *keys, const size_t *lengths,
                              const int64_t *deltas, size_t count, size_t *accepted);

/* What has been added and not yet committed, including every add that returned before this call. */
int idt_counter_pending(idt_counter *counter, uint64_t key, int64_t *delta);
int idt_counter_pending_key(idt_counter *counter, const void *key, size_t length, int64_t *delta);
int idt_counter_pending_many(idt_counter *counter, const uint64_t *keys, size_t count, int64_t *deltas);
int idt_counter_pending_many_keys(idt_counter *counter, const void *const *keys, const size_t *lengths,
                                  size_t count, int64_t *deltas);

/* Draining by hand, with no store and no callback: take, write the batch together with its ID, commit, free.
 * `*batch` is NULL when nothing waits. Until it is committed, every take in any process gives the same batch,
 * while new adds gather for the next. Keys whose deltas sum to zero are left out, and so, until it goes on,
 * are the counts in the lane of a writer that is stopped in mid-call. */
int idt_counter_take(idt_counter *counter, idt_batch **batch);

/* A repeat does nothing. A batch of another counter is an error. */
int idt_counter_commit(idt_counter *counter, const idt_batch *batch);

/* The figures are shared by all processes and read without stopping them. The totals run from the
 * counter's creation or the last reboot. */
typedef struct idt_counter_stats {
    size_t size;            /* set by the caller */
    uint64_t keys_waiting;  /* once for each table that holds it; a new key may briefly count more often */
    uint64_t bytes_waiting; /* of those keys and their counts */
    uint64_t table_bytes;   /* of the tables that hold them, which is what max_bytes bounds */
    uint64_t max_bytes;
    uint64_t oldest_age_ms; /* of the oldest add that is not committed; 0 if none */
    uint64_t lanes;
    uint64_t refused_adds;
    uint64_t flushes; /* batches committed */
    uint64_t flush_failures;
    uint64_t rejects;     /* deltas that a store recorded as rejects */
    char last_error[256]; /* of the last flush or save that failed; "" if none has */
} idt_counter_stats;

int idt_counter_get_stats(idt_counter *counter, idt_counter_stats *stats);

/* The same in Prometheus text format, which IDT_COUNTER_METRICS_SIZE bytes always hold. */
enum {
    IDT_COUNTER_METRICS_SIZE = 4096
};
int idt_counter_metrics(idt_counter *counter, char *text, size_t capacity, size_t *length);

#ifdef __cplusplus
}
#endif
#endif
