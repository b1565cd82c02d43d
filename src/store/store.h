/* A store as the rest of the library sees it. Every call that returns a status checks the handle first, and
 * returns IDT_OK where the store's function returned IDT_STORE_DONE. */
#ifndef IDT_STORE_STORE_H
#define IDT_STORE_STORE_H

#include <idtally/custom_store.h>

#include "count/batch.h"
#include "count/keys.h"

/* idt_store_close is one release; the last release closes the store. */
void idti_store_retain(idt_store *store);
void idti_store_release(idt_store *store);

/* Fails for NULL, and with IDT_ERR_FORKED for a parent's handle. Makes no system call. */
int idti_store_check(const idt_store *store);

/* `*rejects` gets the number that this call recorded, even if it then failed. */
int idti_store_apply(idt_store *store, const idt_batch *batch, uint64_t *rejects);

/* With a batch `in_flight`, included[i] says whether totals[i] is from after that key's delta was applied
 * (or rejected). Without one, `included` is not touched and may be NULL. */
int idti_store_read(idt_store *store, const idti_keys *keys, const idti_batch_label *in_flight,
                    int64_t *totals, uint8_t *included);

/* Called on the applying thread, one call at a time, after each apply through this handle that succeeds.
 * That includes repeats, since the first success may be the retry after a lost reply. It may read the store,
 * but not apply, watch or unwatch. */
typedef struct idti_store_watcher {
    void (*applied)(void *context, const idt_store_part *part);
    void *context;
    struct idti_store_watcher *next;
} idti_store_watcher;

/* The watcher stays the caller's. Once unwatch returns, no call is running or will start. */
int idti_store_watch(idt_store *store, idti_store_watcher *watcher);
void idti_store_unwatch(idt_store *store, idti_store_watcher *watcher);

/* See idt_store_functions. After a failure other than those named there, the change may have been made. */
int idti_store_lease_take(idt_store *store, idt_store_lease *lease);
int idti_store_lease_renew(idt_store *store, const idt_store_lease *lease);
int idti_store_reserve(idt_store *store, const char *name, uint64_t floor, uint64_t count, uint64_t *last);

#endif
