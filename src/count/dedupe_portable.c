/* The duplicate filter in vectors of 16 bytes, which the compiler turns into SSE2 or NEON. */
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define VECTORS 4
#include "count/dedupe_bucket.h"

HOT lanes low_halves(const snapshot *copy, size_t four) {
    return __builtin_shufflevector(copy->parts[2 * four], copy->parts[2 * four + 1], 0, 2, 4, 6);
}

HOT lanes high_halves(const snapshot *copy, size_t four) {
    return __builtin_shufflevector(copy->parts[2 * four], copy->parts[2 * four + 1], 1, 3, 5, 7);
}

/* Bit 2i is set if slot i's lane is true. */
HOT unsigned slot_bits(signed_lanes first, signed_lanes second) {
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi32((__m128i)first, (__m128i)second)) & 0x1555;
#else
    signed_lanes bits =
        (first & (signed_lanes){1, 4, 16, 64}) | (second & (signed_lanes){256, 1024, 4096, 0});
    bits |= __builtin_shufflevector(bits, bits, 2, 3, 0, 1);
    return (unsigned)(bits[0] | bits[1]);
#endif
}

HOT size_t first_slot(unsigned slots) {
    return (unsigned)__builtin_ctz(slots) / 2;
}

HOT lanes high_half_of(uint64_t word) {
    lanes halves = (lanes)(word_lanes){word};
    return __builtin_shufflevector(halves, halves, 1, 1, 1, 1);
}

/* The slots whose word may lie up to TIME_MASK below `top`. A stranger's is among them once in 2^31. */
HOT unsigned slots_near(const snapshot *copy, uint64_t top) {
    lanes highest = high_half_of(top) ^ UINT32_C(1) << 31; /* SSE2 compares only with signs */
    return slot_bits((signed_lanes)(highest - high_halves(copy, 0)) < INT32_MIN + 2,
                     (signed_lanes)(highest - high_halves(copy, 1)) < INT32_MIN + 2);
}

/* Looks only at the first slot with the high half that the view itself would have. That is cheap, and misses
 * one repeat in a thousand. */
HOT bool shows_repeat(const idt_dedupe *filter, idti_dedupe_bucket *bucket, const snapshot *copy,
                      uint64_t top) {
    lanes high = high_half_of(top - UINT64_C(2) * IDTI_DEDUPE_STEP_BACK);
    unsigned alike = slot_bits(high_halves(copy, 0) == high, high_halves(copy, 1) == high);
    return alike && idti_likely(top - atomic_load(&bucket->slots[first_slot(alike)]) < filter->repeat_span);
}

/* Of numbers whose bits are those of positive, normal floats. SSE2 has a maximum only for those. */
HOT signed_lanes larger(signed_lanes a, signed_lanes b) {
#ifdef __SSE2__
    return (signed_lanes)_mm_max_ps((__m128)a, (__m128)b);
#else
    return a ^ ((a ^ b) & (a < b));
#endif
}

/* Eight times each slot's age below `top`, the most for an empty one, plus its index and `offset`. One entry
 * in 2^32 is taken for empty, and its bucket is passed until it expires. */
HOT signed_lanes ranked_ages(const snapshot *copy, size_t four, uint64_t top, uint32_t offset) {
    const uint32_t tick = TIME_MASK - PENDING;
    lanes low = low_halves(copy, four), empty = (lanes)(high_halves(copy, four) == 0);
    lanes ages = (((uint32_t)top - low) | empty) & (lanes){tick, tick, tick, four ? 0 : tick};
    return (signed_lanes)((ages << 2) + ((four ? (lanes){4, 5, 6, 0} : (lanes){0, 1, 2, 3}) + offset));
}

HOT uint32_t oldest_slot(const snapshot *copy, uint64_t top) {
    const uint32_t least_normal = 1 << 23;
    signed_lanes most =
        larger(ranked_ages(copy, 0, top, least_normal), ranked_ages(copy, 1, top, least_normal));
    most = larger(most, __builtin_shufflevector(most, most, 2, 3, 0, 1));
    return (uint32_t)larger(most, __builtin_shufflevector(most, most, 1, 0, 3, 2))[0] % 8;
}

#include "count/dedupe_protocol.h"

const idti_dedupe_checks idti_dedupe_portable = {check_number, check_hash};

uint64_t idti_dedupe_count_live(const idt_dedupe *filter, uint64_t buckets) {
    uint64_t live = 0;
    for (uint64_t index = 0; index < buckets; index++) {
        snapshot copy;
        read_bucket(&filter->file->buckets[index], &copy);
        uint64_t top = 2 * atomic_load(&filter->file->newest) + PENDING;
        signed_lanes young = (ranked_ages(&copy, 0, top, 0) >> 3 < (int32_t)filter->window) +
                             (ranked_ages(&copy, 1, top, 0) >> 3 < (int32_t)filter->window);
        /* True is -1, and the mark always seems young. */
        live -= (uint64_t)(young[0] + young[1] + young[2] + young[3] + 1);
    }
    return live;
}
