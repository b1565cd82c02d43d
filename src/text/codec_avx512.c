/* The batch codecs with AVX-512 VBMI, whose byte permutations reach across 64 or 128 bytes. Single IDs, and
 * what is left at the end of a batch, stay with the level below. */
#ifndef SIMDE_ENABLE_NATIVE_ALIASES /* a test runs this file on SIMDe */
#include <immintrin.h>
#endif

#include "text/kernels.h"

enum {
    HEX_SIZE = IDTI_HEX_LENGTH + 1,
    HYPHEN_BYTE = 62, /* beside the high digits of three IDs */
    SEPARATOR_BYTE = 63,
    SECOND_VECTOR = 64,
    LAST_16 = IDTI_BASE32_LENGTH - 16
};

static idti_codecs narrower;

/* A vector of base32 holds characters 0 to 15 and 10 to 25 of one ID, and then those of another. */
static struct {
    alignas(64) uint8_t hex_digits[64], hex_spread[128], hex_gather[64];
    uint8_t base32_windows[64], base32_shifts[64], base32_bits[64], base32_groups[64], base32_bytes[64];
} tables;

static void fill_hex_tables(void) {
    for (size_t i = 0; i < sizeof tables.hex_spread; i++)
        tables.hex_spread[i] = i % HEX_SIZE == IDTI_HEX_LENGTH ? SEPARATOR_BYTE : HYPHEN_BYTE;
    for (size_t byte = 0; byte < (size_t)3 * IDTI_ID_BYTES; byte++) {
        uint8_t *pair =
            tables.hex_spread + byte / IDTI_ID_BYTES * HEX_SIZE + idti_hex_places[byte % IDTI_ID_BYTES];
        pair[0] = (uint8_t)byte;
        pair[1] = (uint8_t)(SECOND_VECTOR + byte);
    }
    for (size_t i = 0; i < 64; i++) {
        size_t place = idti_hex_places[i % 32 / 2] + i % 2; /* the second vector begins at character 4 */
        tables.hex_gather[i] = (uint8_t)(i / 32 * 32 + (place < 32 ? place : SECOND_VECTOR + place - 4));
        tables.hex_digits[i] = (uint8_t)"0123456789abcdef"[i % 16];
    }
}

static void fill_base32_tables(void) {
    for (size_t i = 0; i < 64; i++) {
        size_t id = i / 32, character = i % 16 + i % 32 / 16 * LAST_16;
        /* Eight characters come from eight bytes of the ID as a little-endian number. */
        size_t bit = 5 * (IDTI_BASE32_LENGTH - 1 - character);
        size_t lowest_byte = 5 * (IDTI_BASE32_LENGTH - 1 - (character - i % 8 + 7)) / 8;
        tables.base32_windows[i] = (uint8_t)(id * IDTI_ID_BYTES + (31 - lowest_byte - i % 8) % IDTI_ID_BYTES);
        tables.base32_shifts[i] = (uint8_t)(bit - 8 * lowest_byte);
        tables.base32_bits[i] = character ? 31 : 7;
        /* Four groups of eight that end with the text; the first six places are unused. */
        tables.base32_groups[i] = (uint8_t)(i % 32 < 16 && i % 32 >= 6 ? i - 6 : i);
        size_t from_end = 15 - i % IDTI_ID_BYTES;
        tables.base32_bytes[i] =
            (uint8_t)(i / IDTI_ID_BYTES % 2 * 32 + (3 - from_end / 5) * 8 + from_end % 5);
    }
}

static inline __m512i load(const void *bytes) {
    return _mm512_loadu_si512(bytes);
}

