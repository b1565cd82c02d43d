/* Dealing an alphabet into digits, separators and guards, and the shuffles that the salt drives. */
#include <stdlib.h>

#include "base/options.h"
#include "id/hashids.h"
#include "id/short_text.h"

enum {
    MAX_MIN_LENGTH = 65535
};

/* The length of the UTF-8 character at `text`, or 0 if it is malformed. */
static size_t read_code_point(const char *text, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text[0];
    size_t length = lead < 0x80 ? 1 : lead < 0xc0 || lead > 0xf4 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    uint32_t sum = length == 1 ? lead : lead & 0x7fu >> length;
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xc0) != 0x80)
            return 0;
        sum = sum << 6 | ((uint8_t)text[i] & 0x3f);
    }
    *code_point = sum;
    return sum < smallest[length] || sum > 0x10ffff || (sum >= 0xd800 && sum < 0xe000) ? 0 : length;
}

static void shuffle(uint8_t *symbols, size_t count, const uint32_t *key, size_t key_length) {
    uint32_t sum = 0;
    for (uint32_t i = (uint32_t)count, place = 0; key_length && i-- > 1;) {
        sum += key[place];
        uint32_t other = (key[place] + place + sum) % i;
        uint8_t moved = symbols[i];
        symbols[i] = symbols[other];
        symbols[other] = moved;
        place = place + 1 < key_length ? place + 1 : 0;
    }
}

/* Shuffles the digits with a key of `used` code points followed by the digits themselves. */
static void shuffle_digits(const idt_hashids *hashids, uint32_t *key, size_t used, uint8_t *digits) {
    size_t count = hashids->digits.count;
    for (size_t i = used; i < count; i++)
        key[i] = hashids->code_points[digits[i - used]];
    shuffle(digits, count, key, count);
}

static void derive_digits(const void *owner, size_t lottery, bool first, uint8_t *digits) {
    const idt_hashids *hashids = owner;
    if (first)
        memcpy(digits, hashids->digits.at, hashids->digits.count);
    uint32_t key[1 + IDTI_ALPHABET_MAX];
    key[0] = hashids->code_points[hashids->digits.at[lottery]];
    memcpy(key + 1, hashids->salt, hashids->salt_length * sizeof *key);
    shuffle_digits(hashids, key, 1 + hashids->salt_length, digits);
}

static void derive_padding(const void *owner, size_t lottery, bool first, uint8_t *digits) {
    if (first)
        derive_digits(owner, lottery, true, digits);
    uint32_t key[IDTI_ALPHABET_MAX];
    shuffle_digits(owner, key, 0, digits);
}

static int read_salt(idt_hashids *hashids, const char *salt) {
    for (size_t length; *salt; salt += length) {
        uint32_t code_point;
        if (!(length = read_code_point(salt, &code_point)))
            return idti_fail(IDT_ERR_ARGUMENT, "the salt is not UTF-8");
        if (hashids->salt_length < IDTI_ALPHABET_MAX)
            hashids->salt[hashids->salt_length++] = code_point;
    }
    return IDT_OK;
}

/* Every distinct character starts as a digit. */
static int read_alphabet(idt_hashids *hashids, const char *alphabet) {
    const char *end = alphabet + strlen(alphabet);
    for (size_t length; alphabet < end; alphabet += length) {
        uint32_t code_point;
        if (!(length = read_code_point(alphabet, &code_point)))
            return idti_fail(IDT_ERR_ARGUMENT, "the alphabet is not UTF-8");
        uint8_t symbol = idti_hashids_symbol(hashids, &(const char *){alphabet}, end);
        if (hashids->roles[symbol] != IDTI_HASHIDS_FOREIGN)
            continue;
        if (hashids->digits.count == IDTI_ALPHABET_MAX)
            return idti_fail(IDT_ERR_ARGUMENT, "the alphabet has more than 128 distinct characters");
        if (!symbol) {
            memcpy(hashids->spellings[hashids->wide_count], alphabet, length);
            symbol = (uint8_t)(128 + hashids->wide_count++);
        }
        hashids->width = length > hashids->width ? length : hashids->width;
        hashids->code_points[symbol] = code_point;
        hashids->roles[symbol] = IDTI_HASHIDS_DIGIT;
        hashids->digits.at[hashids->digits.count++] = symbol;
    }
    if (hashids->digits.count < 16)
        return idti_fail(IDT_ERR_ARGUMENT, "the alphabet needs at least 16 distinct characters");
    return IDT_OK;
}

