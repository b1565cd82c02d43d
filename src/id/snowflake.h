/* What a worker lease needs of a Snowflake generator. Times are Unix milliseconds, as idti_clock_ms gives
 * them.
 *
 * The sequence, the worker number and the limit of a leased generator lie in one shared mapping, so forked
 * children follow the parent's renewals. Only one thread at a time may grant, extend or revoke; generating
 * may overlap them all.
 */
#ifndef IDT_ID_SNOWFLAKE_H
#define IDT_ID_SNOWFLAKE_H

#include <idtally/snowflake.h>

/* Copies and checks a caller's layout; NULL is Twitter's. */
int idti_snowflake_layout_read(const idt_snowflake_layout *given, idt_snowflake_layout *layout);

/* A generator that fails with IDT_ERR_LEASE until it is granted a worker. It has no file and nothing in
 * /dev/shm. idt_snowflake_close calls `on_close`, in a forked child too, before it frees the generator. */
int idti_snowflake_open_leased(const idt_snowflake_layout *layout, void (*on_close)(void *context),
                               void *context, idt_snowflake **generator);

/* The `context` of a leased generator; NULL for any other. */
void *idti_snowflake_lease(const idt_snowflake *generator);

/* From now on IDs carry `worker`, which must fit the layout, and a time above `above_ms` and not above
 * `limit_ms`. If `above_ms` is ahead of the clock, IDs are ahead too: wait first where the gap is short.
 * After `deadline_ns` on CLOCK_BOOTTIME, only the clock's own tick is finished, if it has been begun. */
void idti_snowflake_grant(idt_snowflake *generator, uint32_t worker, uint64_t above_ms, uint64_t limit_ms,
                          uint64_t deadline_ns);

/* Moves both limits of the granted worker. Calls past either fail with IDT_ERR_LEASE until it moves. */
void idti_snowflake_extend(idt_snowflake *generator, uint64_t limit_ms, uint64_t deadline_ns);

/* The time of the latest ID, or the time that the next must be above. */
uint64_t idti_snowflake_latest_ms(const idt_snowflake *generator);

/* Stops generation. Returns a time that no ID made so far, or by a call still running, is above. */
uint64_t idti_snowflake_revoke(idt_snowflake *generator);

#endif
