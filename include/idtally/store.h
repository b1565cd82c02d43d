/* Stores: where counts end up. Open one with an adaptor, such as idt_sqlite_open, or bring your own
 * (<idtally/custom_store.h>).
 *
 * - A batch is applied exactly once, however often, however late and by however many processes it is
 *   offered, provided the store keeps what it acknowledged.
 * - A delta that the store cannot take is recorded as a reject in the same transaction, and blocks nothing.
 * - A store connects when it is first used and again after a failure. Every wait has a deadline, and reads
 *   do not queue behind writes.
 * - A store does not cross fork. In the child its calls return IDT_ERR_FORKED and closing it only frees
 *   memory; open another there.
 */
#ifndef IDTALLY_STORE_H
#define IDTALLY_STORE_H

#include <idtally/batch.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idt_store idt_store;

typedef struct idt_store_options {
    size_t size;
    /* What is counted; default "views". Up to 55 ASCII letters, digits and "_-.:", a letter or digit first.
     */
    const char *name;
    /* Your table, as "table" or "schema.table", and its two columns. Rows are updated, never inserted.
     * NULL: create and use idtally_<name>(item, total). */
    const char *table;
    const char *key_column;
    const char *count_column;
    uint32_t key_kind;
    uint32_t timeout_ms;      /* for one read, or one transaction with its retries; default 5000 */
    uint32_t lock_timeout_ms; /* let go of all rows after waiting this long for one, and retry; default 100 */
    uint32_t part_keys;       /* the most keys in one transaction; the default suits the database */
} idt_store_options;

void idt_store_close(idt_store *store);

/* Valid until the handle is closed. */
const char *idt_store_name(const idt_store *store);
uint32_t idt_store_key_kind(const idt_store *store);

/* A repeat succeeds and changes nothing. After a failure some of the batch may be in: offer it again. A batch
 * of another key kind or name is refused. */
int idt_store_apply(idt_store *store, const idt_batch *batch);

/* One round trip. The total of a key that the store has never seen is 0. */
int idt_store_totals(idt_store *store, const uint64_t *keys, size_t count, int64_t *totals);
int idt_store_totals_keys(idt_store *store, const void *const *keys, const size_t *lengths, size_t count,
                          int64_t *totals);

/* Keys of any kind: `numbers`, or for UUID and text keys `bytes` and `lengths`. The others are NULL. */
typedef struct idt_store_keys {
    size_t count;
    const uint64_t *numbers;
    const void *const *bytes;
    const size_t *lengths;
} idt_store_keys;

/* Hands every total to `visit`, some at a time and in no order. Anything but IDT_OK from `visit` ends the
 * scan and is returned. Deltas applied meanwhile may or may not be in the totals. */
typedef int idt_store_visit(void *argument, const idt_store_keys *keys, const int64_t *totals);
int idt_store_scan(idt_store *store, idt_store_visit *visit, void *argument);

enum {
    IDT_REJECT_NO_ROW = 1,  /* your table has no row for the key */
    IDT_REJECT_RANGE = 2,   /* the total would not fit its column */
    IDT_REJECT_REFUSED = 3, /* a constraint or trigger refused it, or the stored value is no integer */
    IDT_REJECT_UNSURE = 4   /* the ledger cannot tell whether the delta was applied before */
};

typedef struct idt_store_reject {
    uint64_t position; /* in the store's list; above 0 */
    uint64_t time_ms;  /* when it was recorded, since 1970 */
    int64_t delta;
    uint64_t number; /* a number key */
    uint32_t reason; /* IDT_REJECT_* */
    uint32_t key_length;
    uint8_t batch_id[16];
    uint8_t key[IDT_KEY_MAX]; /* a UUID or text key, not NUL-terminated */
} idt_store_reject;

/* Lists the rejects past position `after` (0 at first), by rising position. `*count` is 0 at the end. */
int idt_store_rejects(idt_store *store, uint64_t after, idt_store_reject *rejects, size_t capacity,
                      size_t *count);

/* Rejects are kept until you remove them. */
int idt_store_remove_rejects(idt_store *store, const idt_store_reject *rejects, size_t count);

#ifdef __cplusplus
}
#endif
#endif
