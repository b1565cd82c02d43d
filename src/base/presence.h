/* Which processes that share a file are alive, and locks in it that outlive their holders.
 *
 * A PID proves nothing across namespaces, so each handle in each process takes a slot: a number that is never
 * given out twice. A slot is alive while its byte of the file is locked, through a descriptor that is never
 * mapped and that no other process has: a forked child gets a slot of its own and closes its parent's. The
 * kernel drops the lock only when every thread has stopped for good, so a dead slot never writes again.
 *
 * A lock word holds 0 or its holder's slot.
 */
#ifndef IDT_BASE_PRESENCE_H
#define IDT_BASE_PRESENCE_H

#include <stdint.h>

#include "base/atomic.h"

#define IDTI_SLOT_LIMIT (UINT64_C(1) << 60)

typedef struct idti_presence {
    uint64_t slot;
    int file;               /* the owner's descriptor, which holds none of these locks */
    int locks;              /* the descriptor that holds them */
    bool guest;             /* a child that could not reopen the file goes on under its parent's slot */
    _Atomic unsigned users; /* threads that keep the owner's handle alive; a child starts with one */
    _Atomic uint64_t *last_slot;
    uint64_t child_slot;
    int child_locks;
    struct idti_presence *next;
} idti_presence;

/* `last_slot` is a word in the shared file. */
int idti_presence_join(idti_presence *presence, int file, _Atomic uint64_t *last_slot);

/* Stops counting as a user of the file while the slot stays alive. True if no user is left; of several that
 * withdraw at once, at least one hears so. */
bool idti_presence_withdraw(idti_presence *presence);

/* Ends the slot. */
void idti_presence_leave(idti_presence *presence);

bool idti_presence_anyone(int file);

/* Takes a lock word whose holder is dead. */
bool idti_presence_inherit(const idti_presence *presence, _Atomic uint64_t *word);

/* Takes a lock word that is free or whose holder is dead. Give it back with idti_release(word, 0). */
bool idti_presence_try(const idti_presence *presence, _Atomic uint64_t *word);

#endif
