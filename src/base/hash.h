/* Seeded hashing of keys, for tables. */
#ifndef IDT_BASE_HASH_H
#define IDT_BASE_HASH_H

#include <stdint.h>

#ifndef __clang_analyzer__ /* it would spend its time, and find its faults, inside xxHash */
#define XXH_INLINE_ALL
#endif
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

typedef struct idti_product {
    uint64_t low, high;
} idti_product;

static inline idti_product idti_multiply(uint64_t a, uint64_t b) {
#if defined(__x86_64__) && !defined(__clang__)
    /* GCC copies a 128-bit product into two more registers. */
    idti_product product;
#ifdef __BMI2__
    __asm__("mulx %3, %0, %1" : "=r"(product.low), "=r"(product.high) : "d"(a), "rm"(b));
#else
    __asm__("mulq %3" : "=a"(product.low), "=d"(product.high) : "%0"(a), "rm"(b) : "cc");
#endif
    return product;
#else
    __uint128_t product = (__uint128_t)a * b;
    return (idti_product){(uint64_t)product, (uint64_t)(product >> 64)};
#endif
}

static inline uint64_t idti_fold(uint64_t a, uint64_t b) {
    idti_product product = idti_multiply(a, b);
    return product.low ^ product.high;
}

/* Index with the top bits. Two rounds: after one, sequential and strided keys still fall into runs. */
static inline uint64_t idti_hash_number(uint64_t key, uint64_t seed) {
    return idti_fold(key ^ seed, 0xd6e8feb86659fd93) * 0x9e3779b97f4a7c15;
}

static inline uint64_t idti_hash_bytes(const void *key, size_t length, uint64_t seed) {
    return XXH3_64bits_withSeed(key, length, seed);
}

/* XXH3's secret with a seed worked in. For 17 to 128 bytes it gives that seed's hash in fewer steps. */
typedef struct idti_hash_secret {
    uint8_t bytes[XXH3_SECRET_DEFAULT_SIZE];
} idti_hash_secret;

static inline void idti_hash_secret_of(uint64_t seed, idti_hash_secret *secret) {
    XXH3_generateSecret_fromSeed(secret->bytes, seed);
}

static inline uint64_t idti_hash_middling(const void *key, size_t length, const idti_hash_secret *secret) {
    return XXH3_64bits_withSecret(key, length, secret->bytes, sizeof secret->bytes);
}

#endif
