#include "id/hashids.h"

#include <stdlib.h>

#include "id/short_text.h"

enum {
    HEX_GROUP = 12
};

/* Working memory: on the stack for IDs of a usual length. */
typedef struct workspace {
    void *heap;
    uint64_t stack[64];
} workspace;

static void *reserve(workspace *space, size_t count, size_t size) {
    space->heap = NULL;
    return count <= sizeof space->stack / size ? space->stack : (space->heap = calloc(count, size));
}

static void release(workspace *space) {
    if (space->heap)
        free(space->heap);
}

size_t idt_hashids_capacity(const idt_hashids *hashids, size_t count) {
    return hashids ? idti_radix_capacity(&hashids->radix, count, hashids->min_length, hashids->width) : 0;
}

static uint8_t pick(const idti_symbols *symbols, uint64_t number) {
    return symbols->at[(uint32_t)number == number ? (uint32_t)number % (uint32_t)symbols->count
                                                  : number % symbols->count];
}

/* Rounds of padding put an alphabet's second half before the ID and its first half after; the last round is
 * cut evenly. Returns how many of the `missing` characters go before. */
static size_t padding_before(const idt_hashids *hashids, size_t missing) {
    size_t size = hashids->digits.count, rounds = idti_divide_small(missing + size - 1, hashids->radix.base);
    return rounds * (size - size / 2) - (rounds * size - missing) / 2;
}

/* Surrounds id[start] to id[stop - 1] up to min_length. `alphabet` is that of the last of `count` numbers. */
static void pad(const idt_hashids *hashids, size_t lottery, size_t count, const idti_alphabet *alphabet,
                uint8_t *id, size_t start, size_t stop) {
    size_t size = hashids->digits.count, half = size / 2;
    idti_alphabet scratch;
    for (size_t depth = count == 1 ? 0 : IDTI_ALPHABET_LEVELS; start || stop < hashids->min_length; depth++) {
        alphabet = idti_alphabets_get(&hashids->paddings, lottery, depth, depth ? alphabet : NULL, &scratch);
        size_t before = start < size - half ? start : size - half;
        size_t after = hashids->min_length - stop < half ? hashids->min_length - stop : half;
        start -= before;
        memcpy(id + start, alphabet->characters + size - before, before);
        memcpy(id + stop, alphabet->characters, after);
        stop += after;
    }
}

static size_t padded_length(const idt_hashids *hashids, size_t span) {
    return span > hashids->min_length ? span : hashids->min_length;
}

/* Writes the padded_length symbols of `count` numbers, which are at least one and take `span` by themselves.
 */
static void spell(const idt_hashids *hashids, const uint64_t *numbers, size_t count, size_t span,
                  uint8_t *id) {
    uint64_t mix = numbers[0] % 100;
    for (size_t i = 1; i < count; i++)
        mix += numbers[i] % (100 + i);
    size_t lottery = idti_remainder(mix, hashids->radix.base), missing = padded_length(hashids, span) - span;
    size_t start = missing > 2 ? 1 + padding_before(hashids, missing - 2) : missing > 0;

    idti_alphabet scratch;
    const idti_alphabet *alphabet = NULL;
    uint8_t *at = id + start;
    *at++ = hashids->digits.at[lottery];
    for (size_t i = 0;; i++) {
        alphabet = idti_alphabets_get(&hashids->shuffled, lottery, i, alphabet, &scratch);
        const uint8_t *first = at;
        at = idti_radix_write(&hashids->radix, numbers[i], alphabet->characters, at);
        if (i + 1 == count)
            break;
        *at++ = pick(&hashids->separators, numbers[i] % (hashids->code_points[*first] + i));
    }

    if (missing > 0)
        id[start - 1] = pick(&hashids->guards, mix + hashids->code_points[id[start]]);
    if (missing > 1)
        *at = pick(&hashids->guards, mix + hashids->code_points[id[start + 1]]);
    if (missing > 2)
        pad(hashids, lottery, count, alphabet, id, start - 1, start + span + 1);
}

