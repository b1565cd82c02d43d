/* 16 bytes as text: hex in the form 8-4-4-4-12, and 26 characters of Crockford's base32.
 *
 * Every level of base/cpu.h has the same functions with the same results. None reads or writes a byte outside
 * its arguments, and a failed decode of one ID leaves it as it was.
 */
#ifndef IDT_TEXT_CODEC_H
#define IDT_TEXT_CODEC_H

#include <stddef.h>
#include <stdint.h>

#include "base/cpu.h"

#pragma GCC visibility push(hidden)

enum {
    IDTI_ID_BYTES = 16,
    IDTI_HEX_LENGTH = 36,
    IDTI_BASE32_LENGTH = 26
};

typedef struct idti_base32_dialect {
    [[gnu::nonstring]] alignas(32) char digits[32];
    /* One more than the value of each character from 0x00 to 0x7f; 0 if it is no digit. */
    uint8_t values[128];
    uint8_t case_bits[16]; /* each 0x20 if letters are read in either case, otherwise 0 */
    const char *name;
} idti_base32_dialect;

/* Writes upper case. Reads either case, with I and L as 1 and O as 0. */
extern const idti_base32_dialect idti_base32_ulid;
/* Writes and reads lower case only, so an ID has one text. */
extern const idti_base32_dialect idti_base32_typeid;

typedef struct idti_codecs {
    /* Encoding adds a NUL. Decoding returns IDT_OK, or IDT_ERR_PARSE with the cause set. */
    void (*hex_encode)(const uint8_t *id, char *text);
    int (*hex_decode)(const char *text, uint8_t *id);
    void (*base32_encode)(const uint8_t *id, char *text, const idti_base32_dialect *dialect);
    int (*base32_decode)(const char *text, uint8_t *id, const idti_base32_dialect *dialect);

    /* Texts begin `stride` bytes apart. Encoding ends each with `separator` and leaves the bytes between them
     * alone. Decoding returns how many came before the first malformed one, and sets no cause. */
    void (*hex_encode_many)(const uint8_t *ids, size_t count, char separator, char *text);
    size_t (*hex_decode_many)(const char *text, size_t stride, size_t count, uint8_t *ids);
    void (*base32_encode_many)(const uint8_t *ids, size_t count, char separator, char *text, size_t stride,
                               const idti_base32_dialect *dialect);
    size_t (*base32_decode_many)(const char *text, size_t stride, size_t count, uint8_t *ids,
                                 const idti_base32_dialect *dialect);
} idti_codecs;

/* The functions in use, chosen when the library is loaded. */
extern idti_codecs idti_codec;

/* For tests: any level up to idti_simd_best(). It must not overlap other calls. */
void idti_codec_choose(idti_simd level);

#pragma GCC visibility pop

#endif
