/* The codecs with AVX2: the steps of codec_ssse3.c on both halves of the text at once. */
#include <immintrin.h>

#include "text/kernels.h"
#include "text/repeated.h"
#include "text/shuffles.h"

static inline __m256i load(const void *bytes) {
    return _mm256_loadu_si256(bytes);
}

static inline __m256i load_twice(const void *bytes) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(bytes));
}

static inline __m256i shuffle(__m256i bytes, const uint8_t *order) {
    return _mm256_shuffle_epi8(bytes, load(order));
}

static inline void hex_write(const uint8_t *id, char *text, char separator) {
    __m256i bytes = _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)id));
    __m256i nibbles = _mm256_srli_epi16(_mm256_slli_epi16(bytes, 12) | bytes, 4);
    __m256i digits = _mm256_shuffle_epi8(load(hex_digits), nibbles);
    _mm256_storeu2_m128i((void *)(text + HEX_LAST_16), (void *)text, digits);
    _mm256_storeu_si256((void *)(text + HEX_MIDDLE), shuffle(digits, hex_spread) | load(hex_hyphens));
    text[IDTI_HEX_LENGTH] = separator;
}

/* The 32 digits' values, above 15 for what is no digit. */
static inline __m256i hex_values(const char *text) {
    __m256i characters = shuffle(load(text + HEX_MIDDLE), hex_gather);
    characters = _mm256_blend_epi32(_mm256_blend_epi32(characters, load(text), 0x01), load(text + 4), 0x80);
    __m256i decimal =
        _mm256_sub_epi8(_mm256_subs_epu8(_mm256_add_epi8(characters, idti_repeated.xc6), idti_repeated.x06),
                        idti_repeated.xf0);
    __m256i letter = _mm256_adds_epu8(_mm256_sub_epi8(characters | idti_repeated.x20, idti_repeated.x61),
                                      idti_repeated.x0a);
    return _mm256_min_epu8(decimal, letter);
}

static inline __m256i hex_hyphen_errors(const char *text) {
    return load(text + HEX_MIDDLE) ^ load(hex_hyphens);
}

static inline bool hex_valid(__m256i values, __m256i hyphen_errors) {
    __m256i wrong = (values & idti_repeated.xf0) | (hyphen_errors & load(hex_hyphen_mask));
    return _mm256_testz_si256(wrong, wrong);
}

static inline __m256i hex_pack(__m256i first, __m256i second) {
    __m256i weights = idti_repeated.nibble_weights;
    return _mm256_permute4x64_epi64(
        _mm256_packus_epi16(_mm256_maddubs_epi16(first, weights), _mm256_maddubs_epi16(second, weights)),
        0xd8);
}

static inline bool hex_read(const char *text, uint8_t *id) {
    __m256i values = hex_values(text);
    if (idti_unlikely(!hex_valid(values, hex_hyphen_errors(text))))
        return false;
    _mm_storeu_si128((void *)id, _mm256_castsi256_si128(hex_pack(values, values)));
    return true;
}

static inline void base32_write(const uint8_t *id, char *text, char separator,
                                const idti_base32_dialect *dialect) {
    __m256i pairs = _mm256_mullo_epi16(shuffle(load_twice(id), base32_pairs), load(base32_factors));
    __m256i values =
        _mm256_srli_epi16(pairs, 11) | (_mm256_slli_epi16(pairs, 2) & idti_repeated.second_digit_mask);
    __m256i digits = _mm256_blendv_epi8(_mm256_shuffle_epi8(load_twice(dialect->digits), values),
                                        _mm256_shuffle_epi8(load_twice(dialect->digits + 16), values),
                                        _mm256_slli_epi16(values, 3));
    _mm256_storeu2_m128i((void *)(text + BASE32_LAST_16), (void *)text, digits);
    text[IDTI_BASE32_LENGTH] = separator;
}

static inline __m256i look_up(const void *table, __m256i indices) {
    return _mm256_shuffle_epi8(load_twice(table), _mm256_adds_epu8(indices, idti_repeated.x70));
}

static inline bool base32_read(const char *text, uint8_t *id, const idti_base32_dialect *dialect) {
    __m256i characters = _mm256_loadu2_m128i((const void *)(text + BASE32_LAST_16), (const void *)text);
    __m256i letters = characters | load_twice(dialect->case_bits);
    __m256i values = _mm256_sub_epi8(look_up(dialect->values + 0x30, characters ^ idti_repeated.x30) |
                                         look_up(dialect->values + 0x60, letters ^ idti_repeated.x60) |
                                         look_up(dialect->values + 0x70, letters ^ idti_repeated.x70),
                                     idti_repeated.x01);
    if (idti_unlikely(_mm256_movemask_epi8(_mm256_adds_epu8(values, load(base32_first_limit)))))
        return false;
    __m256i twos = _mm256_maddubs_epi16(shuffle(values, base32_groups), idti_repeated.digit_weights);
    __m256i fours = _mm256_madd_epi16(twos, idti_repeated.pair_weights);
    __m256i bytes = shuffle(_mm256_slli_epi64(fours, 20) | _mm256_srli_epi64(fours, 32), base32_bytes);
    _mm_storeu_si128((void *)id, _mm256_castsi256_si128(bytes) | _mm256_extracti128_si256(bytes, 1));
    return true;
}

#include "text/one_by_one.h"

/* One test for four IDs. */
static size_t hex_decode_in_fours(const char *text, size_t stride, size_t count, uint8_t *ids) {
    size_t done = 0;
    for (; done + 4 <= count; done += 4) {
        const char *a = text + done * stride, *b = a + stride, *c = b + stride, *d = c + stride;
        __m256i values[4] = {hex_values(a), hex_values(b), hex_values(c), hex_values(d)};
        if (!hex_valid(values[0] | values[1] | values[2] | values[3],
                       hex_hyphen_errors(a) | hex_hyphen_errors(b) | hex_hyphen_errors(c) |
                           hex_hyphen_errors(d)))
            break;
        _mm256_storeu_si256((void *)(ids + done * IDTI_ID_BYTES), hex_pack(values[0], values[1]));
        _mm256_storeu_si256((void *)(ids + (done + 2) * IDTI_ID_BYTES), hex_pack(values[2], values[3]));
    }
    if (done < count)
        done += hex_decode_many(text + done * stride, stride, count - done, ids + done * IDTI_ID_BYTES);
    return done;
}

void idti_codecs_add_avx2(idti_codecs *codecs) {
    *codecs = (idti_codecs)IDTI_CODECS_ONE_BY_ONE;
    codecs->hex_decode_many = hex_decode_in_fours;
}
