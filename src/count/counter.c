/* Opening and closing a counter, and bringing it back after a reboot. */
#include "count/counter.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/options.h"
#include "base/region.h"

enum {
    RESTORE_BYTE = 0, /* locked by the one process that restores the file */
    RESTORE_PATIENCE_MS = 30000
};

static int add_batch(idt_counter *counter, const idt_batch *batch) {
    if (!batch)
        return IDT_OK;
    if (batch->key_kind == IDT_KEY_NUMBER)
        return idt_counter_add_many(counter, batch->numbers, batch->deltas, batch->count, NULL);
    int status = IDT_OK;
    for (size_t i = 0, length; status == IDT_OK && i < batch->count; i++) {
        const void *key = idt_batch_key(batch, i, &length);
        status = idt_counter_add_key(counter, key, length, batch->deltas[i]);
    }
    return status;
}

static int join(idt_counter *counter) {
    return idti_presence_join(&counter->presence, counter->fd, &counter->state->last_slot);
}

/* Starts over from the saved file. The boot is written last, so a restore that dies is simply done again. */
static int restore(idt_counter *counter, uint64_t boot) {
    if (idti_presence_anyone(counter->fd))
        return idti_fail(IDT_ERR_FILE, "%s is in use under another boot ID, as by another host",
                         counter->path);
    idt_batch *batch, *rest;
    int status = idti_saved_read(counter, &batch, &rest);
    uint32_t unit_limit = counter->unit_limit;
    counter->unit_limit = counter->units;
    if (status == IDT_OK)
        status = idti_counter_reset(counter);
    if (status == IDT_OK)
        status = join(counter);
    if (status == IDT_OK)
        status = add_batch(counter, batch);
    if (status == IDT_OK && batch)
        idti_counter_offer(counter, &batch->label);
    if (status == IDT_OK)
        status = add_batch(counter, rest);
    if (status == IDT_OK) {
        atomic_store(&counter->state->saved_checksum, batch || rest ? IDTI_UNKNOWN_CHECKSUM : 0);
        atomic_store(&counter->identity->boot, boot);
    } else {
        idti_presence_leave(&counter->presence);
    }
    counter->unit_limit = unit_limit;
    idt_batch_free(batch);
    idt_batch_free(rest);
    return status;
}

static int restore_once(idt_counter *counter, uint64_t boot) {
    uint64_t deadline = idti_deadline_in(RESTORE_PATIENCE_MS);
    int status;
    while ((status = idti_byte_lock(counter->fd, RESTORE_BYTE)) == IDT_ERR_BUSY) {
        if (idti_monotonic_ns() > deadline)
            return idti_fail(IDT_ERR_BUSY, "another process is still restoring %s", counter->path);
        idti_sleep_ns(IDTI_NS_PER_MS);
    }
    if (status == IDT_OK && atomic_load(&counter->identity->boot) != boot)
        status = restore(counter, boot);
    idti_byte_unlock(counter->fd, RESTORE_BYTE);
    return status;
}

static int check_name(const idt_counter *counter, const char *name) {
    const char *own = idt_counter_name(counter);
    if (name && *own && strcmp(own, name) != 0)
        return idti_fail(counter->path ? IDT_ERR_FILE : IDT_ERR_ARGUMENT,
                         "%s has another name: it counts \"%s\", not \"%s\"",
                         counter->path ? counter->path : "the counter", own, name);
    return IDT_OK;
}

int idti_counter_take_name(idt_counter *counter, const char *name) {
    if (*idt_counter_name(counter))
        return check_name(counter, name);
    int status = idti_drain_lock(counter);
    if (status != IDT_OK)
        return status;
    if (!*idt_counter_name(counter)) {
        snprintf(counter->identity->name, IDTI_NAME_SIZE, "%s", name);
        idti_release(&counter->identity->named, true); /* pairs with idt_counter_name */
        if (counter->path && msync(counter->base, IDTI_STATE_OFFSET, MS_SYNC) != 0)
            status = idti_fail_errno("sync", counter->path);
    }
    idti_drain_unlock(counter);
    return status == IDT_OK ? check_name(counter, name) : status;
}

static int check_options(const idt_counter_options *options) {
    if (options->flags & ~(uint64_t)IDT_COUNTER_EXISTING)
        return idti_fail(IDT_ERR_ARGUMENT, "unknown option in flags: %#llx",
                         (unsigned long long)options->flags);
    if (options->flags & IDT_COUNTER_EXISTING && !options->path)
        return idti_fail(IDT_ERR_ARGUMENT, "IDT_COUNTER_EXISTING needs a path");
    if (options->name && strlen(options->name) >= IDTI_NAME_SIZE)
        return idti_fail(IDT_ERR_ARGUMENT, "a name is at most %d bytes", IDTI_NAME_SIZE - 1);
    return idti_key_kind_check(options->key_kind);
}

static int attach(idt_counter *counter, const idt_counter_options *options) {
    int status = idti_counter_map(counter, options);
    if (status == IDT_OK)
        status = check_name(counter, options->name);
    if (status == IDT_OK && counter->path) {
        uint64_t boot;
        status = idti_counter_boot(&boot);
        if (status == IDT_OK && atomic_load(&counter->identity->boot) != boot)
            status = restore_once(counter, boot);
        if (status == IDT_OK)
            status = idti_counter_check(counter);
    }
    if (status == IDT_OK && !counter->presence.slot)
        status = join(counter);
    if (status == IDT_OK)
        idti_counter_recover_lanes(counter);
    return status == IDT_OK && options->name ? idti_counter_take_name(counter, options->name) : status;
}

static void destroy(idt_counter *counter) {
    idti_presence_leave(&counter->presence);
    if (counter->base)
        munmap(counter->base, (size_t)counter->units * IDTI_UNIT);
    if (counter->fd >= 0)
        close(counter->fd);
    free(counter->path);
    free(counter);
}

int idt_counter_open(const idt_counter_options *options, idt_counter **counter) {
    if (!counter)
        return idti_fail_null("counter");
    *counter = NULL;
    idt_counter_options chosen;
    int status = idti_options_read(&chosen, sizeof chosen, options);
    if (status != IDT_OK || (status = check_options(&chosen)) != IDT_OK)
        return status;
    if (chosen.name && !*chosen.name)
        chosen.name = NULL;
    idt_counter *made = calloc(1, sizeof *made);
    if (!made)
        return idti_fail_memory();
    made->fd = -1;
    if ((status = attach(made, &chosen)) == IDT_OK)
        *counter = made;
    else
        destroy(made);
    return status;
}

void idti_counter_retain(idt_counter *counter) {
    atomic_fetch_add(&counter->presence.users, 1);
}

void idti_counter_release(idt_counter *counter) {
    if (atomic_fetch_sub(&counter->presence.users, 1) == 1)
        destroy(counter);
}

int idt_counter_close(idt_counter *counter) {
    if (!counter)
        return IDT_OK;
    int status = idti_presence_withdraw(&counter->presence) ? idti_counter_last_close(counter) : IDT_OK;
    idti_counter_release(counter);
    return status;
}

uint32_t idt_counter_key_kind(const idt_counter *counter) {
    return counter ? counter->key_kind : 0;
}

const char *idt_counter_name(const idt_counter *counter) {
    return counter && idti_acquire(&counter->identity->named) ? counter->identity->name : "";
}
