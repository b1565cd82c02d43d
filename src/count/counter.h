/* The inside of the counter: its file, its handle and the protocol. tests/count/counter.pml models it.
 *
 * All shared state is in one mapping and holds no pointers:
 *
 *   identity | state | chains, a word per lane | owners, a word per unit | lanes | units, which hold tables
 *
 * A lane has an open chain of tables, which the lane's holder alone writes, and a sealed chain on its way to
 * the store. A process may die at any instruction, so each change below takes effect by one store or CAS.
 *
 * 1. Every accepted add is in exactly one table of exactly one chain, in a slot or in the table's backlog
 *    (counter_backlog.h). A new slot gets its count before its key. A table grows by being copied, and the
 *    copy replaces it by one CAS on the chains word.
 * 2. Take seals a lane by a CAS on that word, and never holds the lane. The writer of that moment may still
 *    be in the sealed chain. The chain is settled once take has seen the lane free or a writer has seen the
 *    seal; from then on nobody writes it.
 * 3. Only a settled chain is stamped with a batch number, and only until that number is published. So a
 *    published batch never changes, and a writer that is stopped only makes its own lane miss the batch.
 * 4. Commit is the one CAS that moves `committed`. A chain stamped with that number or less counts as gone.
 * 5. Sealing, stamping, publishing, saving and freeing sealed chains need the drain lock. Adds, reads and
 *    the commit do not. Whoever inherits that lock from a dead holder need only start over.
 * 6. Readers take no lock. `version` moves before a chain is unlinked and again before a table's memory is
 *    wiped, so a reader that finds it unmoved has seen neither. Until then it trusts no offset.
 * 7. A free unit is all zeros. A unit that is not free belongs to a lane, or to the holder of the drain lock.
 *
 * Ordering: lock words, chains words and `version` change sequentially consistently, but for the release
 * that gives a lock back. Every word of a table is stored with release and loaded with acquire: that is what
 * makes a count precede its key, and a reader that saw a wipe see the `version` before it.
 */
#ifndef IDT_COUNT_COUNTER_H
#define IDT_COUNT_COUNTER_H

#include <idtally/counter.h>

#include "base/hash.h"
#include "base/presence.h"
#include "count/batch.h"
#include "count/keys.h"

enum {
    IDTI_COUNTER_FORMAT = 1,
    IDTI_UNIT = 65536,
    IDTI_MAX_LANES = 4096,
    IDTI_HOMES = 1024,
    IDTI_STATE_OFFSET = 4096,
    /* The state, the chains and the lanes start at different places within their pages. In one cache set they
     * evicted each other under some addresses, and an add took twice as long. */
    IDTI_CHAINS_OFFSET = 8192 + 512,
    IDTI_UNKNOWN_CHECKSUM = 2 /* real ones are odd */
};

typedef _Atomic uint64_t idti_word;

/* On the disk before the file has a name, so it is whole after a power cut. */
typedef struct idti_counter_identity {
    char magic[16];
    uint32_t format;
    uint32_t key_kind;
    uint64_t max_bytes;
    uint64_t seed;
    uint64_t id;       /* ties the saved file to this one */
    uint64_t checksum; /* of the above */
    idti_word boot;    /* the boot that everything after this struct is valid for */
    idti_word named;   /* released after `name` is written, once */
    char name[IDTI_NAME_SIZE];
} idti_counter_identity;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart */
typedef struct idti_counter_state {
    /* What adds and reads look at. It changes only with a table or a batch. */
    idti_word version;
    idti_word committed;
    idti_word published; /* the last batch's number << 1 | which of `labels` is its own */
    _Atomic uint32_t lane_count;
    _Atomic uint32_t extent;  /* the file has at least this many units */
    uint64_t life;            /* random; new after each reboot */
    _Atomic uint32_t spread;  /* a hint that some processor's home is not the first lane */
    _Atomic uint32_t is_read; /* since the last take, so that adds had better not be delayed */
    alignas(128) _Atomic uint16_t homes[IDTI_HOMES]; /* the lane that each processor tries first */

    idti_word last_slot;
    idti_word drain_lock;
    idti_word flusher_lock;
    idti_word generation;       /* moved by each flush, to tell the tables that it must not leave behind */
    idti_word frees;            /* moved after units become free */
    idti_word exhausted_at;     /* frees + 1 while not one unit is free, so that a refusal is quick */
    _Atomic uint32_t claim_top; /* no unit from here on was ever claimed */
    idti_word labels[2][sizeof(idti_batch_label) / 8];

    /* What the saved file is known to hold. Under the drain lock. */
    idti_word saved_checksum; /* 0: no counts */
    idti_word saved_number;   /* of the batch in it */
    idti_word saved_mark;     /* of the file itself, which tells a copy or a restored backup */
    idti_word source_is_ours; /* no other counter can be continuing the last label's source */

    alignas(128) idti_word refused_adds;
    idti_word flushes;
    idti_word flush_failures;
    idti_word rejects;
    idti_word last_error[32];
} idti_counter_state;

