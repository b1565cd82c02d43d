/* A Hashids handle, shared by its set-up and its calls.
 *
 * The algorithm works on symbols of one byte: an ASCII character is itself, and the others of an alphabet
 * are numbered from 128. Only IDs of such a wide alphabet need translating from and to UTF-8.
 */
#ifndef IDT_ID_HASHIDS_H
#define IDT_ID_HASHIDS_H

#include <idtally/hashids.h>

#include "id/alphabets.h"
#include "id/radix.h"

enum {
    IDTI_HASHIDS_FOREIGN,
    IDTI_HASHIDS_DIGIT,
    IDTI_HASHIDS_SEPARATOR,
    IDTI_HASHIDS_GUARD
};

typedef struct idti_symbols {
    size_t count;
    uint8_t at[IDTI_ALPHABET_MAX];
} idti_symbols;

/* A row of `shuffled` and `paddings` is the place in `digits` of an ID's first character, its lottery. */
struct idt_hashids {
    size_t min_length;
    size_t wide_count; /* symbols from 128 */
    size_t width;      /* the most bytes of a character */
    idti_symbols digits, separators, guards;
    uint8_t roles[256];
    uint8_t lotteries[256]; /* the place of each symbol in `digits` */
    uint32_t code_points[256];
    char spellings[128][5]; /* of the wide symbols */
    size_t salt_length;
    uint32_t salt[IDTI_ALPHABET_MAX]; /* no shuffle reads more of it */
    idti_radix radix;
    idti_alphabets shuffled;
    idti_alphabets paddings; /* of one number's ID */
};

/* The symbol of the character at `*text`, which it steps over. 0 if the alphabet has no such symbol. */
static inline uint8_t idti_hashids_symbol(const idt_hashids *hashids, const char **text, const char *end) {
    const char *start = (*text)++;
    if ((uint8_t)start[0] < 128)
        return (uint8_t)start[0];
    for (size_t i = 0; i < hashids->wide_count; i++) {
        size_t length = strlen(hashids->spellings[i]);
        if (length <= (size_t)(end - start) && memcmp(start, hashids->spellings[i], length) == 0) {
            *text = start + length;
            return (uint8_t)(128 + i);
        }
    }
    return 0;
}

#endif
