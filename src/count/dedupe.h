/* The inside of a duplicate filter. docs/dedupe.md describes the file. */
#ifndef IDT_COUNT_DEDUPE_H
#define IDT_COUNT_DEDUPE_H

#include <stdatomic.h>

#include <idtally/dedupe.h>

#define IDTI_DEDUPE_END_MS (UINT64_C(1) << 62)

enum {
    IDTI_DEDUPE_VERSION = 1,
    IDTI_DEDUPE_STEP_BACK = 4200000, /* ticks */
    IDTI_DEDUPE_SLOTS = 7,           /* in a bucket, which is a cache line */
    IDTI_DEDUPE_REACH = 9            /* a pair lies in its home bucket or one of the eight after it */
};

typedef struct idti_dedupe_bucket {
    _Atomic uint64_t slots[IDTI_DEDUPE_SLOTS];
    _Atomic uint64_t passed_until; /* the tick at which the entries that passed this bucket have expired */
} idti_dedupe_bucket;

/* Written once, before the file has its name. */
typedef struct idti_dedupe_label {
    char magic[8];
    uint32_t version;
    uint32_t key_kind;
    uint64_t window_ms;
    uint64_t capacity;
    uint64_t secrets[3];
    uint64_t checksum;
} idti_dedupe_label;

/* Any value is safe in the fields after the label, so a power cut may leave any mix of old and new ones. */
typedef struct idti_dedupe_file {
    idti_dedupe_label label;
    _Atomic uint64_t newest;    /* no slot is stamped after this tick */
    _Atomic uint64_t forgotten; /* every entry that was overwritten had expired by this tick */
    alignas(64) _Atomic uint64_t full;
    _Atomic uint64_t late;
    alignas(64) idti_dedupe_bucket buckets[];
} idti_dedupe_file;

/* What dedupe_protocol.h makes for an instruction set. */
typedef struct idti_dedupe_checks {
    int (*number)(const idt_dedupe *filter, uint64_t key, const void *viewer, size_t length, uint64_t unix_ms,
                  int *first);
    int (*hash)(const idt_dedupe *filter, uint64_t hash, uint64_t now, int *first);
} idti_dedupe_checks;

extern const idti_dedupe_checks idti_dedupe_portable, idti_dedupe_avx2;

struct idt_dedupe {
    /* For AVX2: the largest distance of a repeat, less 2^63, for each slot; then the least, for the mark. */
    alignas(64) int64_t farthest[IDTI_DEDUPE_SLOTS + 1];
    idti_dedupe_checks checks;
    idti_dedupe_bucket *buckets;
    uint64_t home_bytes;
    idti_dedupe_file *file;
    idti_dedupe_label label; /* the copy that was checked */
    uint64_t homes;          /* buckets that can be a pair's first */
    uint64_t tick_ms;
    uint64_t quick_until_ms; /* 0, unless keys are numbers and a tick is 1 ms */
    uint64_t window;         /* in ticks, as are the ages */
    int64_t reusable_age;
    uint64_t repeat_span;       /* the words that make a view a repeat lie less than this below its ceiling */
    uint64_t reusable_distance; /* and those of reusable slots at least this */
};

/* idt_dedupe_check_at for every case but a NULL filter. */
int idti_dedupe_check_any_number(const idt_dedupe *filter, uint64_t key, const void *viewer, size_t length,
                                 uint64_t unix_ms, int *first);

/* The rest of it, once a viewer that fits has been hashed. */
int idti_dedupe_check_hashed_number(const idt_dedupe *filter, uint64_t unix_ms, uint64_t hash, int *first);

/* The entries in the first `buckets` buckets that were within their window at the newest view. */
uint64_t idti_dedupe_count_live(const idt_dedupe *filter, uint64_t buckets);

#endif
