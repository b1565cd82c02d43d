/* Keys of any kind, as callers pass them. */
#ifndef IDT_COUNT_KEYS_H
#define IDT_COUNT_KEYS_H

#include <idtally/batch.h>

#include "base/status.h"

/* The arguments of a call on many keys: `numbers`, or for its _keys twin `bytes` and `lengths`. */
typedef struct idti_keys {
    size_t count;
    bool are_bytes;
    const uint64_t *numbers;
    const void *const *bytes;
    const size_t *lengths;
} idti_keys;

const char *idti_key_kind_name(uint32_t kind);
int idti_key_kind_check(uint32_t kind);

/* These fail with the cause when a handle of `kind` cannot take the key or keys. */
int idti_number_key_check(uint32_t kind);
int idti_byte_key_check(uint32_t kind, const void *key, size_t length);
int idti_keys_check(uint32_t kind, const idti_keys *keys);

/* The same test for hot paths, without the cause. */
static inline bool idti_byte_key_fits(uint32_t kind, const void *key, size_t length) {
    return key && (kind == IDT_KEY_TEXT ? length <= IDT_KEY_MAX : kind == IDT_KEY_UUID && length == 16);
}

static inline int idti_key_compare(const void *a, size_t a_length, const void *b, size_t b_length) {
    int order = memcmp(a, b, a_length < b_length ? a_length : b_length);
    return order ? order : (a_length > b_length) - (a_length < b_length);
}

#endif
