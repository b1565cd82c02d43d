/* Dated IDs: a prefix, a month and the Sqids of your number, such as fb_202609_a8f3d.
 *
 * Different numbers give different IDs, so they cannot collide if the number is a row's key or comes from a
 * sequence. The prefix follows TypeID's rule: up to 63 of a-z and inner underscores, or "" for none.
 * A month is the number YYYYMM, from 000101 to 999912.
 */
#ifndef IDTALLY_DATED_H
#define IDTALLY_DATED_H

#include <idtally/sqids.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    IDT_DATED_SIZE = 327 /* holds any dated ID */
};

/* The month of a Unix time, in UTC. */
int idt_dated_month(uint64_t unix_ms, uint32_t *month);

int idt_dated_format(const idt_sqids *sqids, const char *prefix, uint32_t month, uint64_t number, char *text,
                     size_t capacity, size_t *length);

/* Refuses any prefix but the expected one (NULL accepts all), and any tail that idt_sqids_decode_one
 * refuses. Nothing ties the month to the number: compare it with the row's. `month` may be NULL. */
int idt_dated_parse(const idt_sqids *sqids, const char *prefix, const char *text, size_t length,
                    uint32_t *month, uint64_t *number);

#ifdef __cplusplus
}
#endif
#endif