/* Turns `*length` symbols into UTF-8, in place. */
static int widen(const idt_hashids *hashids, char *text, size_t capacity, size_t *length) {
    size_t symbols = *length;
    for (size_t i = 0; i < symbols; i++)
        if ((uint8_t)text[i] >= 128)
            *length += strlen(hashids->spellings[(uint8_t)text[i] - 128]) - 1;
    if (*length >= capacity)
        return idti_fail_capacity(*length, capacity);
    for (char *at = text + *length; symbols--;) {
        uint8_t symbol = (uint8_t)text[symbols];
        const char *spelling = symbol < 128 ? &text[symbols] : hashids->spellings[symbol - 128];
        for (size_t i = symbol < 128 ? 1 : strlen(spelling); i--;)
            *--at = spelling[i];
    }
    return IDT_OK;
}

int idt_hashids_encode(const idt_hashids *hashids, const uint64_t *numbers, size_t count, char *text,
                       size_t capacity, size_t *length) {
    IDTI_NEED(hashids);
    IDTI_NEED_ARRAY(numbers, count);
    IDTI_NEED(text);
    size_t span = idti_radix_span(&hashids->radix, numbers, count);
    size_t written = count ? padded_length(hashids, span) : 0;
    int status = written < capacity ? IDT_OK : idti_fail_capacity(written * hashids->width, capacity);
    if (status == IDT_OK && count) {
        spell(hashids, numbers, count, span, (uint8_t *)text);
        if (hashids->wide_count)
            status = widen(hashids, text, capacity, &written);
    }
    return idti_text_end(status, text, capacity, written, length);
}

static int fail_not_an_id(void) {
    return idti_refuse(IDT_ERR_PARSE, "the text is not an ID under this salt, alphabet and min_length");
}

static int check_canonical(const idt_hashids *hashids, const uint8_t *id, size_t length,
                           const uint64_t *numbers, size_t count) {
    size_t span = idti_radix_span(&hashids->radix, numbers, count);
    if (padded_length(hashids, span) != length)
        return fail_not_an_id();
    workspace space;
    uint8_t *canonical = reserve(&space, length, 1);
    if (!canonical)
        return idti_fail_memory();
    spell(hashids, numbers, count, span, canonical);
    int status = memcmp(canonical, id, length) == 0 ? IDT_OK : fail_not_an_id();
    release(&space);
    return status;
}

static int decode_symbols(const idt_hashids *hashids, const uint8_t *id, size_t length, uint64_t *numbers,
                          size_t capacity, size_t *count) {
    /* The numbers follow the first guard, if there is one. The last check refuses what else may be wrong. */
    const uint8_t *at = id, *end = id + length;
    for (const uint8_t *scan = end; scan-- > id;) {
        if (hashids->roles[*scan] == IDTI_HASHIDS_FOREIGN)
            return idti_refuse(IDT_ERR_PARSE, "the ID has a character that is not in the alphabet");
        if (hashids->roles[*scan] == IDTI_HASHIDS_GUARD)
            at = scan + 1;
    }
    if (at == end || hashids->roles[*at] != IDTI_HASHIDS_DIGIT)
        return fail_not_an_id();

    size_t lottery = hashids->lotteries[*at], found = 0;
    idti_alphabet scratch;
    const idti_alphabet *alphabet = NULL;
    do {
        alphabet = idti_alphabets_get(&hashids->shuffled, lottery, found, alphabet, &scratch);
        uint64_t number;
        const uint8_t *first = at + 1;
        if (!(at = idti_radix_read(&hashids->radix, alphabet->values, first, end, &number)))
            return idti_fail_overflow();
        if (at == first)
            return fail_not_an_id();
        if (found == capacity)
            return idti_fail_numbers(capacity);
        numbers[found++] = number;
    } while (at < end && hashids->roles[*at] == IDTI_HASHIDS_SEPARATOR);

    int status = check_canonical(hashids, id, length, numbers, found);
    *count = status == IDT_OK ? found : 0;
    return status;
}

static int decode_wide(const idt_hashids *hashids, const char *text, size_t length, uint64_t *numbers,
                       size_t capacity, size_t *count) {
    workspace space;
    uint8_t *id = reserve(&space, length, 1);
    if (!id)
        return idti_fail_memory();
    size_t symbols = 0;
    for (const char *end = text + length; text < end;)
        id[symbols++] = idti_hashids_symbol(hashids, &text, end);
    int status = decode_symbols(hashids, id, symbols, numbers, capacity, count);
    release(&space);
    return status;
}

