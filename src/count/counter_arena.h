/* The units that tables are made of. Each has an owner word, and one CAS on it claims the unit. */
#ifndef IDT_COUNT_COUNTER_ARENA_H
#define IDT_COUNT_COUNTER_ARENA_H

#include "count/counter.h"

/* Claims a run of zeroed units with disk or memory behind them. For the lane's holder. */
int idti_arena_claim(idt_counter *counter, uint32_t lane, uint32_t units, uint32_t *first);

/* Frees a run that is the caller's and that no chain leads to any more. */
void idti_arena_free(idt_counter *counter, uint32_t first, uint32_t units);

bool idti_arena_owns(const idt_counter *counter, uint32_t lane, uint32_t unit);

/* The rest is for the holder of the drain lock. */

/* Marks the units of a committed table. Unlink it before the next purge. */
void idti_arena_spend(idt_counter *counter, uint32_t first, uint32_t units);

/* Frees the spent units. While writers are `busy` they stay backed, since the next batch is likely to need as
 * many; those that the last purge kept and nobody took go back to the system. */
void idti_arena_purge(idt_counter *counter, bool busy);

/* Frees the units that a dead writer had claimed and not linked. The caller holds the lane too. */
void idti_arena_free_orphans(idt_counter *counter, uint32_t lane);

#endif
