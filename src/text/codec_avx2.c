/* The codecs with AVX2: on both halves of the text at once. */
#include <immintrin.h>

#include "base/bytes.h"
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

/* Guesses each digit's value as if it were valid, and sets bits in `errors` if that does not lead back to it.
 */
static inline __m256i hex_values(__m256i characters, __m256i *errors) {
    __m256i lower_case = characters | idti_repeated.x20;
    __m256i values = _mm256_min_epu8(_mm256_sub_epi8(characters, idti_repeated.x30),
                                     _mm256_sub_epi8(lower_case, idti_repeated.x57));
    *errors |= _mm256_shuffle_epi8(load(hex_digits), values) ^ lower_case;
    return values;
}

static inline __m256i hex_pack(__m256i first, __m256i second) {
    __m256i weights = idti_repeated.nibble_weights;
    return _mm256_packus_epi16(_mm256_maddubs_epi16(first, weights), _mm256_maddubs_epi16(second, weights));
}

static inline bool hex_read(const char *text, uint8_t *id) {
    __m256i errors = (load(text + HEX_MIDDLE) ^ load(hex_hyphens)) & load(hex_hyphen_mask);
    __m256i characters = shuffle(load(text + HEX_MIDDLE), hex_gather);
    characters = _mm256_blend_epi32(_mm256_blend_epi32(characters, load(text), 0x01), load(text + 4), 0x80);
    __m256i values = hex_values(characters, &errors);
    if (idti_unlikely(!_mm256_testz_si256(errors, errors)))
        return false;
    __m256i bytes = _mm256_permute4x64_epi64(hex_pack(values, values), 0xd8);
    _mm_storeu_si128((void *)id, _mm256_castsi256_si128(bytes));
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

/* Stores that overlap are slow, so a batch is written as one stream: 32 texts fill exactly 37 vectors. */
enum {
    HEX_SIZE = IDTI_HEX_LENGTH + 1,
    STREAM_IDS = 32,
    DECODE_IDS = 256 /* between tests for errors */
};

/* What a character is. The top bit both steers a blend and makes a shuffle give zero. */
enum {
    LOW_DIGIT,
    HYPHEN,
    SEPARATOR,
    HIGH_DIGIT = 0x80
};

static struct {
    alignas(64) uint8_t sources[HEX_SIZE * 32]; /* each character's byte in its vector's window */
    alignas(64) uint8_t kinds[HEX_SIZE * 32];
    uint16_t windows[HEX_SIZE]; /* where the 16 bytes begin that a vector draws on */
} stream;

static void plan_stream(void) {
    memset(stream.sources, NONE, sizeof stream.sources);
    memset(stream.kinds, HYPHEN, sizeof stream.kinds);
    for (size_t id = 1; id <= STREAM_IDS; id++)
        stream.kinds[id * HEX_SIZE - 1] = SEPARATOR;
    /* Backwards, so that each window ends with the last byte that it needs, and none leaves the IDs. */
    for (size_t digit = (size_t)STREAM_IDS * 32, vector = HEX_SIZE; digit--;) {
        size_t byte = digit / 2,
               place = byte / IDTI_ID_BYTES * HEX_SIZE + idti_hex_places[byte % IDTI_ID_BYTES] + digit % 2;
        if (place / 32 < vector)
            stream.windows[--vector] = (uint16_t)(byte < 15 ? 0 : byte - 15);
        stream.sources[place] = (uint8_t)(byte - stream.windows[vector]);
        stream.kinds[place] = digit % 2 ? LOW_DIGIT : HIGH_DIGIT;
    }
}

static void hex_encode_stream(const uint8_t *ids, size_t count, char separator, char *text) {
    /* Punctuation comes out of the table of digits as '0'. */
    __m256i corrections =
        _mm256_set1_epi32(('-' ^ '0') << 8 * HYPHEN | ((uint8_t)separator ^ '0') << 8 * SEPARATOR);
    for (; count >= STREAM_IDS; count -= STREAM_IDS, ids += (size_t)STREAM_IDS * IDTI_ID_BYTES) {
#pragma GCC unroll 37
        for (size_t vector = 0; vector < HEX_SIZE; vector++, text += 32) {
            __m256i bytes = shuffle(load_twice(ids + stream.windows[vector]), stream.sources + 32 * vector);
            __m256i kinds = load(stream.kinds + 32 * vector);
            __m256i nibbles =
                _mm256_blendv_epi8(bytes, _mm256_srli_epi16(bytes, 4), kinds) & _mm256_set1_epi8(15);
            _mm256_storeu_si256((void *)text, _mm256_shuffle_epi8(load(hex_digits), nibbles) ^
                                                  _mm256_shuffle_epi8(corrections, kinds));
        }
    }
    hex_encode_many(ids, count, separator, text);
}

/* A blend is faster than an insert. */
static inline __m256i load_from_both(const char *first, size_t stride) {
    return _mm256_blend_epi32(_mm256_castsi128_si256(_mm_loadu_si128((const void *)first)),
                              load_twice(first + stride), 0xf0);
}

/* Each half of a vector has a text of its own, so nothing has to cross between the halves. */
[[gnu::noinline]] static bool hex_read_pairs(const char *text, size_t stride, size_t count, uint8_t *ids) {
    /* Of characters 8 to 23, in fours: the fourth group of digits, the hyphens, the second, the third. */
    static const uint8_t groups[16] = {11, 12, 13, 14, 0, 5, 10, 15, 1, 2, 3, 4, 6, 7, 8, 9};
    const __m256i gather = load_twice(groups);
    __m256i errors = _mm256_setzero_si256(), hyphen_errors = errors;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i += 2, text += 2 * stride) {
        __m256i middle = _mm256_shuffle_epi8(load_from_both(text + 8, stride), gather);
        __m256i front = _mm256_blend_epi32(load_from_both(text, stride), middle, 0xcc);
        __m256i back = _mm256_blend_epi32(load_from_both(text + HEX_LAST_16, stride), middle, 0x11);
        hyphen_errors |= middle ^ _mm256_set1_epi8('-');
        _mm256_storeu_si256((void *)(ids + i * IDTI_ID_BYTES),
                            hex_pack(hex_values(front, &errors), hex_values(back, &errors)));
    }
    errors |= _mm256_blend_epi32(errors, hyphen_errors, 0x22);
    return _mm256_testz_si256(errors, errors);
}

static size_t hex_decode_in_twos(const char *text, size_t stride, size_t count, uint8_t *ids) {
    size_t done = 0;
    while (count - done >= 2) {
        size_t run = count - done < DECODE_IDS ? (count - done) & ~(size_t)1 : DECODE_IDS;
        if (!hex_read_pairs(text + done * stride, stride, run, ids + done * IDTI_ID_BYTES))
            break;
        done += run;
    }
    if (done < count)
        done += hex_decode_many(text + done * stride, stride, count - done, ids + done * IDTI_ID_BYTES);
    return done;
}

void idti_codecs_add_avx2(idti_codecs *codecs) {
    plan_stream();
    *codecs = (idti_codecs)IDTI_CODECS_ONE_BY_ONE;
    codecs->hex_encode_many = hex_encode_stream;
    codecs->hex_decode_many = hex_decode_in_twos;
}
