/* Worker leases: a Snowflake generator that borrows its worker number from a store, so that containers need
 * none assigned by hand.
 *
 * - The lease is taken on open, renewed by a thread with all signals blocked, and released on close.
 * - No ID repeats, whatever the hosts' clocks say and however long a process is paused, provided the store
 *   keeps what it acknowledged. The store records the latest time that a holder may use, and the next holder
 *   starts above it.
 * - Without a renewal, generation fails with IDT_ERR_LEASE before the lease can expire. It resumes by itself
 *   when the store is back, under another worker if this one has been given away. IDs go on rising.
 * - Forked children share the lease and go on using the parent's handle, until the process that opened it
 *   closes it or ends. Closing it in a child only frees memory. A daemon opens it after it has detached.
 */
#ifndef IDTALLY_LEASE_H
#define IDTALLY_LEASE_H

#include <idtally/snowflake.h>
#include <idtally/store.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idt_lease_options {
    size_t size;
    /* Generators whose IDs must differ name the same pool in the same database, whatever their stores count.
     * 1 to 255 bytes, compared exactly; default "snowflake". */
    const char *pool;
    uint32_t first_worker; /* leave those below it to be assigned by hand */
    uint32_t workers;      /* how many may be leased; default all that the layout has from the first on */
    /* How long a dead holder keeps its worker: 100 ms to a day, and at least five ticks of the layout;
     * default 30000. Generation goes on through an outage of the store of a little under half of this. */
    uint32_t ttl_ms;
    uint32_t wait_ms; /* how long opening keeps trying; by default it tries once */
} idt_lease_options;

/* Use the generator as any other, and close it with idt_snowflake_close. That waits for the store, within
 * the store's time-out; a lease that cannot be released expires. The store may be closed first.
 * `options` gives the layout. It takes no `path`, since the store does that job.
 * IDT_ERR_BUSY: every worker is held. */
int idt_snowflake_open_leased(idt_store *store, const idt_lease_options *lease_options,
                              const idt_snowflake_options *options, idt_snowflake **generator);

typedef struct idt_lease_stats {
    size_t size;           /* set by the caller */
    uint64_t remaining_ms; /* until generation stops, if nothing is renewed; 0 if it has stopped */
    uint64_t worker;       /* of the latest lease */
    uint64_t fence;        /* rises with each holder of that worker */
    uint64_t renewals;
    uint64_t failures;    /* attempts to take or renew that failed */
    uint64_t losses;      /* times that the worker was found given to another */
    char last_error[256]; /* of the latest attempt; "" if it succeeded */
} idt_lease_stats;

/* Never waits. IDT_ERR_ARGUMENT: the generator was opened with a worker of its own. */
int idt_lease_get_stats(idt_snowflake *generator, idt_lease_stats *stats);

#ifdef __cplusplus
}
#endif
#endif
