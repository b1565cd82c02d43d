/* Snowflakes as decimal text, eight digits at a time in one 64-bit word. */
#include <idtally/snowflake.h>

#include "base/bytes.h"
#include "base/status.h"
#include "id/batch_text.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

enum {
    EIGHT_DIGITS = 100000000,
    MOST_DIGITS = IDT_SNOWFLAKE_TEXT_SIZE - 1,
    IDS_AT_ONCE = 256
};

/* One digit in each byte, the first in the lowest. Each step halves every group by a multiplication. */
static inline uint64_t spread_digits(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8;
}

static inline char *write_group(uint64_t number, char *text) {
    idti_store64(text, htole64(spread_digits(number) | EACH_BYTE('0')));
    return text + 8;
}

static inline char *write_first_group(uint64_t number, char *text) {
    uint64_t digits = spread_digits(number);
    unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    idti_store64(text, htole64((digits | EACH_BYTE('0')) >> 8 * zeros));
    return text + 8 - zeros;
}

/* Returns the end. It may write anywhere in the 20 bytes at `text`. */
static inline char *write_decimal(uint64_t number, char *text) {
    uint64_t upper = number / EIGHT_DIGITS;
    if (!upper)
        return write_first_group(number, text);
    if (upper < EIGHT_DIGITS)
        text = write_first_group(upper, text);
    else
        text = write_group(upper % EIGHT_DIGITS, write_first_group(upper / EIGHT_DIGITS, text));
    return write_group(number % EIGHT_DIGITS, text);
}

size_t idt_snowflake_format(uint64_t id, char text[21]) {
    if (!text)
        return 0;
    char *end = write_decimal(id, text);
    *end = '\0';
    return (size_t)(end - text);
}

static inline uint64_t gather_digits(uint64_t digits) {
    uint64_t twos = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    uint64_t fours = (twos * 100 + (twos >> 16)) & 0x0000ffff0000ffff;
    return (fours * 10000 + (fours >> 32)) & 0xffffffff;
}

int idt_snowflake_parse(const char *text, size_t length, uint64_t *id) {
    if (!text || !id)
        return idti_fail_null("text or id");
    if (length < 1 || length > MOST_DIGITS)
        return idti_fail(IDT_ERR_PARSE, "a Snowflake has 1 to %d digits, not %zu characters", MOST_DIGITS,
                         length);
    uint64_t number = 0, seen = 0;
    size_t done = 0;
    for (; done < length % 8; done++) {
        uint64_t digit = (uint8_t)text[done] ^ '0';
        seen |= digit | (digit + 0x76);
        number = number * 10 + digit;
    }
    __uint128_t wide = number;
    for (; done < length; done += 8) {
        uint64_t digits = le64toh(idti_load64(text + done)) ^ EACH_BYTE('0');
        seen |= digits | (digits + EACH_BYTE(0x76)); /* sets the top bit of a byte above 9 */
        wide = (__uint128_t)(uint64_t)wide * EIGHT_DIGITS + gather_digits(digits);
    }
    if (seen & EACH_BYTE(0x80))
        return idti_fail(IDT_ERR_PARSE, "a Snowflake holds only the digits 0 to 9");
    if (wide >> 64)
        return idti_fail(IDT_ERR_RANGE, "the number is above 18446744073709551615");
    *id = (uint64_t)wide;
    return IDT_OK;
}

int idt_snowflake_next_text(idt_snowflake *generator, char text[21]) {
    if (!text)
        return idti_fail_null("text");
    uint64_t id;
    int status = idt_snowflake_next(generator, &id);
    *(status == IDT_OK ? write_decimal(id, text) : text) = '\0';
    return status;
}

int idt_snowflake_next_text_many(idt_snowflake *generator, size_t count, char separator, char *text,
                                 size_t capacity, size_t *length) {
    int status = idti_text_begin(count, IDT_SNOWFLAKE_TEXT_SIZE, text, capacity, length);
    if (status != IDT_OK)
        return status;
    char *end = text;
    do {
        uint64_t ids[IDS_AT_ONCE];
        size_t run = count < IDS_AT_ONCE ? count : IDS_AT_ONCE;
        if ((status = idt_snowflake_next_many(generator, ids, run)) != IDT_OK) {
            text[0] = '\0';
            return status;
        }
        for (size_t i = 0; i < run; i++) {
            end = write_decimal(ids[i], end);
            *end++ = separator;
        }
        count -= run;
    } while (count);
    return idti_text_finish((size_t)(end - text), text, length);
}