typedef struct idti_lane {
    alignas(128) idti_word holder;
    _Atomic uint32_t processor; /* the last one that made this lane its home */
    /* What its last two chains held. The next table starts as large as the larger, since growing one again
     * after a short interval costs some add a millisecond or more. */
    idti_word last_keys, last_key_words, earlier_keys;
} idti_lane;

/* A chains word is the open chain, the sealed chain << 32, and a flag for each. */
#define IDTI_DELAYING (UINT32_C(1) << 31)
#define IDTI_SETTLED (UINT64_C(1) << 63)

static inline uint32_t idti_open_chain(uint64_t chains) {
    return (uint32_t)chains & ~IDTI_DELAYING;
}

static inline uint32_t idti_sealed_chain(uint64_t chains) {
    return (uint32_t)((chains & ~IDTI_SETTLED) >> 32);
}

struct idt_counter {
    idti_counter_state *state;
    idti_word *chains;
    idti_lane *lanes;
    uint8_t *base;
    /* `base`, or for other kinds of key a stand-in whose state sends every call the long way. That saves the
     * quickest calls a test of the kind. */
    uint8_t *number_base;
    uint64_t seed;
    uint32_t key_kind;
    ptrdiff_t processor_place;
    idti_presence presence;

    idti_counter_identity *identity;
    _Atomic uint16_t *owners;
    uint64_t max_bytes;
    uint32_t lane_limit;
    uint32_t first_unit; /* of those that hold tables */
    uint32_t unit_limit; /* of those that may be claimed */
    uint32_t units;      /* mapped */
    int fd;
    bool discards;           /* free units go back to the system */
    char *path;              /* absolute; NULL in memory */
    idti_hash_secret secret; /* of `seed` */
};

static inline int idti_counter_damaged(const idt_counter *counter, const char *part) {
    return idti_fail(IDT_ERR_FILE, "%s is damaged: bad %s", counter->path ? counter->path : "the counter",
                     part);
}

/* counter.c */

/* idt_counter_close is one release; the last one frees the handle. */
void idti_counter_retain(idt_counter *counter);
void idti_counter_release(idt_counter *counter);

/* Gives the counter this name if it has none; fails if it has another. */
int idti_counter_take_name(idt_counter *counter, const char *name);

/* counter_file.c */

/* Opens or creates the file, checks its identity, and maps it. Changes nothing in a file that exists. */
int idti_counter_map(idt_counter *counter, const idt_counter_options *options);

/* Checks all that the quick paths trust, in a file of this boot. */
int idti_counter_check(const idt_counter *counter);

/* This boot, in the form of identity.boot. */
int idti_counter_boot(uint64_t *boot);

/* Drops everything but the identity. Nobody else may have the file. */
int idti_counter_reset(idt_counter *counter);

/* counter_saved.c */

/* `batch` is the one in flight and `rest` all else that waits; either may be NULL. Under the drain lock. */
int idti_saved_write(idt_counter *counter, const idt_batch *batch, const idt_batch *rest);
int idti_saved_remove(idt_counter *counter);
int idti_saved_read(const idt_counter *counter, idt_batch **batch, idt_batch **rest);

/* False in a copy of the counter or a restored one, and then it clears source_is_ours. */
bool idti_saved_is_ours(const idt_counter *counter);

/* counter_drain.c */

int idti_drain_lock(idt_counter *counter);
void idti_drain_unlock(idt_counter *counter);

/* `*skipped`: a lane stayed held and is not in the batch. */
int idti_counter_take(idt_counter *counter, idt_batch **batch, bool *skipped);

/* Makes all that waits the batch in flight, under this label. Nobody else may have the file. */
void idti_counter_offer(idt_counter *counter, const idti_batch_label *label);

/* Frees the lanes of dead writers, unless that would mean waiting. */
void idti_counter_recover_lanes(idt_counter *counter);

/* Saves the counts of a file, or reports those that are about to be lost. */
int idti_counter_last_close(idt_counter *counter);

/* counter_stats.c */

/* Keeps idt_last_error() for the stats. */
void idti_counter_note_error(idt_counter *counter);

#endif
