/* The codecs in plain C, their tables, and the causes of malformed text. */
#include "base/bytes.h"
#include "text/kernels.h"

/* clang-format off */
#define DECIMAL_VALUES ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
/* From A to Z, given the entries for I and L and for O. */
#define LETTER_VALUES(one, zero) \
    11, 12, 13, 14, 15, 16, 17, 18, one, 19, 20, one, 21, 22, zero, 23, 24, 25, 26, 27, 0, 28, 29, 30, 31, 32

const idti_base32_dialect idti_base32_ulid = {
    "0123456789ABCDEFGHJKMNPQRSTVWXYZ",
    {DECIMAL_VALUES, ['A'] = LETTER_VALUES(2, 1), ['a'] = LETTER_VALUES(2, 1)},
    {0x20, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20},
    "base32",
};
const idti_base32_dialect idti_base32_typeid = {
    "0123456789abcdefghjkmnpqrstvwxyz",
    {DECIMAL_VALUES, ['a'] = LETTER_VALUES(0, 0)},
    {0},
    "lower-case base32",
};

const uint8_t idti_hex_values[256] = {
    DECIMAL_VALUES, ['A'] = 11, 12, 13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};
/* clang-format on */

/* Both give UINT_MAX for what is no digit. */
static inline unsigned hex_value(char character) {
    return idti_hex_values[(uint8_t)character] - 1U;
}

static inline unsigned base32_value(char character, const idti_base32_dialect *dialect) {
    return ((uint8_t)character < sizeof dialect->values ? dialect->values[(uint8_t)character] : 0) - 1U;
}

static inline void hex_write(const uint8_t *id, char *text, char separator) {
#pragma GCC unroll 16
    for (size_t i = 0; i < IDTI_ID_BYTES; i++) {
        uint8_t byte = id[i];
        text[idti_hex_places[i]] = "0123456789abcdef"[byte >> 4];
        text[idti_hex_places[i] + 1] = "0123456789abcdef"[byte & 15];
    }
    text[8] = text[13] = text[18] = text[23] = '-';
    text[IDTI_HEX_LENGTH] = separator;
}

static inline bool hex_read(const char *text, uint8_t *id) {
    uint64_t halves[2] = {};
    unsigned seen = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < IDTI_ID_BYTES; i++) {
        unsigned byte = hex_value(text[idti_hex_places[i]]) << 4 | hex_value(text[idti_hex_places[i] + 1]);
        seen |= byte;
        halves[i / 8] = halves[i / 8] << 8 | byte;
    }
    if (seen > UINT8_MAX || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-')
        return false;
    idti_store_big64(id, halves[0]);
    idti_store_big64(id + 8, halves[1]);
    return true;
}

static inline void base32_write(const uint8_t *id, char *text, char separator,
                                const idti_base32_dialect *dialect) {
    __uint128_t number = (__uint128_t)idti_load_big64(id) << 64 | idti_load_big64(id + 8);
#pragma GCC unroll 26
    for (size_t i = 0; i < IDTI_BASE32_LENGTH; i++)
        text[i] = dialect->digits[number >> 5 * (IDTI_BASE32_LENGTH - 1 - i) & 31];
    text[IDTI_BASE32_LENGTH] = separator;
}

static inline bool base32_read(const char *text, uint8_t *id, const idti_base32_dialect *dialect) {
    __uint128_t number = 0;
    unsigned seen = 0;
#pragma GCC unroll 26
    for (size_t i = 0; i < IDTI_BASE32_LENGTH; i++) {
        unsigned value = base32_value(text[i], dialect);
        seen |= value;
        number = number << 5 | value;
    }
    if (seen > 31 || base32_value(text[0], dialect) > 7)
        return false;
    idti_store_big64(id, (uint64_t)(number >> 64));
    idti_store_big64(id + 8, (uint64_t)number);
    return true;
}

#include "text/one_by_one.h"

void idti_codecs_add_portable(idti_codecs *codecs) {
    *codecs = (idti_codecs)IDTI_CODECS_ONE_BY_ONE;
}

/* The text is anyone's, so only a printable character is repeated in the message. */
static int refuse_character(const char *text, size_t index, const char *wanted, const char *noun) {
    uint8_t byte = (uint8_t)text[index];
    if (byte >= ' ' && byte <= '~')
        return idti_fail(IDT_ERR_PARSE, "character %zu of the ID is '%c', not a %s%s", index + 1, byte,
                         wanted, noun);
    return idti_fail(IDT_ERR_PARSE, "character %zu of the ID is the byte 0x%02x, not a %s%s", index + 1, byte,
                     wanted, noun);
}

int idti_hex_refuse(const char *text) {
    for (size_t i = 0;; i++) {
        bool hyphen = i == 8 || i == 13 || i == 18 || i == 23;
        if (i == IDTI_HEX_LENGTH - 1 || (hyphen ? text[i] != '-' : hex_value(text[i]) > 15))
            return refuse_character(text, i, hyphen ? "hyphen" : "hex digit", "");
    }
}

int idti_base32_refuse(const char *text, const idti_base32_dialect *dialect) {
    for (size_t i = 0; i < IDTI_BASE32_LENGTH; i++)
        if (base32_value(text[i], dialect) > 31)
            return refuse_character(text, i, dialect->name, " digit");
    return idti_fail(IDT_ERR_PARSE, "the ID is above the maximum: its first character must be 0 to 7");
}
