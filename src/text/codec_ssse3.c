/* The codecs with SSSE3, on each half of the text in turn. */
#include <immintrin.h>

#include "text/kernels.h"
#include "text/shuffles.h"

static inline __m128i load(const void *bytes) {
    return _mm_loadu_si128(bytes);
}

static inline void store(void *bytes, __m128i vector) {
    _mm_storeu_si128(bytes, vector);
}

static inline __m128i each(int byte) {
    return _mm_set1_epi8((char)byte);
}

static inline __m128i shuffle(__m128i bytes, const uint8_t *order) {
    return _mm_shuffle_epi8(bytes, load(order));
}

static inline void hex_write(const uint8_t *id, char *text, char separator) {
    __m128i bytes = load(id), high = _mm_srli_epi16(bytes, 4) & each(15), low = bytes & each(15);
    __m128i front = _mm_shuffle_epi8(load(hex_digits), _mm_unpacklo_epi8(high, low));
    __m128i back = _mm_shuffle_epi8(load(hex_digits), _mm_unpackhi_epi8(high, low));
    store(text, front);
    store(text + HEX_LAST_16, back);
    store(text + HEX_MIDDLE, shuffle(front, hex_spread) | load(hex_hyphens));
    store(text + HEX_MIDDLE + 16, shuffle(back, hex_spread + 16) | load(hex_hyphens + 16));
    text[IDTI_HEX_LENGTH] = separator;
}

/* Above 15 for what is no digit. Each saturating step pushes the characters outside its range that high. */
static inline __m128i hex_values(__m128i characters) {
    __m128i decimal =
        _mm_sub_epi8(_mm_subs_epu8(_mm_add_epi8(characters, each(0xff - '9')), each(6)), each(0xf0));
    __m128i letter = _mm_adds_epu8(_mm_sub_epi8(characters | each(0x20), each('a')), each(10));
    return _mm_min_epu8(decimal, letter);
}

static inline bool hex_read(const char *text, uint8_t *id) {
    __m128i left = load(text + HEX_MIDDLE), right = load(text + HEX_MIDDLE + 16);
    __m128i front = hex_values(shuffle(left, hex_gather) | _mm_cvtsi32_si128(_mm_cvtsi128_si32(load(text))));
    __m128i back = hex_values(shuffle(right, hex_gather + 16) |
                              (load(text + HEX_LAST_16) & _mm_setr_epi32(0, 0, 0, -1)));
    __m128i wrong = ((front | back) & each(0xf0)) | ((left ^ each('-')) & load(hex_hyphen_mask)) |
                    ((right ^ each('-')) & load(hex_hyphen_mask + 16));
    if (_mm_movemask_epi8(_mm_cmpeq_epi8(wrong, _mm_setzero_si128())) != 0xffff)
        return false;
    __m128i weights = _mm_set1_epi16(0x0110);
    store(id, _mm_packus_epi16(_mm_maddubs_epi16(front, weights), _mm_maddubs_epi16(back, weights)));
    return true;
}

/* The entry of a 16-byte table for an index below 16, and zero for any other. */
static inline __m128i look_up(const void *table, __m128i indices) {
    return _mm_shuffle_epi8(load(table), _mm_adds_epu8(indices, each(0x70)));
}

static inline __m128i base32_half(__m128i bytes, size_t half, const idti_base32_dialect *dialect) {
    __m128i pairs =
        _mm_mullo_epi16(shuffle(bytes, base32_pairs + 16 * half), load(base32_factors + 8 * half));
    __m128i values = _mm_srli_epi16(pairs, 11) | (_mm_slli_epi16(pairs, 2) & _mm_set1_epi16(0x1f00));
    return look_up(dialect->digits, values) | look_up(dialect->digits + 16, values ^ each(16));
}

static inline void base32_write(const uint8_t *id, char *text, char separator,
                                const idti_base32_dialect *dialect) {
    __m128i front = base32_half(load(id), 0, dialect), back = base32_half(load(id), 1, dialect);
    store(text, front);
    store(text + BASE32_LAST_16, back);
    text[IDTI_BASE32_LENGTH] = separator;
}

/* 0xff for what is no digit. */
static inline __m128i base32_values(__m128i characters, const idti_base32_dialect *dialect) {
    __m128i letters = characters | load(dialect->case_bits);
    return _mm_sub_epi8(look_up(dialect->values + 0x30, characters ^ each(0x30)) |
                            look_up(dialect->values + 0x60, letters ^ each(0x60)) |
                            look_up(dialect->values + 0x70, letters ^ each(0x70)),
                        each(1));
}

static inline __m128i base32_pack(__m128i values, size_t half) {
    __m128i fours =
        _mm_madd_epi16(_mm_maddubs_epi16(values, _mm_set1_epi16(0x0120)), _mm_set1_epi32(0x00010400));
    return shuffle(_mm_slli_epi64(fours, 20) | _mm_srli_epi64(fours, 32), base32_bytes + 16 * half);
}

static inline bool base32_read(const char *text, uint8_t *id, const idti_base32_dialect *dialect) {
    __m128i front = base32_values(load(text), dialect),
            back = base32_values(load(text + BASE32_LAST_16), dialect);
    if (_mm_movemask_epi8(_mm_adds_epu8(front, load(base32_first_limit)) | back))
        return false;
    store(id, base32_pack(shuffle(front, base32_groups), 0) | base32_pack(back, 1));
    return true;
}

#include "text/one_by_one.h"

void idti_codecs_add_ssse3(idti_codecs *codecs) {
    *codecs = (idti_codecs)IDTI_CODECS_ONE_BY_ONE;
}
