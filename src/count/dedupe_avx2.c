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
    const uint32_t zero = TOP_BIT >> 32;
    lanes near = {zero, zero, zero, zero, zero, zero, zero}; /* GCC would build eight, but loads seven */
    return (unsigned)_mm256_movemask_ps((__m256)(high_halves(copy, top) == near)) & 0x7f;
}

/* The constant is that order, from the right. */
HOT size_t first_slot(unsigned slots) {
    return 0x76325410U >> 4 * __builtin_ctz(slots) & 7;
}

HOT __m256i too_far(const idt_dedupe *filter, const snapshot *copy, size_t part, uint64_t top) {
    return _mm256_cmpgt_epi64(distances(copy, part, top), ((const __m256i *)filter->farthest)[part]);
}

/* The mark passes for a repeat only if it equals `top` in all 64 bits. */
HOT bool shows_repeat(const idt_dedupe *filter, idti_dedupe_bucket *, const snapshot *copy, uint64_t top) {
    return _mm256_movemask_pd((__m256d)(too_far(filter, copy, 0, top) & too_far(filter, copy, 1, top))) != 15;
}

/* Ranks each slot by its age, the most for an empty one, above four bits for its index. */
HOT uint32_t oldest_slot(const snapshot *copy, uint64_t top) {
    lanes of_empty = (lanes)_mm256_shuffle_epi32(distances(&(snapshot){}, 0, top), 0x55);
    lanes ages = low_halves(copy, top) | (lanes)(high_halves(copy, top) == of_empty);
    __m256i ranked = _mm256_sllv_epi32((__m256i)ages, (__m256i)(lanes){4, 4, 4, 4, 4, 4, 4, 32}) |
                     (__m256i)(lanes){0, 1, 4, 5, 2, 3, 6, 0};
    __m128i most = _mm_max_epu32(_mm256_castsi256_si128(ranked), _mm256_extracti128_si256(ranked, 1));
    most = _mm_max_epu32(most, _mm_shuffle_epi32(most, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_max_epu32(most, _mm_shuffle_epi32(most, 0xb1))) % 8;
}

#include "count/dedupe_protocol.h"

const idti_dedupe_checks idti_dedupe_avx2 = {check_number, check_hash};
