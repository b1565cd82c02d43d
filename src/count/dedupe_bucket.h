/* Reading all the slots of a bucket at once, in as many VECTORS as the including file has defined. */
#ifndef IDT_COUNT_DEDUPE_BUCKET_H
#define IDT_COUNT_DEDUPE_BUCKET_H

#include "base/status.h"
#include "count/dedupe.h"

#define HOT [[gnu::always_inline]] static inline
#define TIME_BITS 28
#define TIME_MASK ((UINT32_C(1) << TIME_BITS) - 1)
#define PENDING UINT64_C(1)
#define TOP_BIT (UINT64_C(1) << 63)

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer) || !defined(__x86_64__)
#define VECTOR_LOADS 0
#else
#define VECTOR_LOADS 1
#endif

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low half of a word comes first");

typedef uint32_t lanes __attribute__((vector_size(64 / VECTORS)));
typedef int32_t signed_lanes __attribute__((vector_size(64 / VECTORS)));
typedef uint64_t word_lanes __attribute__((vector_size(64 / VECTORS)));

typedef union snapshot {
    uint64_t words[8]; /* the last is no slot */
    lanes parts[VECTORS];
} snapshot;

/* Each word is read whole and in no particular order. On x86-64 an aligned vector load does that, and is
 * ordered as any other load is. */
HOT void read_bucket(idti_dedupe_bucket *bucket, snapshot *copy) {
#if VECTOR_LOADS
    atomic_signal_fence(memory_order_seq_cst);
#pragma GCC unroll 4
    for (unsigned i = 0; i < VECTORS; i++)
        copy->parts[i] = ((volatile lanes *)bucket)[i];
    atomic_signal_fence(memory_order_seq_cst);
#else
#pragma GCC unroll 8
    for (unsigned i = 0; i < IDTI_DEDUPE_SLOTS; i++)
        copy->words[i] = atomic_load(&bucket->slots[i]);
    copy->words[IDTI_DEDUPE_SLOTS] = 0;
#endif
}

/* The same, but the compiler may read a word wherever it is used, so two tests of this copy may disagree. */
HOT void glance_at(idti_dedupe_bucket *bucket, snapshot *copy) {
#if VECTOR_LOADS
    atomic_signal_fence(memory_order_seq_cst);
#pragma GCC unroll 4
    for (unsigned i = 0; i < VECTORS; i++)
        copy->parts[i] = ((lanes *)bucket)[i];
#else
    read_bucket(bucket, copy);
#endif
}

#endif
