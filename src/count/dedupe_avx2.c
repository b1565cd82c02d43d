/* The duplicate filter with AVX2, where half of every word of a bucket fits in one vector. */
#include <immintrin.h>

#define VECTORS 2
#include "count/dedupe_bucket.h"

/* Each word's distance below `top`, plus 2^63, because AVX2 compares only with signs. */
HOT __m256i distances(const snapshot *copy, size_t part, uint64_t top) {
    return (__m256i)(top + TOP_BIT - (word_lanes)copy->parts[part]);
}

/* These two leave the slots in the order 0 1 4 5 2 3 6. */
HOT lanes low_halves(const snapshot *copy, uint64_t top) {
    return (lanes)_mm256_shuffle_ps((__m256)distances(copy, 0, top), (__m256)distances(copy, 1, top), 0x88);
}

HOT lanes high_halves(const snapshot *copy, uint64_t top) {
    return (lanes)_mm256_shuffle_ps((__m256)distances(copy, 0, top), (__m256)distances(copy, 1, top), 0xdd);
}

HOT unsigned slots_near(const snapshot *copy, uint64_t top) {
    return (unsigned)_mm256_movemask_ps((__m256)(high_halves(copy, top) == (uint32_t)(TOP_BIT >> 32))) & 0x7f;
}

/* The constant is that order, from the right. */
HOT size_t first_slot(unsigned slots) {
    return 0x76325410U >> 4 * __builtin_ctz(slots) & 7;
}

/* The lowest bit is set for a repeat: the distance of a finished entry is odd. */
HOT __m256i repeats_in(const idt_dedupe *filter, const snapshot *copy, size_t part, uint64_t top) {
    __m256i distance = distances(copy, part, top);
    return _mm256_andnot_si256(_mm256_cmpgt_epi64(distance, ((const __m256i *)filter->farthest)[part]),
                               distance);
}

HOT bool shows_repeat(const idt_dedupe *filter, idti_dedupe_bucket *, const snapshot *copy, uint64_t top) {
    __m256i repeats = repeats_in(filter, copy, 0, top) | repeats_in(filter, copy, 1, top);
    return _mm256_movemask_pd((__m256d)_mm256_slli_epi64(repeats, 63));
}

/* Ranks each slot by eight times its age, the most for an empty one, plus its index. */
HOT uint32_t oldest_slot(const snapshot *copy, uint64_t top) {
    const uint32_t tick = TIME_MASK - PENDING;
    lanes of_empty = (lanes)_mm256_shuffle_epi32(distances(&(snapshot){}, 0, top), 0x55);
    lanes ages = (low_halves(copy, top) | (lanes)(high_halves(copy, top) == of_empty)) &
                 (lanes){tick, tick, tick, tick, tick, tick, tick, 0};
    __m256i ranked = (__m256i)(ages << 2 | (lanes){0, 1, 4, 5, 2, 3, 6, 0});
    __m128i most = _mm_max_epi32(_mm256_castsi256_si128(ranked), _mm256_extracti128_si256(ranked, 1));
    most = _mm_max_epi32(most, _mm_shuffle_epi32(most, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_max_epi32(most, _mm_shuffle_epi32(most, 0xb1))) % 8;
}

#include "count/dedupe_protocol.h"

const idti_dedupe_checks idti_dedupe_avx2 = {check_number, check_hash};
