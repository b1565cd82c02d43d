#include <idtally/sqids.h>

#include <stdlib.h>

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/options.h"
#include "id/alphabets.h"
#include "id/blocklist.h"
#include "id/radix.h"
#include "id/short_text.h"

/* The one-number calls get their own copy of the general code, without its loops. */
#define SPECIALISED [[gnu::always_inline]] static inline

static const char default_alphabet[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/* A row of `shuffled` is an offset into `alphabet`. Each alphabet there is a separator, then the digits. */
struct idt_sqids {
    idti_divisor size;
    size_t min_length;
    idti_blocklist *blocklist;
    uint8_t alphabet[IDTI_ALPHABET_MAX];
    uint8_t offsets[256];                    /* of each character in `alphabet` */
    uint8_t lone_offsets[IDTI_ALPHABET_MAX]; /* of the ID of one number, by that number mod size */
    idti_radix radix;
    idti_alphabets shuffled;
};

static void shuffle(uint8_t *characters, idti_divisor size) {
    for (size_t i = 0, j = size.value - 1; j > 0; i++, j--) {
        size_t other = idti_remainder(i * j + characters[i] + characters[j], size);
        uint8_t moved = characters[i];
        characters[i] = characters[other];
        characters[other] = moved;
    }
}

static void derive(const void *owner, size_t offset, bool first, uint8_t *characters) {
    const idt_sqids *sqids = owner;
    if (!first) {
        shuffle(characters, sqids->size);
        return;
    }
    for (size_t i = 0; i < sqids->size.value; i++) {
        offset = (offset ? offset : sqids->size.value) - 1;
        characters[i] = sqids->alphabet[offset];
    }
}

static int check_alphabet(const char *alphabet, size_t *size) {
    bool seen[128] = {false};
    for (*size = 0; alphabet[*size]; ++*size) {
        uint8_t character = (uint8_t)alphabet[*size];
        if (character > 127)
            return idti_fail(IDT_ERR_ARGUMENT, "byte %zu of the alphabet is not ASCII", *size + 1);
        if (seen[character])
            return idti_fail(IDT_ERR_ARGUMENT, "the alphabet repeats '%c'", character);
        seen[character] = true;
    }
    return *size < 3 ? idti_fail(IDT_ERR_ARGUMENT, "the alphabet needs at least 3 characters") : IDT_OK;
}

int idt_sqids_open(const idt_sqids_options *options, idt_sqids **sqids) {
    IDTI_NEED(sqids);
    *sqids = NULL;
    idt_sqids_options chosen;
    int status = idti_options_read(&chosen, sizeof chosen, options);
    if (status != IDT_OK)
        return status;
    if (chosen.min_length >= IDT_SQIDS_SIZE)
        return idti_fail(IDT_ERR_ARGUMENT, "min_length is %u: the most is 255", chosen.min_length);
    const char *alphabet = chosen.alphabet ? chosen.alphabet : default_alphabet;
    size_t size;
    if ((status = check_alphabet(alphabet, &size)) != IDT_OK)
        return status;

    idt_sqids *made = calloc(1, sizeof *made);
    if (!made)
        return idti_fail_memory();
    if ((status = idti_blocklist_open(chosen.blocklist, &made->blocklist)) != IDT_OK) {
        free(made);
        return status;
    }
    made->size = idti_divisor_of(size);
    made->min_length = chosen.min_length;
    memcpy(made->alphabet, alphabet, size);
    shuffle(made->alphabet, made->size);
    memset(made->offsets, IDTI_NOT_IN_ALPHABET, sizeof made->offsets);
    for (size_t i = 0; i < size; i++) {
        made->offsets[made->alphabet[i]] = (uint8_t)i;
        made->lone_offsets[i] = (uint8_t)idti_remainder(made->alphabet[i] + 1u, made->size);
    }
    idti_radix_init(&made->radix, size - 1);
    made->shuffled = (idti_alphabets){.length = size, .first_digit = 1, .derive = derive, .owner = made};
    *sqids = made;
    return IDT_OK;
}

void idt_sqids_close(idt_sqids *sqids) {
    if (!sqids)
        return;
    idti_alphabets_free(&sqids->shuffled);
    idti_blocklist_close(sqids->blocklist);
    free(sqids);
}

typedef struct ranked_character {
    uint8_t rank[SHA256_DIGEST_LENGTH];
    char character;
} ranked_character;

static int by_rank(const void *a, const void *b) {
    return memcmp(a, b, SHA256_DIGEST_LENGTH);
}

int idt_sqids_shuffle_alphabet(const char *alphabet, const void *secret, size_t secret_length,
                               char shuffled[128]) {
    IDTI_NEED(secret);
    IDTI_NEED(shuffled);
    if (secret_length == 0)
        return idti_fail(IDT_ERR_ARGUMENT, "the secret is empty");
    if (!alphabet)
        alphabet = default_alphabet;
    size_t size;
    int status = check_alphabet(alphabet, &size);
    if (status != IDT_OK)
        return status;

    ranked_character ranked[IDTI_ALPHABET_MAX];
    uint8_t label[] = "idtally alphabet 1:?";
    for (size_t i = 0; i < size; i++) {
        ranked[i].character = alphabet[i];
        label[sizeof label - 2] = (uint8_t)alphabet[i];
        ERR_set_mark(); /* the host's TLS code must not find our errors */
        bool done = HMAC(EVP_sha256(), label, sizeof label - 1, secret, secret_length, ranked[i].rank, NULL);
        ERR_pop_to_mark();
        if (!done)
            return idti_fail(IDT_ERR_RANDOM, "OpenSSL cannot compute HMAC-SHA-256");
    }
    qsort(ranked, size, sizeof *ranked, by_rank);
    for (size_t i = 0; i < size; i++)
        shuffled[i] = ranked[i].character;
    shuffled[size] = '\0';
    return IDT_OK;
}

size_t idt_sqids_capacity(const idt_sqids *sqids, size_t count) {
    return sqids ? idti_radix_capacity(&sqids->radix, count, sqids->min_length, 1) : 0;
}

SPECIALISED size_t first_offset(const idt_sqids *sqids, const uint64_t *numbers, size_t count) {
    if (count == 1)
        return sqids->lone_offsets[idti_remainder(numbers[0], sqids->size)];
    size_t sum = count;
    for (size_t i = 0; i < count; i++)
        sum += sqids->alphabet[idti_remainder(numbers[i], sqids->size)] + i;
    return idti_remainder(sum, sqids->size);
}

/* Fills the text up to `end`, going on from the alphabet of the last number. */
static void pad(const idt_sqids *sqids, size_t offset, size_t depth, const idti_alphabet *alphabet,
                uint8_t *text, const uint8_t *end) {
    idti_alphabet scratch;
    *text++ = alphabet->characters[0];
    for (size_t size = sqids->size.value, taken; text < end; text += taken) {
        alphabet = idti_alphabets_get(&sqids->shuffled, offset, depth++, alphabet, &scratch);
        taken = (size_t)(end - text) < size ? (size_t)(end - text) : size;
        memcpy(text, alphabet->characters, taken);
    }
}

SPECIALISED void spell(const idt_sqids *sqids, size_t offset, const uint64_t *numbers, size_t count,
                       uint8_t *text, const uint8_t *end) {
    idti_alphabet scratch;
    const idti_alphabet *alphabet = NULL;
    uint8_t lead = sqids->alphabet[offset];
    for (size_t i = 0; i < count; i++) {
        alphabet = idti_alphabets_get(&sqids->shuffled, offset, i, alphabet, &scratch);
        *text++ = lead;
        text = idti_radix_write(&sqids->radix, numbers[i], alphabet->characters + 1, text);
        lead = alphabet->characters[0];
    }
    if (text < end)
        pad(sqids, offset, count, alphabet, text, end);
}

/* Leaves room for a NUL and writes none. `count` is not 0. */
SPECIALISED int encode(const idt_sqids *sqids, const uint64_t *numbers, size_t count, char *text,
                       size_t capacity, size_t *written) {
    size_t span = idti_radix_span(&sqids->radix, numbers, count);
    size_t length = *written = span > sqids->min_length ? span : sqids->min_length;
    if (idti_unlikely(length >= capacity))
        return idti_fail_capacity(length, capacity);

    uint8_t *id = (uint8_t *)text;
    size_t first = first_offset(sqids, numbers, count), offset = first;
    do {
        spell(sqids, offset, numbers, count, id, id + length);
        if (idti_likely(!idti_blocked(sqids->blocklist, id, length)))
            return IDT_OK;
        offset = offset + 1 < sqids->size.value ? offset + 1 : 0;
    } while (offset != first);
    return idti_refuse(IDT_ERR_RANGE, "every ID of these numbers holds a word of the blocklist");
}

int idt_sqids_encode_one(const idt_sqids *sqids, uint64_t number, char *text, size_t capacity,
                         size_t *length) {
    IDTI_NEED(sqids);
    IDTI_NEED(text);
    size_t written;
    int status = encode(sqids, &number, 1, text, capacity, &written);
    return idti_text_end(status, text, capacity, written, length);
}

[[gnu::noinline]] static int encode_any(const idt_sqids *sqids, const uint64_t *numbers, size_t count,
                                        char *text, size_t capacity, size_t *length) {
    IDTI_NEED(sqids);
    IDTI_NEED_ARRAY(numbers, count);
    IDTI_NEED(text);
    size_t written = 0;
    int status = count      ? encode(sqids, numbers, count, text, capacity, &written)
                 : capacity ? IDT_OK
                            : idti_fail_capacity(0, 0);
    return idti_text_end(status, text, capacity, written, length);
}

int idt_sqids_encode(const idt_sqids *sqids, const uint64_t *numbers, size_t count, char *text,
                     size_t capacity, size_t *length) {
    if (count == 1 && numbers)
        return idt_sqids_encode_one(sqids, numbers[0], text, capacity, length);
    return encode_any(sqids, numbers, count, text, capacity, length);
}

static bool has_foreign_character(const idt_sqids *sqids, const uint8_t *text, const uint8_t *end) {
    while (text < end && sqids->offsets[*text] != IDTI_NOT_IN_ALPHABET)
        text++;
    return text < end;
}

int idt_sqids_decode(const idt_sqids *sqids, const char *text, size_t length, uint64_t *numbers,
                     size_t capacity, size_t *count) {
    IDTI_NEED(sqids);
    IDTI_NEED_ARRAY(text, length);
    IDTI_NEED_ARRAY(numbers, capacity);
    IDTI_NEED(count);
    *count = 0;
    size_t offset = length ? sqids->offsets[(uint8_t)text[0]] : IDTI_NOT_IN_ALPHABET;
    if (offset == IDTI_NOT_IN_ALPHABET)
        return IDT_OK;

    const uint8_t *at = (const uint8_t *)text + 1, *end = (const uint8_t *)text + length;
    idti_alphabet scratch;
    const idti_alphabet *alphabet = NULL;
    for (size_t found = 0;; at++) {
        alphabet = idti_alphabets_get(&sqids->shuffled, offset, found, alphabet, &scratch);
        uint64_t number = 0;
        const uint8_t *next = idti_radix_read(&sqids->radix, alphabet->values, at, end, &number);
        if (next == at || idti_unlikely(!next || found == capacity)) {
            /* A foreign character anywhere means no numbers, whatever else is wrong. */
            if (has_foreign_character(sqids, at, end))
                return IDT_OK;
            if (next != at)
                return next ? idti_fail_numbers(capacity) : idti_fail_overflow();
            *count = found;
            return IDT_OK;
        }
        numbers[found++] = number;
        if (next == end) {
            *count = found;
            return IDT_OK;
        }
        if (*next != alphabet->characters[0])
            return IDT_OK;
        at = next;
    }
}

int idt_sqids_decode_one(const idt_sqids *sqids, const char *text, size_t length, uint64_t *number) {
    IDTI_NEED(sqids);
    IDTI_NEED_ARRAY(text, length);
    IDTI_NEED(number);
    if (idti_unlikely(length == 0 || length >= IDT_SQIDS_SIZE))
        return idti_refuse(IDT_ERR_PARSE, length ? "the ID is too long for one number" : "the ID is empty");

    const uint8_t *id = (const uint8_t *)text;
    size_t offset = sqids->offsets[id[0]], written;
    if (idti_likely(offset != IDTI_NOT_IN_ALPHABET)) {
        idti_alphabet scratch;
        const idti_alphabet *alphabet = idti_alphabets_get(&sqids->shuffled, offset, 0, NULL, &scratch);
        uint64_t found;
        char canonical[IDT_SQIDS_SIZE];
        if (!idti_radix_read(&sqids->radix, alphabet->values, id + 1, id + length, &found))
            return idti_fail_overflow();
        if (encode(sqids, &found, 1, canonical, sizeof canonical, &written) == IDT_OK && written == length &&
            memcmp(canonical, text, length) == 0) {
            *number = found;
            return IDT_OK;
        }
    }
    return idti_refuse(IDT_ERR_PARSE, has_foreign_character(sqids, id, id + length)
                                          ? "the ID has a character that is not in the alphabet"
                                          : "the text is not the ID of one number under these options");
}

static int check_separator(const idt_sqids *sqids, char separator) {
    if (sqids->offsets[(uint8_t)separator] == IDTI_NOT_IN_ALPHABET)
        return IDT_OK;
    return idti_fail(IDT_ERR_ARGUMENT, "the separator '%c' is in the alphabet", separator);
}

int idt_sqids_encode_many(const idt_sqids *sqids, const uint64_t *numbers, size_t count, char separator,
                          char *text, size_t capacity, size_t *length) {
    IDTI_NEED(sqids);
    IDTI_NEED_ARRAY(numbers, count);
    IDTI_NEED(text);
    int status = capacity ? check_separator(sqids, separator) : idti_fail_capacity(0, 0);
    size_t used = 0;
    for (size_t i = 0, written; i < count && status == IDT_OK; i++, used += written) {
        if (i)
            text[used++] = separator;
        status = encode(sqids, &numbers[i], 1, text + used, capacity - used, &written);
        if (idti_unlikely(status == IDT_ERR_BUFFER))
            idti_describe("a buffer of %zu bytes holds only %zu of the %zu IDs", capacity, i, count);
    }
    return idti_text_end(status, text, capacity, used, length);
}

int idt_sqids_decode_many(const idt_sqids *sqids, const char *text, size_t length, char separator,
                          uint64_t *numbers, size_t capacity, size_t *count) {
    IDTI_NEED(sqids);
    IDTI_NEED_ARRAY(text, length);
    IDTI_NEED_ARRAY(numbers, capacity);
    IDTI_NEED(count);
    *count = 0;
    int status = check_separator(sqids, separator);
    if (status != IDT_OK || length == 0)
        return status;
    for (size_t start = 0, stop; start <= length; start = stop + 1, ++*count) {
        for (stop = start; stop < length && text[stop] != separator;)
            stop++;
        if (*count == capacity)
            return idti_fail(IDT_ERR_BUFFER, "there are more IDs than the %zu that fit", capacity);
        if ((status = idt_sqids_decode_one(sqids, text + start, stop - start, &numbers[*count])) != IDT_OK)
            return idti_fail(status, "index %zu: %s", *count, idt_last_error());
    }
    return IDT_OK;
}
