/* Sequences: named auto-increment numbers, kept in a store. Use one name for global numbers, or a name for
 * each project.
 *
 * - No number is given twice, in any thread, process or host, provided the store keeps what it acknowledged.
 * - By default each number is a round trip to the store, and numbers rise in the order of the calls.
 * - A call that fails may use up numbers, which leaves a gap.
 * - Like its store, a sequence does not cross fork. In the child it returns IDT_ERR_FORKED, also while a
 *   block has numbers left; open another there.
 */
#ifndef IDTALLY_SEQUENCE_H
#define IDTALLY_SEQUENCE_H

#include <idtally/store.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idt_sequence idt_sequence;

typedef struct idt_sequence_options {
    size_t size;
    /* Every number is above this: give it the highest number of your migrated rows. It never moves a
     * sequence back. Default 0, so that the first number is 1. */
    uint64_t floor;
    /* Fetch this many numbers at a time; default 1. Numbers then rise within a handle but not across
     * handles, and what is left of a block at close is a gap. */
    uint64_t block;
} idt_sequence_options;

/* `name` is 1 to 255 bytes, compared exactly. It belongs to the database, whatever the store counts.
 * Opening does not reach the database, so a handle for one request is cheap. The store may be closed before
 * the sequence. */
int idt_sequence_open(idt_store *store, const char *name, const idt_sequence_options *options,
                      idt_sequence **sequence);
void idt_sequence_close(idt_sequence *sequence);

/* IDT_ERR_RANGE: the number, or the end of its block, would pass 2^63 - 1. */
int idt_sequence_next(idt_sequence *sequence, uint64_t *number);

/* Takes the `count` numbers from `*first` on in one round trip, apart from any block. */
int idt_sequence_reserve(idt_sequence *sequence, uint64_t count, uint64_t *first);

#ifdef __cplusplus
}
#endif
#endif
