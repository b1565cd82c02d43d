/* The tests of worker leases and sequences that every store must pass, and what they are made of. */
#ifndef IDT_TEST_LEASE_SUITE_H
#define IDT_TEST_LEASE_SUITE_H

#include "support/counters.h"

#include <stdatomic.h>

#include <idtally.h>

typedef struct lease_subject {
    const char *name;
    int (*open)(const char *url, const idt_store_options *options, idt_store **store);
    const char *url;
} lease_subject;

/* Each returns the number of tests that failed. */
int lease_suite_run(const lease_subject *given);
int sequence_suite_run(const lease_subject *given);

idt_store *lease_subject_open(const lease_subject *subject);

/* A pool or sequence name that no earlier test or run has used. Valid until the next call. */
const char *fresh_label(void);

/* A link to a real store, which a test can break. */
typedef enum link_state {
    LINK_UP,
    LINK_DOWN,
    LINK_HUNG,         /* calls wait until the state changes */
    LINK_LOSES_REPLIES /* calls take effect, and fail */
} link_state;

typedef struct store_link {
    idt_store *real;
    _Atomic link_state state;
    atomic_uint calls;
} store_link;

/* Closing the store that this gives closes `real` too. */
idt_store *store_link_open(store_link *link, idt_store *real);
idt_snowflake *lease_over_link(store_link *link, const lease_subject *subject, const char *pool,
                               uint32_t workers, uint32_t ttl_ms);

/* Sets this process's ID clock apart from the real one. After the first call, it may overlap others. */
void shift_clock(int64_t ms);

/* Waits up to a minute for an ID, or for IDT_ERR_LEASE. The second returns the last ID that it got, or 0. */
uint64_t await_id(idt_snowflake *generator);
uint64_t await_stop(idt_snowflake *generator);

idt_lease_stats lease_stats(idt_snowflake *generator);

/* Sorts the numbers. */
void assert_no_repeats(uint64_t *numbers, size_t count);

#endif
