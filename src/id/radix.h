/* Numbers in any base from 2 to 128, for Sqids and Hashids. */
#ifndef IDT_ID_RADIX_H
#define IDT_ID_RADIX_H

#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

typedef struct idti_divisor {
    uint64_t value;
    uint64_t reciprocal; /* 2^64 / value, rounded up */
} idti_divisor;

static inline idti_divisor idti_divisor_of(size_t value) {
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): opening refuses alphabets that small */
    return (idti_divisor){value, UINT64_MAX / value + 1};
}

/* The reciprocal is too large by less than 1, which cannot show while number * divisor < 2^64. */
static inline uint64_t idti_divide_small(uint64_t number, idti_divisor divisor) {
    return (uint64_t)((__uint128_t)number * divisor.reciprocal >> 64);
}

static inline uint64_t idti_divide(uint64_t number, idti_divisor divisor) {
    return idti_unlikely(number >> 57) ? number / divisor.value : idti_divide_small(number, divisor);
}

static inline size_t idti_remainder(uint64_t number, idti_divisor divisor) {
    return number - idti_divide(number, divisor) * divisor.value;
}

/* Numbers with the same highest bit differ by at most one digit. */
typedef struct idti_radix {
    idti_divisor base;
    uint8_t fewest_digits[64]; /* by highest bit */
    uint64_t largest[64];      /* with that many digits */
} idti_radix;

static inline void idti_radix_init(idti_radix *radix, size_t base) {
    radix->base = idti_divisor_of(base);
    __uint128_t power = base;
    uint8_t digits = 1;
    for (unsigned bit = 0; bit < 64; bit++) {
        if (power <= UINT64_C(1) << bit)
            power *= base, digits++;
        radix->fewest_digits[bit] = digits;
        radix->largest[bit] = power > UINT64_MAX ? UINT64_MAX : (uint64_t)power - 1;
    }
}

static inline size_t idti_radix_digits(const idti_radix *radix, uint64_t number) {
    unsigned bit = 63 ^ (unsigned)__builtin_clzll(number | 1);
    return (size_t)radix->fewest_digits[bit] + (number > radix->largest[bit]);
}

/* The characters that `count` numbers take, with one more before each. */
static inline size_t idti_radix_span(const idti_radix *radix, const uint64_t *numbers, size_t count) {
    size_t span = count;
    for (size_t i = 0; i < count; i++)
        span += idti_radix_digits(radix, numbers[i]);
    return span;
}

/* The most that they can take, or `min_length`, at `width` bytes a character and with a NUL. */
static inline size_t idti_radix_capacity(const idti_radix *radix, size_t count, size_t min_length,
                                         size_t width) {
    __uint128_t span = (__uint128_t)count * (idti_radix_digits(radix, UINT64_MAX) + 1);
    __uint128_t bytes = (span > min_length ? span : min_length) * width + 1;
    return bytes > SIZE_MAX ? SIZE_MAX : (size_t)bytes;
}

/* Returns the end of what it wrote. */
static inline uint8_t *idti_radix_write(const idti_radix *radix, uint64_t number, const uint8_t *digits,
                                        uint8_t *text) {
    idti_divisor base = radix->base;
    uint8_t *end = text + idti_radix_digits(radix, number), *at = end - 1;
    for (; idti_unlikely(number >> 57); number /= base.value)
        *at-- = digits[number % base.value];
    for (; at > text; at--) {
        uint64_t rest = idti_divide_small(number, base);
        *at = digits[number - rest * base.value];
        number = rest;
    }
    *text = digits[number];
    return end;
}

/* Reads up to the first character whose value is no digit, and returns its place; NULL beyond 64 bits. */
static inline const uint8_t *idti_radix_read(const idti_radix *radix, const uint8_t values[256],
                                             const uint8_t *text, const uint8_t *end, uint64_t *number) {
    uint64_t base = radix->base.value, sum = 0;
    for (; text < end && values[*text] < base; text++)
        if (idti_unlikely(ckd_mul(&sum, sum, base) || ckd_add(&sum, sum, (uint64_t)values[*text])))
            return NULL;
    *number = sum;
    return text;
}

#endif
