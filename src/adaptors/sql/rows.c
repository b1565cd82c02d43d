/* Keys on their way into a script, and values on their way back. */
#include <stdlib.h>

#include "adaptors/sql/sql.h"

enum {
    ROW_OVERHEAD = 48 /* two numbers and their punctuation */
};

sql_rows idti_sql_slice(const sql_connection *connection, const idt_store_keys *keys, const int64_t *deltas,
                        size_t first, size_t limit) {
    sql_rows rows = {.deltas = deltas ? deltas + first : NULL};
    if (limit > keys->count - first)
        limit = keys->count - first;
    if (keys->numbers) {
        rows.keys.numbers = keys->numbers + first;
    } else if (limit) {
        rows.keys.bytes = keys->bytes + first;
        rows.keys.lengths = keys->lengths + first;
    }
    for (size_t size = 0; rows.count < limit; rows.count++) {
        size += ROW_OVERHEAD + (keys->numbers ? 0 : 2 * rows.keys.lengths[rows.count]);
        if (size > connection->script_budget && rows.count)
            break;
    }
    rows.keys.count = rows.count;
    return rows;
}

static bool is_utf8(const uint8_t *bytes, size_t length) {
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    for (const uint8_t *end = bytes + length; bytes < end;) {
        uint32_t point = *bytes++;
        if (point < 0x80)
            continue;
        int more = point >= 0xf0 ? 3 : point >= 0xe0 ? 2 : 1;
        if (point < 0xc0 || point > 0xf4 || end - bytes < more)
            return false;
        point &= 0x3fu >> more;
        for (int i = 0; i < more; i++) {
            if ((*bytes & 0xc0) != 0x80)
                return false;
            point = point << 6 | (*bytes++ & 0x3fu);
        }
        if (point < smallest[more] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
            return false;
    }
    return true;
}

bool idti_sql_key_is_unfit(const sql_connection *connection, const sql_rows *rows, size_t index) {
    const void *key = rows->keys.bytes[index];
    size_t length = rows->keys.lengths[index];
    return !rows->verbatim && ((connection->layout.utf8_only && !is_utf8(key, length)) ||
                               (connection->layout.no_nul && memchr(key, 0, length)));
}

bool idti_sql_is_among(const char *word, const char *words) {
    char spaced[80];
    return !strchr(word, ' ') && snprintf(spaced, sizeof spaced, " %s ", word) > 2 && strstr(words, spaced);
}

bool idti_sql_parse_integer(const char *text, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    if (*end == '.') /* a decimal column */
        end += 1 + strspn(end + 1, "0");
    return errno != ERANGE && !*end; /* musl sets EINVAL for "", which is NULL and so 0 */
}

uint64_t idti_sql_number(const char *text) {
    return strtoull(text, NULL, 10);
}

static int hex_digit(char letter) {
    if (letter >= '0' && letter <= '9')
        return letter - '0';
    letter |= 0x20;
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

bool idti_sql_parse_hex(const char *text, uint8_t *bytes, size_t capacity, size_t *length) {
    for (*length = 0; *text; text++) {
        if (*text == '-')
            continue;
        int high = hex_digit(*text), low = hex_digit(*++text);
        if (high < 0 || low < 0 || *length == capacity)
            return false;
        bytes[(*length)++] = (uint8_t)(high << 4 | low);
    }
    return true;
}
