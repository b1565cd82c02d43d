/* Invariants:
 * - The numbers from `next` up to, but without, `end` are this handle's and unused.
 * - Both only rise, and a refill moves `next` before `end`. So a caller that sees the new `end` beside an old
 *   `next` loses its exchange.
 * - A number is handed out only after the store has acknowledged its reservation.
 * All atomics are sequentially consistent. */
#include <idtally/sequence.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/options.h"
#include "store/store.h"

struct idt_sequence {
    _Atomic uint64_t next, end;
    /* Rises with each reservation, so that the handle repeats nothing even if the store forgets. */
    _Atomic uint64_t floor;
    uint64_t block;
    idt_store *store;

    pthread_mutex_t refilling;
    _Atomic uint64_t failures;
    int failure;
    char cause[IDTI_ERROR_SIZE];
    char name[];
};

int idt_sequence_open(idt_store *store, const char *name, const idt_sequence_options *options,
                      idt_sequence **sequence) {
    if (!sequence)
        return idti_fail_null("sequence");
    *sequence = NULL;
    if (!name)
        return idti_fail_null("name");
    idt_sequence_options chosen;
    int status = idti_store_check(store);
    if (status || (status = idti_options_read(&chosen, sizeof chosen, options)))
        return status;
    size_t length = strnlen(name, IDT_STORE_LABEL_MAX + 1);
    if (length < 1 || length > IDT_STORE_LABEL_MAX)
        return idti_fail(IDT_ERR_ARGUMENT, "a sequence's name must be 1 to %d bytes", IDT_STORE_LABEL_MAX);
    uint64_t block = chosen.block ? chosen.block : 1;
    if (chosen.floor > INT64_MAX || block > INT64_MAX - chosen.floor)
        return idti_fail(IDT_ERR_RANGE, "a sequence's floor and one block must not pass 2^63 - 1");

    idt_sequence *opened = calloc(1, sizeof *opened + length + 1);
    if (!opened)
        return idti_fail_memory();
    memcpy(opened->name, name, length);
    atomic_init(&opened->floor, chosen.floor);
    opened->block = block;
    opened->store = store;
    pthread_mutex_init(&opened->refilling, NULL);
    idti_store_retain(store);
    *sequence = opened;
    return IDT_OK;
}

/* The mutex holds no resource, and is not destroyed since a forked child may have inherited it locked. */
void idt_sequence_close(idt_sequence *sequence) {
    if (sequence)
        idti_store_release(sequence->store);
    free(sequence);
}

int idt_sequence_reserve(idt_sequence *sequence, uint64_t count, uint64_t *first) {
    if (!sequence)
        return idti_fail_null("sequence");
    if (!first)
        return idti_fail_null("first");
    if (!count)
        return idti_fail(IDT_ERR_ARGUMENT, "cannot reserve 0 numbers");
    uint64_t floor = atomic_load(&sequence->floor), last = 0;
    int status = idti_store_reserve(sequence->store, sequence->name, floor, count, &last);
    if (status)
        return status;
    if (last < floor + count || last > INT64_MAX)
        return idti_fail(IDT_ERR_STORE, "the store gave the sequence \"%s\" a number out of turn",
                         sequence->name);
    while (floor < last && !atomic_compare_exchange_weak(&sequence->floor, &floor, last))
        continue;
    *first = last - count + 1;
    return IDT_OK;
}

/* Callers that queued behind a failed refill share its failure, so none waits for two time-outs. */
[[gnu::noinline]] static int refill(idt_sequence *sequence) {
    uint64_t failures = atomic_load(&sequence->failures), first;
    int status = IDT_OK;
    pthread_mutex_lock(&sequence->refilling);
    if (atomic_load(&sequence->next) < atomic_load(&sequence->end)) {
        /* Another caller has refilled it. */
    } else if (failures != atomic_load(&sequence->failures)) {
        status = idt_set_error(sequence->failure, sequence->cause);
    } else if ((status = idt_sequence_reserve(sequence, sequence->block, &first)) == IDT_OK) {
        atomic_store(&sequence->next, first);
        atomic_store(&sequence->end, first + sequence->block);
    } else {
        sequence->failure = status;
        snprintf(sequence->cause, sizeof sequence->cause, "%s", idt_last_error());
        atomic_fetch_add(&sequence->failures, 1);
    }
    pthread_mutex_unlock(&sequence->refilling);
    return status;
}

int idt_sequence_next(idt_sequence *sequence, uint64_t *number) {
    if (!sequence)
        return idti_fail_null("sequence");
    if (!number)
        return idti_fail_null("number");
    if (sequence->block == 1)
        return idt_sequence_reserve(sequence, 1, number);
    int status = idti_store_check(sequence->store);
    while (status == IDT_OK) {
        uint64_t next = atomic_load(&sequence->next);
        if (next >= atomic_load(&sequence->end)) {
            status = refill(sequence);
        } else if (atomic_compare_exchange_weak(&sequence->next, &next, next + 1)) {
            *number = next;
            break;
        }
    }
    return status;
}
