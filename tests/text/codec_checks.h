/* Checks whatever is in idti_codec against models that work bit by bit, with every buffer at a guard page. */
#ifndef IDT_TEST_CODEC_CHECKS_H
#define IDT_TEST_CODEC_CHECKS_H

#include <ctype.h>

#include "support/buffers.h"
#include "support/test.h"
#include "text/codec.h"

/* NULL stands for hex. */
static const idti_base32_dialect *const dialects[] = {NULL, &idti_base32_ulid, &idti_base32_typeid};

static size_t width_of(const idti_base32_dialect *dialect) {
    return dialect ? 26 : 36;
}

static const char *alphabet_of(const idti_base32_dialect *dialect) {
    if (!dialect)
        return "0123456789abcdef";
    return dialect == &idti_base32_ulid ? "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
                                        : "0123456789abcdefghjkmnpqrstvwxyz";
}

static bool is_hyphen_place(const idti_base32_dialect *dialect, size_t place) {
    return !dialect && (place == 8 || place == 13 || place == 18 || place == 23);
}

static void model_encode(const idti_base32_dialect *dialect, const uint8_t *id, char *text) {
    int bit = dialect ? -2 : 0;
    for (size_t place = 0; place < width_of(dialect); place++) {
        int value = 0;
        for (int i = 0; i < (dialect ? 5 : 4) && !is_hyphen_place(dialect, place); i++, bit++)
            value = value << 1 | (bit >= 0 && id[bit / 8] & 0x80 >> bit % 8);
        text[place] = (char)(is_hyphen_place(dialect, place) ? '-' : alphabet_of(dialect)[value]);
    }
}

/* The character as encoding would write it, or 0 if it is not allowed there. */
static int model_canonical(const idti_base32_dialect *dialect, size_t place, int character) {
    if (is_hyphen_place(dialect, place))
        return character == '-' ? '-' : 0;
    if (!dialect)
        character = tolower(character);
    if (dialect == &idti_base32_ulid) {
        character = toupper(character);
        character = character == 'I' || character == 'L' ? '1' : character == 'O' ? '0' : character;
    }
    return strchr(dialect && place == 0 ? "01234567" : alphabet_of(dialect), character) ? character : 0;
}

static void encode_one(const idti_base32_dialect *dialect, const uint8_t *id, char *text) {
    if (dialect)
        idti_codec.base32_encode(id, text, dialect);
    else
        idti_codec.hex_encode(id, text);
}

static int decode_one(const idti_base32_dialect *dialect, const char *text, uint8_t *id) {
    return dialect ? idti_codec.base32_decode(text, id, dialect) : idti_codec.hex_decode(text, id);
}

static size_t decode_many(const idti_base32_dialect *dialect, const char *text, size_t stride, size_t count,
                          uint8_t *ids) {
    return dialect ? idti_codec.base32_decode_many(text, stride, count, ids, dialect)
                   : idti_codec.hex_decode_many(text, stride, count, ids);
}

static void check_single_ids(const idti_base32_dialect *dialect, uint64_t *seed) {
    size_t width = width_of(dialect);
    for (uint64_t round = 0; round < test_scale(1000, 1000000); round++) {
        uint8_t *id = test_guarded(0, 16, round & 1), *back = test_guarded(1, 16, round & 1);
        char *text = test_guarded(2, width + 1, round & 1), wanted[37] = "";
        test_fill(id, 16, seed);
        if (round < 256) { /* each bit alone, set and clear */
            memset(id, round < 128 ? 0 : 0xff, 16);
            id[round % 128 / 8] ^= 1 << round % 8;
        }
        model_encode(dialect, id, wanted);
        memset(text, '?', width + 1);
        encode_one(dialect, id, text);
        assert_memory_equal(text, wanted, width + 1);
        assert_ok(decode_one(dialect, memcpy(test_guarded(2, width, round & 1), wanted, width), back));
        assert_memory_equal(back, id, 16);
    }
}

static void check_batches(const idti_base32_dialect *dialect, uint64_t *seed) {
    size_t width = width_of(dialect);
    for (size_t round = 0; round < 480; round++) {
        size_t count = round < 444 ? round / 12 : 17 * (round - 444), stride = width + round / 2 % 6,
               written_stride = dialect ? stride + 1 : width + 1;
        size_t written = count ? (count - 1) * written_stride + width + 1 : 0;
        uint8_t *ids = test_guarded(0, count * 16, round & 1), *back = test_guarded(1, count * 16, round & 1);
        char *text = memset(test_guarded(2, written, round & 1), '?', written), wanted[24000],
             separator = (char)test_random(seed);
        test_fill(ids, count * 16, seed);
        memset(wanted, '?', sizeof wanted);
        for (size_t i = 0; i < count; i++) {
            model_encode(dialect, ids + i * 16, wanted + i * written_stride);
            wanted[i * written_stride + width] = separator;
        }
        if (dialect)
            idti_codec.base32_encode_many(ids, count, separator, text, written_stride, dialect);
        else
            idti_codec.hex_encode_many(ids, count, separator, text);
        assert_memory_equal(text, wanted, written);

        text = test_guarded(2, count ? (count - 1) * stride + width : 0, round & 1);
        for (size_t i = 0; i < count; i++)
            model_encode(dialect, ids + i * 16, text + i * stride);
        assert_int_equal(decode_many(dialect, text, stride, count, back), count);
        assert_memory_equal(back, ids, count * 16);
        if (count) {
            size_t victim = test_random(seed) % count;
            text[victim * stride + test_random(seed) % width] = '!';
            assert_int_equal(decode_many(dialect, text, stride, count, back), victim);
            assert_memory_equal(back, ids, victim * 16);
        }
    }
}

/* Every byte at every place, alone and in each of the first four IDs of a batch. */
static void check_every_character(const idti_base32_dialect *dialect, uint64_t *seed) {
    size_t width = width_of(dialect);
    uint8_t ids[5][16], back[5][16], untouched[16];
    char texts[5 * 36], wanted[36], got[36];
    memset(untouched, 0x5a, sizeof untouched);
    for (size_t place = 0; place < width; place++) {
        test_fill((uint8_t *)ids, sizeof ids, seed);
        for (size_t i = 0; i < 5; i++)
            model_encode(dialect, ids[i], texts + i * width);
        for (int character = 0; character < 256; character++)
            for (size_t victim = 0; victim < 4; victim++) {
                char *text = texts + victim * width, original = text[place];
                memcpy(wanted, text, width);
                text[place] = (char)character;
                wanted[place] = (char)model_canonical(dialect, place, character);

                assert_int_equal(decode_many(dialect, texts, width, 5, (uint8_t *)back),
                                 wanted[place] ? 5 : victim);
                assert_memory_equal(back, ids, victim * 16);
                memset(back[4], 0x5a, 16);
                if (victim == 0)
                    assert_int_equal(decode_one(dialect, text, back[4]),
                                     wanted[place] ? IDT_OK : IDT_ERR_PARSE);
                if (victim == 0 && wanted[place])
                    assert_memory_equal(back[4], back[0], 16);
                if (wanted[place])
                    model_encode(dialect, back[victim], got);
                assert_true(wanted[place] ? memcmp(got, wanted, width) == 0
                                          : victim || memcmp(back[4], untouched, 16) == 0);
                text[place] = original;
            }
    }
}

static void check_codecs(void) {
    uint64_t seed = test_seed();
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        check_single_ids(dialects[i], &seed);
        check_batches(dialects[i], &seed);
        check_every_character(dialects[i], &seed);
    }
}

#endif
