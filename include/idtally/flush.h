/* Counter and store together: flushing, the thread that flushes, and exact totals. */
#ifndef IDTALLY_FLUSH_H
#define IDTALLY_FLUSH_H

#include <idtally/counter.h>
#include <idtally/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* IDT_OK means that every add that returned before the call is in the store, or among its rejects. After a
 * failure nothing is lost, and the next flush goes on from there. IDT_ERR_BUSY: the rest is flushed, but a
 * writer that is stopped in mid-call holds a lane. */
int idt_counter_flush(idt_counter *counter, idt_store *store);

/* Stored plus pending. No batch of this counter is counted twice or missed while it moves to the store. */
int idt_counter_totals(idt_counter *counter, idt_store *store, const uint64_t *keys, size_t count,
                       int64_t *totals);
int idt_counter_totals_keys(idt_counter *counter, idt_store *store, const void *const *keys,
                            const size_t *lengths, size_t count, int64_t *totals);

/* A flusher is a thread that flushes on time, and early when the buffer fills. After a failure it waits
 * longer each time, with jitter; idt_counter_get_stats has the error. All signals are blocked in it.
 *
 * Every process that shares a counter may start one: one of them drains, and another takes over within an
 * interval when it stops or dies. A flusher does not cross fork: start it in the child, with a store opened
 * there. Stop it before you close its counter and store. */
typedef struct idt_flusher idt_flusher;

typedef struct idt_flusher_options {
    size_t size;
    uint32_t interval_ms;     /* default 1000 */
    uint64_t threshold_bytes; /* flush early past this many bytes waiting; default 1/16 of max_bytes */
    uint32_t stop_timeout_ms; /* the longest that stopping takes; default 5000 */
    uint32_t max_backoff_ms;  /* the longest wait after a failure; default 10000 */
} idt_flusher_options;

int idt_flusher_start(idt_counter *counter, idt_store *store, const idt_flusher_options *options,
                      idt_flusher **flusher);

/* Flushes first, and frees the flusher even if that fails. After IDT_ERR_TIMEOUT the thread ends by itself
 * when the store answers, and the counter and the store may be closed at once. In a forked child it only
 * frees memory and returns IDT_ERR_FORKED. */
int idt_flusher_stop(idt_flusher *flusher);

#ifdef __cplusplus
}
#endif
#endif
