#include "base/presence.h"

#include <pthread.h>
#include <unistd.h>

#include "base/region.h"
#include "base/status.h"

/* A slot locks one byte in each of two ranges, far past the file's end. */
#define ALIVE_BYTES IDTI_SLOT_LIMIT
#define USER_BYTES (2 * IDTI_SLOT_LIMIT)

/* Held across fork, so that a child knows of every descriptor with locks that it inherits. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static idti_presence *list;

static int take_slot(const idti_presence *presence, int *locks, uint64_t *slot) {
    int status = idti_region_reopen(presence->file, locks);
    if (status != IDT_OK)
        return status;
    *slot = atomic_fetch_add(presence->last_slot, 1) + 1;
    status = idti_byte_lock(*locks, ALIVE_BYTES + *slot);
    if (status == IDT_OK)
        status = idti_byte_lock(*locks, USER_BYTES + *slot);
    if (status == IDT_OK)
        return IDT_OK;
    close(*locks);
    *locks = -1;
    return status == IDT_ERR_BUSY ? idti_fail(status, "another program has locked the file") : status;
}

/* The parent makes the child's slot, so that the child is a user from the moment that fork returns. */
static void before_fork(void) {
    int cause = errno;
    pthread_mutex_lock(&list_lock);
    for (idti_presence *each = list; each; each = each->next)
        take_slot(each, &each->child_locks, &each->child_slot);
    errno = cause;
}

static void in_parent(void) {
    for (idti_presence *each = list; each; each = each->next)
        if (each->child_locks >= 0)
            close(each->child_locks);
    pthread_mutex_unlock(&list_lock);
}

static void in_child(void) {
    for (idti_presence *each = list; each; each = each->next) {
        each->users = 1;
        each->guest = each->child_locks < 0;
        if (each->guest)
            continue;
        close(each->locks);
        each->locks = each->child_locks;
        each->slot = each->child_slot;
    }
    pthread_mutex_unlock(&list_lock);
}

static int watch_failure;

static void watch_forks(void) {
    watch_failure = pthread_atfork(before_fork, in_parent, in_child);
}

int idti_presence_join(idti_presence *presence, int file, _Atomic uint64_t *last_slot) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (watch_failure)
        return idti_fail_memory();
    *presence = (idti_presence){.file = file, .users = 1, .last_slot = last_slot};
    pthread_mutex_lock(&list_lock);
    int status = take_slot(presence, &presence->locks, &presence->slot);
    if (status == IDT_OK) {
        presence->next = list;
        list = presence;
    } else {
        presence->slot = 0;
    }
    pthread_mutex_unlock(&list_lock);
    return status;
}

bool idti_presence_anyone(int file) {
    return idti_bytes_locked(file, USER_BYTES, IDTI_SLOT_LIMIT);
}

bool idti_presence_withdraw(idti_presence *presence) {
    if (presence->guest)
        return false;
    idti_byte_unlock(presence->locks, USER_BYTES + presence->slot);
    return !idti_presence_anyone(presence->file);
}

void idti_presence_leave(idti_presence *presence) {
    if (!presence->slot)
        return;
    pthread_mutex_lock(&list_lock);
    idti_presence **link = &list;
    while (*link != presence)
        link = &(*link)->next;
    *link = presence->next;
    close(presence->locks);
    pthread_mutex_unlock(&list_lock);
    presence->slot = 0;
}

bool idti_presence_inherit(const idti_presence *presence, _Atomic uint64_t *word) {
    uint64_t holder = atomic_load(word);
    return holder && holder != presence->slot &&
           !idti_bytes_locked(presence->file, ALIVE_BYTES + holder % IDTI_SLOT_LIMIT, 1) &&
           atomic_compare_exchange_strong(word, &holder, presence->slot);
}

bool idti_presence_try(const idti_presence *presence, _Atomic uint64_t *word) {
    uint64_t nobody = 0;
    /* Pairs with the release that gave the word back. */
    return atomic_compare_exchange_strong(word, &nobody, presence->slot) ||
           idti_presence_inherit(presence, word);
}
