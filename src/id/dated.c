#include <idtally/dated.h>

#include "id/prefix.h"
#include "id/short_text.h"

enum {
    MONTH_DIGITS = 6,
    MONTH_LENGTH = MONTH_DIGITS + 1 /* with its underscore */
};

static bool is_month(uint32_t month) {
    return month >= 101 && month <= 999912 && month % 100 >= 1 && month % 100 <= 12;
}

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

int idt_dated_month(uint64_t unix_ms, uint32_t *month) {
    IDTI_NEED(month);
    if (unix_ms >= UINT64_C(253402300800000))
        return idti_fail(IDT_ERR_RANGE, "the time is after the year 9999: is it in milliseconds?");
    /* gmtime_r would take a lock and read the time zone. Counted from March of the year 0, a leap day is the
     * last of its year, and centuries, years and months each have an even average length. */
    uint32_t quarter_days = 4 * ((uint32_t)(unix_ms / 86400000) + 719468) + 3;
    uint32_t in_century = quarter_days % 146097 | 3, day = in_century % 1461 / 4;
    uint32_t months = (quarter_days / 146097 * 100 + in_century / 1461) * 12 + (5 * day + 2) / 153 + 2;
    *month = months / 12 * 100 + months % 12 + 1;
    return IDT_OK;
}

static int format(const idt_sqids *sqids, const char *prefix, uint32_t month, uint64_t number,
                  char id[IDT_DATED_SIZE], size_t *length) {
    size_t head, tail;
    int status = idti_prefix_write(prefix, id, &head);
    if (status != IDT_OK)
        return status;
    if (!is_month(month))
        return idti_fail(IDT_ERR_RANGE, "the month %u is not of the form YYYYMM", month);
    for (size_t i = MONTH_DIGITS; i--; month /= 10)
        id[head + i] = (char)('0' + month % 10);
    id[head + MONTH_DIGITS] = '_';
    head += MONTH_LENGTH;
    status = idt_sqids_encode_one(sqids, number, id + head, IDT_SQIDS_SIZE, &tail);
    *length = status == IDT_OK ? head + tail : 0;
    return status;
}

int idt_dated_format(const idt_sqids *sqids, const char *prefix, uint32_t month, uint64_t number, char *text,
                     size_t capacity, size_t *length) {
    IDTI_NEED(text);
    char id[IDT_DATED_SIZE];
    size_t written = 0;
    int status = format(sqids, prefix, month, number, id, &written);
    if (status == IDT_OK && written >= capacity)
        status = idti_fail_capacity(written, capacity);
    if (status == IDT_OK)
        memcpy(text, id, written);
    return idti_text_end(status, text, capacity, written, length);
}

int idt_dated_parse(const idt_sqids *sqids, const char *prefix, const char *text, size_t length,
                    uint32_t *month, uint64_t *number) {
    IDTI_NEED(sqids);
    IDTI_NEED(text);
    IDTI_NEED(number);
    /* A prefix has no digits, while the tail may have underscores. */
    size_t head = 0, digits = 0;
    while (head < length && head <= IDT_PREFIX_MAX && !is_digit(text[head]))
        head++;
    uint32_t found = 0;
    for (; digits < MONTH_DIGITS && head + digits < length && is_digit(text[head + digits]); digits++)
        found = found * 10 + (uint32_t)(text[head + digits] - '0');
    if (digits < MONTH_DIGITS || length - head < MONTH_LENGTH || text[head + MONTH_DIGITS] != '_' ||
        !is_month(found))
        return idti_refuse(IDT_ERR_PARSE, "the ID has no month of the form YYYYMM_ after its prefix");

    int status = idti_prefix_match(prefix, text, head);
    if (status == IDT_OK)
        status =
            idt_sqids_decode_one(sqids, text + head + MONTH_LENGTH, length - head - MONTH_LENGTH, number);
    if (status == IDT_OK && month)
        *month = found;
    return status;
}
