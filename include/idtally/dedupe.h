/* The duplicate filter: has this viewer been counted for this key within the window?
 *
 * - The window runs from the last view that counted. Repeats do not extend it: with a window of 10 s, views
 *   at 0, 9, 10 and 19 s count at 0 and at 10.
 * - Of calls that race with one key and viewer, exactly one is first. No call waits for another.
 * - Only keyed fingerprints are kept, never a key or a viewer. Fewer than one answer in 10^9 is wrong.
 * - The size is fixed. When there is no room for a pair, its view counts and the stats say so.
 * - Forked children share the filter and go on using the parent's handle. With a `path`, so does any
 *   process on the host that opens it, and the filter outlives kill -9 and restarts.
 */
#ifndef IDTALLY_DEDUPE_H
#define IDTALLY_DEDUPE_H

#include <idtally/batch.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idt_dedupe idt_dedupe;

typedef struct idt_dedupe_options {
    size_t size;
    const char *path; /* keep the filter in this file, on a local disk or better in /dev/shm */
    /* Up to 100 years; default 30 minutes, or that of an existing file. Times are exact to the millisecond
     * for windows of up to an hour, to 10 ms up to 10 hours, and so on. */
    uint64_t window_ms;
    /* The most pairs of key and viewer that count within one window, at 24 bytes each. Up to 500 million;
     * default 2 million. An existing file keeps its own. */
    uint64_t capacity;
    uint32_t key_kind;
} idt_dedupe_options;

/* IDT_ERR_FILE: the file is foreign, damaged, too new, or has another key kind or window. It is left as it
 * is. */
int idt_dedupe_open(const idt_dedupe_options *options, idt_dedupe **filter);
void idt_dedupe_close(idt_dedupe *filter);

/* Sets `*first` to 1 if the view counts, and remembers it; to 0 if it is a repeat. The viewer is any 0 to
 * IDT_VIEWER_MAX bytes, compared exactly: an address, a session cookie, a user's number. */
enum {
    IDT_VIEWER_MAX = 65536
};
int idt_dedupe_check(idt_dedupe *filter, uint64_t key, const void *viewer, size_t viewer_length, int *first);
int idt_dedupe_check_key(idt_dedupe *filter, const void *key, size_t length, const void *viewer,
                         size_t viewer_length, int *first);

/* The same at a time that you give, in milliseconds since 1970 and below 2^62, for replaying logs. Times may
 * step back: a view from before the counted one is a repeat too, unless it is more than 70 minutes (and
 * more than a window) earlier. */
int idt_dedupe_check_at(idt_dedupe *filter, uint64_t key, const void *viewer, size_t viewer_length,
                        uint64_t unix_ms, int *first);
int idt_dedupe_check_key_at(idt_dedupe *filter, const void *key, size_t length, const void *viewer,
                            size_t viewer_length, uint64_t unix_ms, int *first);

/* The figures are shared by all processes and run from the filter's creation. While `full` and `late` are 0,
 * the filter has forgotten nothing that it needed. */
typedef struct idt_dedupe_stats {
    size_t size; /* set by the caller */
    uint64_t window_ms;
    uint64_t capacity;
    uint64_t bytes;
    /* Pairs within their window when the newest view counted. From a sample if the capacity is over 20,000.
     */
    uint64_t live;
    uint64_t full; /* views that counted but found no room, so that their repeats count too */
    uint64_t late; /* views that counted at a time so far back that an earlier one may have been forgotten */
} idt_dedupe_stats;

int idt_dedupe_get_stats(idt_dedupe *filter, idt_dedupe_stats *stats);

/* The same in Prometheus text format, which IDT_DEDUPE_METRICS_SIZE bytes always hold. */
enum {
    IDT_DEDUPE_METRICS_SIZE = 2048
};
int idt_dedupe_metrics(idt_dedupe *filter, char *text, size_t capacity, size_t *length);

#ifdef __cplusplus
}
#endif
#endif
