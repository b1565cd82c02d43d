/* The shuffled alphabets of Sqids and Hashids, computed once.
 *
 * In both, the alphabet of a number depends only on the ID's first character (the row) and on how many
 * shuffles went before (the depth). A level holds all rows of one depth. It is made when first needed,
 * published with one CAS and never changed, so readers take no lock and a fork at any time is safe. Past the
 * last level, or without memory, an alphabet is computed on the spot.
 */
#ifndef IDT_ID_ALPHABETS_H
#define IDT_ID_ALPHABETS_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

enum {
    IDTI_ALPHABET_MAX = 128,
    IDTI_ALPHABET_LEVELS = 64,
    IDTI_NOT_IN_ALPHABET = 0xff
};

typedef struct idti_alphabet {
    alignas(64) uint8_t characters[IDTI_ALPHABET_MAX];
    uint8_t values[256]; /* of each character as a digit; the one before the first digit has the last value */
} idti_alphabet;

typedef struct idti_alphabets {
    size_t length;      /* of an alphabet, and the number of rows */
    size_t first_digit; /* the place of the character whose value is 0 */
    /* Shuffles `characters` into those of the next depth. At depth 0, `first` is set and it fills them. */
    void (*derive)(const void *owner, size_t row, bool first, uint8_t *characters);
    const void *owner;
    _Atomic(idti_alphabet *) levels[IDTI_ALPHABET_LEVELS];
} idti_alphabets;

const idti_alphabet *idti_alphabets_make(const idti_alphabets *alphabets, size_t row, size_t depth,
                                         const idti_alphabet *previous, idti_alphabet *scratch);

/* `previous` is the row's alphabet at the depth before, which may be `scratch`; NULL at depth 0. */
static inline const idti_alphabet *idti_alphabets_get(const idti_alphabets *alphabets, size_t row,
                                                      size_t depth, const idti_alphabet *previous,
                                                      idti_alphabet *scratch) {
    if (idti_likely(depth < IDTI_ALPHABET_LEVELS)) {
        /* Pairs with the CAS in make_level. */
        const idti_alphabet *level = atomic_load_explicit(&alphabets->levels[depth], memory_order_acquire);
        if (idti_likely(level))
            return &level[row];
    }
    return idti_alphabets_make(alphabets, row, depth, previous, scratch);
}

void idti_alphabets_free(idti_alphabets *alphabets);

#endif