int idt_hashids_decode(const idt_hashids *hashids, const char *text, size_t length, uint64_t *numbers,
                       size_t capacity, size_t *count) {
    IDTI_NEED(hashids);
    IDTI_NEED_ARRAY(text, length);
    IDTI_NEED_ARRAY(numbers, capacity);
    IDTI_NEED(count);
    *count = 0;
    if (length == 0)
        return idti_refuse(IDT_ERR_PARSE, "the ID is empty");
    if (hashids->wide_count)
        return decode_wide(hashids, text, length, numbers, capacity, count);
    return decode_symbols(hashids, (const uint8_t *)text, length, numbers, capacity, count);
}

int idt_hashids_decode_one(const idt_hashids *hashids, const char *text, size_t length, uint64_t *number) {
    IDTI_NEED(number);
    uint64_t found = 0;
    size_t count;
    int status = idt_hashids_decode(hashids, text, length, &found, 1, &count);
    if (status == IDT_OK)
        *number = found;
    return status == IDT_ERR_BUFFER ? idti_refuse(IDT_ERR_PARSE, "the text is not the ID of one number")
                                    : status;
}

static const char hex_digits[] = "0123456789abcdef";

/* Each group of digits gets a 1 in front, which keeps its leading zeros. */
static int read_hex(const char *hex, size_t length, uint64_t *groups) {
    for (size_t i = 0; i < length; i++) {
        unsigned character = (uint8_t)hex[i], letter = (character | 0x20) - 'a';
        if (character - '0' > 9 && letter > 5)
            return idti_fail(IDT_ERR_PARSE, "character %zu is not a hex digit", i + 1);
        uint64_t *group = &groups[i / HEX_GROUP];
        *group = (i % HEX_GROUP ? *group : 1) << 4 | ((character & 15) + 9 * (character >> 6));
    }
    return IDT_OK;
}

static int write_hex(const uint64_t *groups, size_t count, char *hex, size_t capacity, size_t *written) {
    for (size_t i = 0; i < count; i++) {
        size_t bits = 63 - (size_t)__builtin_clzll(groups[i] | 1), digits = bits / 4;
        if (bits % 4 || digits > HEX_GROUP || digits < (i + 1 < count ? HEX_GROUP : 1))
            return idti_refuse(IDT_ERR_PARSE, "the ID holds numbers, not hex digits");
        for (; digits--; ++*written)
            if (*written < capacity)
                hex[*written] = hex_digits[groups[i] >> 4 * digits & 15];
    }
    return *written < capacity ? IDT_OK : idti_fail_capacity(*written, capacity);
}

int idt_hashids_encode_hex(const idt_hashids *hashids, const char *hex, size_t hex_length, char *text,
                           size_t capacity, size_t *length) {
    IDTI_NEED_ARRAY(hex, hex_length);
    IDTI_NEED(text);
    size_t count = (hex_length + HEX_GROUP - 1) / HEX_GROUP;
    workspace space;
    uint64_t *groups = reserve(&space, count, sizeof *groups);
    int status = groups ? read_hex(hex, hex_length, groups) : idti_fail_memory();
    status = status == IDT_OK ? idt_hashids_encode(hashids, groups, count, text, capacity, length)
                              : idti_text_end(status, text, capacity, 0, length);
    release(&space);
    return status;
}

int idt_hashids_decode_hex(const idt_hashids *hashids, const char *text, size_t length, char *hex,
                           size_t capacity, size_t *hex_length) {
    IDTI_NEED(hex);
    size_t count = 0, written = 0;
    workspace space;
    uint64_t *groups = reserve(&space, length / 2, sizeof *groups);
    int status =
        groups ? idt_hashids_decode(hashids, text, length, groups, length / 2, &count) : idti_fail_memory();
    if (status == IDT_OK)
        status = write_hex(groups, count, hex, capacity, &written);
    release(&space);
    return idti_text_end(status, hex, capacity, written, hex_length);
}
