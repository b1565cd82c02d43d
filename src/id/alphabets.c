#include "id/alphabets.h"

#include <stdlib.h>

static void derive(const idti_alphabets *alphabets, size_t row, const idti_alphabet *previous,
                   idti_alphabet *next) {
    if (previous)
        memmove(next->characters, previous->characters, sizeof next->characters);
    alphabets->derive(alphabets->owner, row, !previous, next->characters);

    size_t length = alphabets->length, first = alphabets->first_digit;
    memset(next->values, IDTI_NOT_IN_ALPHABET, sizeof next->values);
    for (size_t i = 0; i < length; i++)
        next->values[next->characters[i]] = (uint8_t)(i < first ? i + length - first : i - first);
}

static idti_alphabet *make_level(idti_alphabets *alphabets, size_t depth) {
    const idti_alphabet *above = depth ? atomic_load(&alphabets->levels[depth - 1]) : NULL;
    if (depth && !above)
        return NULL;
    idti_alphabet *level = aligned_alloc(alignof(idti_alphabet), alphabets->length * sizeof *level);
    if (!level)
        return NULL;
    for (size_t row = 0; row < alphabets->length; row++)
        derive(alphabets, row, above ? &above[row] : NULL, &level[row]);

    /* Pairs with the load in idti_alphabets_get. */
    idti_alphabet *earlier = NULL;
    if (atomic_compare_exchange_strong(&alphabets->levels[depth], &earlier, level))
        return level;
    free(level);
    return earlier;
}

const idti_alphabet *idti_alphabets_make(const idti_alphabets *alphabets, size_t row, size_t depth,
                                         const idti_alphabet *previous, idti_alphabet *scratch) {
    /* The levels are a cache, which a const handle may fill. */
    idti_alphabet *level =
        depth < IDTI_ALPHABET_LEVELS ? make_level((idti_alphabets *)alphabets, depth) : NULL;
    if (level)
        return &level[row];
    derive(alphabets, row, previous, scratch);
    return scratch;
}

void idti_alphabets_free(idti_alphabets *alphabets) {
    for (size_t depth = 0; depth < IDTI_ALPHABET_LEVELS; depth++)
        free(atomic_load(&alphabets->levels[depth]));
}
