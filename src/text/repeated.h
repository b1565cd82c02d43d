/* Constants that fill a 32-byte vector. They are defined in a file of their own because GCC, if it sees
 * their values, builds each anew from a general register in every call, which adds a sixth to a decoder's
 * work. */
#ifndef IDT_TEXT_REPEATED_H
#define IDT_TEXT_REPEATED_H

#include <immintrin.h>

typedef struct idti_repeated_constants {
    __m256i x01, x20, x30, x57, x60, x70; /* named for the byte that they repeat */
    __m256i nibble_weights, second_digit_mask, digit_weights, pair_weights;
} idti_repeated_constants;

[[gnu::visibility("hidden")]] extern const idti_repeated_constants idti_repeated;

#endif
