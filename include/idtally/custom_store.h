/* A store of your own, as a table of functions. The adaptors are written on the same table. */
#ifndef IDTALLY_CUSTOM_STORE_H
#define IDTALLY_CUSTOM_STORE_H

#include <idtally/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A batch, or one of the parts that a queue has split it into. No key is in two parts. */
typedef struct idt_store_part {
    size_t size;
    uint8_t batch_id[16];
    uint8_t source[16];
    uint64_t sequence; /* 1 to 2^63 - 1 */
    const char *name;  /* "" or NULL if the batch has none */
    uint32_t key_kind;
    uint32_t index; /* below `parts` */
    uint32_t parts; /* 1 for a whole batch */
    uint32_t reserved;
    idt_store_keys keys; /* ascending, as in a batch; there may be none */
    const int64_t *deltas;
} idt_store_part;

typedef struct idt_store_read {
    idt_store_keys keys; /* at least one; in any order, and a key may repeat */
    int64_t *totals;     /* one for each key, zeroed */
    /* NULL, unless the batch named below is on its way to the store. Then set each key's byte to 1 if the
     * total that you give is from after that key's part was applied, and to 0 if it is from before. */
    uint8_t *included;
    uint8_t batch_id[16];
    uint8_t source[16];
    uint64_t sequence;
} idt_store_read;

/* A Snowflake worker number on loan. Pools and sequences belong to the database, not to a store's name. */
typedef struct idt_store_lease {
    const char *pool; /* 1 to IDT_STORE_LABEL_MAX bytes, compared exactly */
    uint32_t first_worker;
    uint32_t last_worker;
    uint32_t worker;
    uint32_t ttl_ms;
    uint64_t owner; /* the taker's random number, 1 to 2^63 - 1 */
    uint64_t fence;
    uint64_t ceiling; /* the latest time that a holder may have put into an ID; below 2^63 */
} idt_store_lease;

enum {
    IDT_STORE_DONE = 1,
    IDT_STORE_LABEL_MAX = 255
};

/* Each function returns IDT_STORE_DONE, or idt_set_error(IDT_ERR_STORE, "why") or the like. Zero is a
 * failure, because that is what most languages return for a callback that threw.
 *
 * They are called from any thread, several at once, with arguments that have been checked. All but `apply`
 * may be NULL; the calls that need them then return IDT_ERR_UNSUPPORTED. */
typedef struct idt_store_functions {
    size_t size;

    /* Adds the deltas and records (batch_id, index) in one transaction, or does nothing if that is on
     * record. It may split the part further, by the same rule. Adds to `*rejects` as it records them. */
    int (*apply)(void *context, const idt_store_part *part, uint64_t *rejects);
    int (*totals)(void *context, const idt_store_read *read);
    /* Returns what `visit` returned, if that is negative. */
    int (*scan)(void *context, idt_store_visit *visit, void *argument);
    int (*rejects)(void *context, uint64_t after, idt_store_reject *rejects, size_t capacity, size_t *count);
    int (*remove_rejects)(void *context, const idt_store_reject *rejects, size_t count);

    /* Takes for `owner`, for `ttl_ms` by the server's clock, a worker from first to last that is new,
     * released or expired. Raises its fence and sets `worker`, `fence` and `ceiling` (0 if new).
     * IDT_ERR_BUSY: all are held. */
    int (*lease_take)(void *context, idt_store_lease *lease);
    /* If the worker still has this owner and fence, expired or not: holds it for `ttl_ms` from now and raises
     * its ceiling to `ceiling`. A `ttl_ms` of 0 releases it: the ceiling becomes exactly `ceiling` and the
     * owner 0, so that a late renewal finds nothing. IDT_ERR_LEASE: the owner or the fence differs. */
    int (*lease_renew)(void *context, const idt_store_lease *lease);
    /* Sets the sequence `name` (as a pool's; 0 if new) to max(its value, floor) + count, and gives that as
     * `*last`. IDT_ERR_RANGE, with nothing changed, if it would pass 2^63 - 1. */
    int (*reserve)(void *context, const char *name, uint64_t floor, uint64_t count, uint64_t *last);

    void (*close)(void *context);
    /* Called in place of `close` in a forked child: free memory, but leave the parent's connections alone. */
    void (*abandon)(void *context);
} idt_store_functions;

/* Of the options, the name and the key kind are used. After a failure the context is still yours. */
int idt_store_open(const idt_store_functions *functions, void *context, const idt_store_options *options,
                   idt_store **store);

/* For a store's own extra calls. IDT_ERR_ARGUMENT unless the store was opened with the same `apply`. */
int idt_store_context(idt_store *store, const idt_store_functions *functions, void **context);

/* For relays: applies one part exactly once. Parts may come in any order and any number of times. `rejects`
 * may be NULL; it gets the number that this call recorded, even if it then failed. */
int idt_store_apply_part(idt_store *store, const idt_store_part *part, uint64_t *rejects);

#ifdef __cplusplus
}
#endif
#endif
