/* Snowflakes: 64-bit IDs made of a time, a worker number and a sequence.
 *
 * - Each host needs a worker number of its own. All handles and processes of one user on a host that name one
 *   layout and worker share one sequence through /dev/shm, so they never repeat an ID, across restarts and
 *   clock steps too. A container with its own /dev/shm is a host.
 * - A worker's IDs rise. Their time lies between clock readings taken just before and after the call; after
 *   the clock steps back, order wins until it has caught up.
 * - When the sequence of a tick is used up, the call sleeps until the next tick.
 * - A forked child goes on using the parent's handle.
 */
#ifndef IDTALLY_SNOWFLAKE_H
#define IDTALLY_SNOWFLAKE_H

#include <stddef.h>
#include <stdint.h>

#include <idtally/status.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    IDT_SNOWFLAKE_TEXT_SIZE = 21 /* the longest, with the NUL */
};

enum {
    IDT_SNOWFLAKE_SEQUENCE_FIRST = 1 /* the sequence lies above the worker, as in Sonyflake */
};

/* From the high bits to the low: time, worker, sequence; at most 64 bits together. Every field counts as it
 * stands, zero too, so start from a preset. Wherever a layout is asked for, NULL means "twitter". */
typedef struct idt_snowflake_layout {
    size_t size;
    uint64_t epoch_ms;      /* the Unix time of tick 0, below 2^48 */
    uint32_t tick_ms;       /* 1 to 60,000 */
    uint32_t time_bits;     /* 1 to 63 */
    uint32_t worker_bits;   /* 0 to 32 */
    uint32_t sequence_bits; /* 0 to 32 */
    uint64_t flags;
} idt_snowflake_layout;

/* Fills `layout`, whose size you have set.
 *   name          time          worker  sequence  epoch
 *   twitter       41            10      12        2010-11-04
 *   discord       42            10      12        2015-01-01
 *   instagram     41            13      10        2011-08-24
 *   sonyflake     39, of 10 ms  16      8, first  2014-09-01
 *   sonyflake2    39, of 10 ms  16      8, first  2025-01-01
 *   mastodon      48            0       16        1970-01-01
 *   javascript    41            5       7         2025-01-01   53 bits, exact as a JavaScript number */
int idt_snowflake_preset(const char *name, idt_snowflake_layout *layout);

/* The names above, from index 0; NULL after the last. */
const char *idt_snowflake_preset_name(size_t index);

typedef struct idt_snowflake idt_snowflake;

enum {
    /* Leave /dev/shm alone: share the sequence only with forked children and through `path`. It is then up to
     * you that nothing else uses the worker number. */
    IDT_SNOWFLAKE_PRIVATE = 1
};

typedef struct idt_snowflake_options {
    size_t size;
    const char *path; /* state file that survives a reboot, for one layout and worker, on a local disk */
    const idt_snowflake_layout *layout;
    uint64_t flags;
} idt_snowflake_options;

/* The worker is an argument because no default for it is safe.
 * IDT_ERR_RANGE: the worker is wider than its field, or the layout's time has run out.
 * IDT_ERR_FILE: the state is foreign, damaged, too new, of another layout or worker, or another user's. */
int idt_snowflake_open(uint32_t worker, const idt_snowflake_options *options, idt_snowflake **generator);
void idt_snowflake_close(idt_snowflake *generator);

/* IDT_ERR_CLOCK: the clock is before the epoch, or stands still with the sequence used up.
 * IDT_ERR_RANGE: the layout's time has run out.
 * IDT_ERR_BUSY: other callers took every ID for 10,000 ticks on end.
 * IDT_ERR_LEASE: the worker number is leased, and the lease could not be renewed. */
int idt_snowflake_next(idt_snowflake *generator, uint64_t *id);
int idt_snowflake_next_many(idt_snowflake *generator, uint64_t *ids, size_t count);

/* In decimal. A batch has `separator` between the IDs and a NUL after the last, and needs 21 bytes for each.
 */
int idt_snowflake_next_text(idt_snowflake *generator, char text[21]);
int idt_snowflake_next_text_many(idt_snowflake *generator, size_t count, char separator, char *text,
                                 size_t capacity, size_t *length);

/* The worker number in use; a leased one may change. 0 for NULL. */
uint32_t idt_snowflake_worker(const idt_snowflake *generator);

/* An ID from its parts, and back. The time is rounded down to its tick. An output of decompose may be NULL.
 * IDT_ERR_RANGE: a part or the ID does not fit the layout. */
int idt_snowflake_compose(const idt_snowflake_layout *layout, uint64_t unix_ms, uint32_t worker,
                          uint32_t sequence, uint64_t *id);
int idt_snowflake_decompose(const idt_snowflake_layout *layout, uint64_t id, uint64_t *unix_ms,
                            uint32_t *worker, uint32_t *sequence);

/* The least and the greatest ID of any worker in the tick of that time, for range queries. */
int idt_snowflake_floor(const idt_snowflake_layout *layout, uint64_t unix_ms, uint64_t *id);
int idt_snowflake_ceiling(const idt_snowflake_layout *layout, uint64_t unix_ms, uint64_t *id);

/* Decimal text, which is how 64-bit IDs travel in JSON. Formatting returns the length, or 0 given NULL.
 * Parsing takes 1 to 20 digits and nothing else; a number above 2^64 - 1 is IDT_ERR_RANGE. */
size_t idt_snowflake_format(uint64_t id, char text[21]);
int idt_snowflake_parse(const char *text, size_t length, uint64_t *id);

#ifdef __cplusplus
}
#endif
#endif