static inline __m512i join(__m256i low, __m256i high) {
    return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

static inline __m512i load_two(const char *first, const char *second) {
    return join(_mm256_loadu_si256((const void *)first), _mm256_loadu_si256((const void *)second));
}

/* Through a table of 128 that holds one more than each value: the top bit is set for what is no digit. */
static inline __m512i values_of(__m512i characters, __m512i low_table, __m512i high_table) {
    __m512i values =
        _mm512_sub_epi8(_mm512_permutex2var_epi8(low_table, characters, high_table), _mm512_set1_epi8(1));
    return _mm512_or_si512(values, _mm512_and_si512(characters, _mm512_set1_epi8(INT8_MIN)));
}

/* Three IDs a step. It loads a fourth and writes over the start of that one's text. */
static void hex_encode_in_threes(const uint8_t *ids, size_t count, char separator, char *text) {
    __m512i digits = load(tables.hex_digits), front = load(tables.hex_spread),
            back = load(tables.hex_spread + 64);
    __m512i punctuation = _mm512_set1_epi16((short)((uint8_t)separator << 8 | '-'));
    for (; count > 3; count -= 3, ids += (size_t)3 * IDTI_ID_BYTES, text += (size_t)3 * HEX_SIZE) {
        __m512i bytes = load(ids), low = _mm512_permutexvar_epi8(bytes, digits);
        __m512i high =
            _mm512_mask_permutexvar_epi8(punctuation, UINT64_MAX >> 2, _mm512_srli_epi16(bytes, 4), digits);
        _mm512_storeu_si512(text, _mm512_permutex2var_epi8(high, front, low));
        _mm512_storeu_si512(text + 64, _mm512_permutex2var_epi8(high, back, low));
    }
    narrower.hex_encode_many(ids, count, separator, text);
}

static size_t hex_decode_in_twos(const char *text, size_t stride, size_t count, uint8_t *ids) {
    const uint64_t hyphens = (1 << 8 | 1 << 13 | 1 << 18 | 1 << 23) * UINT64_C(0x100000001);
    __m512i gather = load(tables.hex_gather), low_table = load(idti_hex_values),
            high_table = load(idti_hex_values + 64);
    size_t done = 0;
    for (; done + 2 < count; done += 2) {
        const char *first = text + done * stride, *second = first + stride;
        __m512i starts = load_two(first, second), ends = load_two(first + 4, second + 4);
        __m512i values = values_of(_mm512_permutex2var_epi8(starts, gather, ends), low_table, high_table);
        if (_mm512_movepi8_mask(values) | (~_mm512_cmpeq_epi8_mask(starts, _mm512_set1_epi8('-')) & hyphens))
            break;
        _mm256_storeu_si256((void *)(ids + done * IDTI_ID_BYTES),
                            _mm512_cvtepi16_epi8(_mm512_maddubs_epi16(values, _mm512_set1_epi16(0x0110))));
    }
    return count ? done + narrower.hex_decode_many(text + done * stride, stride, count - done,
                                                   ids + done * IDTI_ID_BYTES)
                 : 0;
}

static inline void store_base32(char *text, __m256i halves, char separator) {
    _mm_storeu_si128((void *)text, _mm256_castsi256_si128(halves));
    _mm_storeu_si128((void *)(text + LAST_16), _mm256_extracti128_si256(halves, 1));
    text[IDTI_BASE32_LENGTH] = separator;
}

static void base32_encode_in_twos(const uint8_t *ids, size_t count, char separator, char *text, size_t stride,
                                  const idti_base32_dialect *dialect) {
    __m512i digits = load_two(dialect->digits, dialect->digits), windows = load(tables.base32_windows);
    __m512i shifts = load(tables.base32_shifts), bits = load(tables.base32_bits);
    for (; count > 2; count -= 2, ids += (size_t)2 * IDTI_ID_BYTES, text += 2 * stride) {
        __m512i bytes =
            _mm512_permutexvar_epi8(windows, _mm512_castsi256_si512(_mm256_loadu_si256((const void *)ids)));
        __m512i values = _mm512_and_si512(_mm512_multishift_epi64_epi8(shifts, bytes), bits);
        __m512i characters = _mm512_permutexvar_epi8(values, digits);
        store_base32(text, _mm512_castsi512_si256(characters), separator);
        store_base32(text + stride, _mm512_extracti64x4_epi64(characters, 1), separator);
    }
    narrower.base32_encode_many(ids, count, separator, text, stride, dialect);
}

static inline __m256i load_base32(const char *text) {
    return _mm256_loadu2_m128i((const void *)(text + LAST_16), (const void *)text);
}

static size_t base32_decode_in_twos(const char *text, size_t stride, size_t count, uint8_t *ids,
                                    const idti_base32_dialect *dialect) {
    __m512i low_table = load(dialect->values), high_table = load(dialect->values + 64);
    __m512i bits = load(tables.base32_bits), groups = load(tables.base32_groups),
            places = load(tables.base32_bytes);
    size_t done = 0;
    for (; done + 2 < count; done += 2) {
        const char *first = text + done * stride;
        __m512i values =
            values_of(join(load_base32(first), load_base32(first + stride)), low_table, high_table);
        if (_mm512_cmpgt_epu8_mask(values, bits))
            break;
        __m512i twos =
            _mm512_maddubs_epi16(_mm512_permutexvar_epi8(groups, values), _mm512_set1_epi16(0x0120));
        __m512i fours = _mm512_madd_epi16(twos, _mm512_set1_epi32(0x00010400));
        __m512i eights = _mm512_or_si512(_mm512_slli_epi64(fours, 20), _mm512_srli_epi64(fours, 32));
        _mm256_storeu_si256((void *)(ids + done * IDTI_ID_BYTES),
                            _mm512_castsi512_si256(_mm512_permutexvar_epi8(places, eights)));
    }
    return count ? done + narrower.base32_decode_many(text + done * stride, stride, count - done,
                                                      ids + done * IDTI_ID_BYTES, dialect)
                 : 0;
}

void idti_codecs_add_avx512(idti_codecs *codecs) {
    fill_hex_tables();
    fill_base32_tables();
    narrower = *codecs;
    codecs->hex_encode_many = hex_encode_in_threes;
    codecs->hex_decode_many = hex_decode_in_twos;
    codecs->base32_encode_many = base32_encode_in_twos;
    codecs->base32_decode_many = base32_decode_in_twos;
}