static void move_symbols(idt_hashids *hashids, idti_symbols *from, size_t start, size_t count,
                         idti_symbols *to, uint8_t role) {
    for (size_t i = start; i < start + count; i++) {
        hashids->roles[from->at[i]] = role;
        to->at[to->count++] = from->at[i];
    }
    from->count -= count;
    memmove(from->at + start, from->at + start + count, from->count - start);
}

static int deal(idt_hashids *hashids, const char *wanted) {
    idti_symbols *digits = &hashids->digits, *separators = &hashids->separators;
    for (const char *end = wanted + strlen(wanted); wanted < end;) {
        uint8_t symbol = idti_hashids_symbol(hashids, &wanted, end);
        if (hashids->roles[symbol] == IDTI_HASHIDS_SEPARATOR)
            return idti_fail(IDT_ERR_ARGUMENT, "the separators repeat a character");
        const uint8_t *place = memchr(digits->at, symbol, digits->count);
        if (place)
            move_symbols(hashids, digits, (size_t)(place - digits->at), 1, separators,
                         IDTI_HASHIDS_SEPARATOR);
    }
    if (digits->count < 2)
        return idti_fail(IDT_ERR_ARGUMENT, "the separators leave fewer than 2 characters of the alphabet");
    shuffle(separators->at, separators->count, hashids->salt, hashids->salt_length);

    size_t needed = (2 * digits->count + 6) / 7; /* one for every 3.5 digits */
    if (needed > separators->count)
        move_symbols(hashids, digits, 0, needed - separators->count, separators, IDTI_HASHIDS_SEPARATOR);
    shuffle(digits->at, digits->count, hashids->salt, hashids->salt_length);
    move_symbols(hashids, digits->count < 3 ? separators : digits, 0, (digits->count + 11) / 12,
                 &hashids->guards, IDTI_HASHIDS_GUARD);
    return IDT_OK;
}

static int set_up(idt_hashids *hashids, const idt_hashids_options *chosen) {
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ1234567890";
    if (chosen->min_length > MAX_MIN_LENGTH)
        return idti_fail(IDT_ERR_ARGUMENT, "min_length is %u: the most is %d", chosen->min_length,
                         MAX_MIN_LENGTH);
    int status = read_salt(hashids, chosen->salt ? chosen->salt : "");
    if (status == IDT_OK)
        status = read_alphabet(hashids, chosen->alphabet ? chosen->alphabet : alphabet);
    if (status == IDT_OK)
        status = deal(hashids, chosen->separators ? chosen->separators : "cfhistuCFHISTU");
    if (status != IDT_OK)
        return status;

    size_t count = hashids->digits.count;
    for (size_t i = 0; i < count; i++)
        hashids->lotteries[hashids->digits.at[i]] = (uint8_t)i;
    hashids->min_length = chosen->min_length;
    idti_radix_init(&hashids->radix, count);
    hashids->shuffled = (idti_alphabets){.length = count, .derive = derive_digits, .owner = hashids};
    hashids->paddings = (idti_alphabets){.length = count, .derive = derive_padding, .owner = hashids};
    return IDT_OK;
}

int idt_hashids_open(const idt_hashids_options *options, idt_hashids **hashids) {
    IDTI_NEED(hashids);
    *hashids = NULL;
    idt_hashids_options chosen;
    int status = idti_options_read(&chosen, sizeof chosen, options);
    if (status != IDT_OK)
        return status;
    idt_hashids *made = calloc(1, sizeof *made);
    if (!made)
        return idti_fail_memory();
    if ((status = set_up(made, &chosen)) == IDT_OK)
        *hashids = made;
    else
        free(made);
    return status;
}

void idt_hashids_close(idt_hashids *hashids) {
    if (!hashids)
        return;
    idti_alphabets_free(&hashids->shuffled);
    idti_alphabets_free(&hashids->paddings);
    free(hashids);
}
