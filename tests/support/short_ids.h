/* Random cases for the tests of Sqids, Hashids and the IDs built on them. */
#ifndef IDT_TEST_SHORT_IDS_H
#define IDT_TEST_SHORT_IDS_H

#include "support/test.h"

/* Of any width, and often next to a power of `base`, where the number of digits changes. */
static inline uint64_t random_number(uint64_t *seed, uint64_t base) {
    uint64_t choice = test_random(seed), power = 1;
    if (choice % 4)
        return test_random(seed) >> (choice >> 8) % 64;
    for (uint64_t i = (choice >> 8) % 66; i && power <= UINT64_MAX / base; i--)
        power *= base;
    return power + (choice >> 16) % 4 - 2;
}

/* `size` distinct ASCII characters. */
static inline void random_alphabet(uint64_t *seed, size_t size, char alphabet[128]) {
    for (size_t i = 0; i < 127; i++) {
        size_t other = test_random(seed) % (i + 1);
        alphabet[i] = (char)(other < i ? alphabet[other] : 0);
        alphabet[other] = (char)(i + 1);
    }
    alphabet[size] = '\0';
}

#endif
