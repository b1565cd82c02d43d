/* The hash of a key and a viewer. It is part of the file's format. */
#ifndef IDT_COUNT_DEDUPE_HASH_H
#define IDT_COUNT_DEDUPE_HASH_H

#include "base/bytes.h"
#include "base/hash.h"
#include "base/status.h"
#include "count/dedupe.h"

/* Every word passes through two whole multiplications, and both factors of the second are masked. With less,
 * some secrets leave consecutive numbers in clumps. */
static inline uint64_t idti_dedupe_mix(const idt_dedupe *filter, uint64_t key, uint64_t head,
                                       idti_product masks) {
    idti_product start = idti_multiply(head ^ filter->label.secrets[1], key ^ filter->label.secrets[0]);
    return idti_fold(start.low ^ masks.high, start.high ^ masks.low);
}

/* For a viewer of 8 bytes, or the hash of a long one. The checksum of the secrets serves as a fourth. */
static inline uint64_t idti_dedupe_hash_word(const idt_dedupe *filter, uint64_t key, uint64_t viewer) {
    return idti_dedupe_mix(filter, key, viewer,
                           (idti_product){filter->label.secrets[2], filter->label.checksum});
}

/* `head` and `tail` stand for a viewer of another `length`, up to 16. */
static inline uint64_t idti_dedupe_hash(const idt_dedupe *filter, uint64_t key, uint64_t head, uint64_t tail,
                                        size_t length) {
    return idti_dedupe_mix(filter, key, head,
                           idti_multiply(tail ^ filter->label.secrets[2], 0x9e3779b97f4a7c15 + 2 * length));
}

/* False unless the viewer has 8 to 16 bytes, which most have. */
static inline bool idti_dedupe_hash_usual(const idt_dedupe *filter, uint64_t key, const uint8_t *viewer,
                                          size_t length, uint64_t *hash) {
    if (idti_likely(length == 8))
        *hash = idti_dedupe_hash_word(filter, key, idti_load64(viewer));
    else if (idti_likely(length - 9 < 8))
        *hash = idti_dedupe_hash(filter, key, idti_load64(viewer), idti_load64(viewer + length - 8), length);
    else
        return false;
    return true;
}

#endif
