/* Reading all the slots of a bucket at once. The compiler turns the vectors into SSE2 or NEON. */
#ifndef IDT_COUNT_DEDUPE_BUCKET_H
#define IDT_COUNT_DEDUPE_BUCKET_H

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "count/dedupe.h"

#define HOT [[gnu::always_inline]] static inline
#define TIME_BITS 28
#define TIME_MASK ((UINT32_C(1) << TIME_BITS) - 1)
#define PENDING UINT64_C(1)

#if defined(__SANITIZE_THREAD__) || !defined(__x86_64__)
#define VECTOR_LOADS 0
#elif defined(__has_feature)
#define VECTOR_LOADS !__has_feature(thread_sanitizer)
#else
#define VECTOR_LOADS 1
#endif

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low half of a word comes first");

typedef uint32_t lanes __attribute__((vector_size(16)));
typedef int32_t signed_lanes __attribute__((vector_size(16)));
typedef uint64_t word_lanes __attribute__((vector_size(16)));

#ifdef __clang__
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (signed_lanes){__VA_ARGS__})
#endif

typedef union snapshot {
    uint64_t words[8]; /* the last is no slot */
    lanes pairs[4];
} snapshot;

/* Each word is read whole and in no particular order. On x86-64 an aligned vector load does that, and is
 * ordered as any other load is. */
HOT void read_bucket(idti_dedupe_bucket *bucket, snapshot *copy) {
#if VECTOR_LOADS
    atomic_signal_fence(memory_order_seq_cst);
    _Pragma("GCC unroll 4") for (unsigned i = 0; i < 4; i++) copy->pairs[i] = ((volatile lanes *)bucket)[i];
    atomic_signal_fence(memory_order_seq_cst);
#else
    _Pragma("GCC unroll 8") for (unsigned i = 0; i < IDTI_DEDUPE_SLOTS; i++) copy->words[i] =
        atomic_load(&bucket->slots[i]);
    copy->words[IDTI_DEDUPE_SLOTS] = 0;
#endif
}

HOT lanes low_halves(const snapshot *copy, size_t four) {
    return PICK(copy->pairs[2 * four], copy->pairs[2 * four + 1], 0, 2, 4, 6);
}

HOT lanes high_halves(const snapshot *copy, size_t four) {
    return PICK(copy->pairs[2 * four], copy->pairs[2 * four + 1], 1, 3, 5, 7);
}

/* Bit 2i is set if slot i's lane is true. */
HOT unsigned slot_bits(signed_lanes first, signed_lanes second) {
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi32((__m128i)first, (__m128i)second)) & 0x1555;
#else
    signed_lanes bits =
        (first & (signed_lanes){1, 4, 16, 64}) | (second & (signed_lanes){256, 1024, 4096, 0});
    bits |= PICK(bits, bits, 2, 3, 0, 1);
    return (unsigned)(bits[0] | bits[1]);
#endif
}

HOT size_t first_slot(unsigned slots) {
    return (unsigned)__builtin_ctz(slots) / 2;
}

HOT lanes high_half_of(uint64_t word) {
    lanes halves = (lanes)(word_lanes){word};
    return PICK(halves, halves, 1, 1, 1, 1);
}

/* The slots whose word may lie up to TIME_MASK below `top`. A stranger's is among them once in 2^31. */
HOT unsigned slots_near(const snapshot *copy, uint64_t top) {
    lanes highest = high_half_of(top) ^ UINT32_C(1) << 31; /* SSE2 compares only with signs */
    return slot_bits((signed_lanes)(highest - high_halves(copy, 0)) < INT32_MIN + 2,
                     (signed_lanes)(highest - high_halves(copy, 1)) < INT32_MIN + 2);
}

/* Those whose word has the same high half. Cheaper, but it misses one near slot in a thousand. */
HOT unsigned slots_alike(const snapshot *copy, uint64_t word) {
    return slot_bits(high_halves(copy, 0) == high_half_of(word), high_halves(copy, 1) == high_half_of(word));
}

/* Of numbers whose bits are those of positive, normal floats. SSE2 has a maximum only for those. */
HOT signed_lanes larger(signed_lanes a, signed_lanes b) {
#ifdef __SSE2__
    return (signed_lanes)_mm_max_ps((__m128)a, (__m128)b);
#else
    return a ^ ((a ^ b) & (a < b));
#endif
}

/* Eight times each slot's age at `newest`, the most for an empty one, plus its index and `offset`. One entry
 * in 2^32 is taken for empty, and its bucket is passed until it expires. */
HOT signed_lanes ranked_ages(const snapshot *copy, size_t four, uint64_t newest, uint32_t offset) {
    const uint32_t tick = TIME_MASK - PENDING;
    lanes low = low_halves(copy, four), empty = (lanes)(high_halves(copy, four) == 0);
    lanes ages =
        (((uint32_t)(2 * newest + PENDING) - low) | empty) & (lanes){tick, tick, tick, four ? 0 : tick};
    return (signed_lanes)((ages << 2) + ((four ? (lanes){4, 5, 6, 0} : (lanes){0, 1, 2, 3}) + offset));
}

/* The index of the largest of them. */
HOT uint32_t oldest_slot(const snapshot *copy, uint64_t newest) {
    const uint32_t least_normal = 1 << 23;
    signed_lanes most =
        larger(ranked_ages(copy, 0, newest, least_normal), ranked_ages(copy, 1, newest, least_normal));
    most = larger(most, PICK(most, most, 2, 3, 0, 1));
    return (uint32_t)larger(most, PICK(most, most, 1, 0, 3, 2))[0] % 8;
}

#endif
