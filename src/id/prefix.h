/* The prefix of every prefixed ID, by TypeID's rule: up to 63 lower-case letters and underscores, with a
 * letter first and last. An underscore joins it to the rest; the empty prefix has none. */
#ifndef IDT_ID_PREFIX_H
#define IDT_ID_PREFIX_H

#include <stddef.h>

#include <idtally/typeid.h>

#include "base/bytes.h"
#include "base/status.h"

/* Names what is wrong with a malformed prefix, and returns `status`. */
[[gnu::cold]] int idti_prefix_refuse(int status, const char *prefix, size_t length);

[[gnu::visibility("hidden")]] extern const bool idti_prefix_characters[256];

static inline bool idti_prefix_character(char character) {
    return idti_prefix_characters[(unsigned char)character];
}

static inline bool idti_prefix_ends_fit(const char *prefix, size_t length) {
    return !length || (prefix[0] != '_' && prefix[length - 1] != '_');
}

/* Copies the characters that a prefix may have and adds an underscore. False if the prefix goes on after
 * them. The first 8 bytes are written in one store, because the next ID's atomic add waits for each store. */
[[gnu::always_inline]] static inline bool idti_prefix_copy(const char *prefix, char *text, size_t *copied) {
    uint64_t word = 0;
    size_t length = 0;
#pragma GCC unroll 8
    for (uint64_t underscore = '_'; underscore; underscore <<= 8, length++) {
        if (__builtin_expect_with_probability(!idti_prefix_character(prefix[length]), true, 0.2)) {
            if (idti_unlikely(prefix[length]))
                return false;
            idti_store64(text, htole64(word | underscore));
            *copied = length;
            return true;
        }
        word |= (uint64_t)(unsigned char)prefix[length] << 8 * length;
    }
    idti_store64(text, htole64(word));
#pragma GCC unroll 5
    for (; length < IDT_PREFIX_MAX && idti_prefix_character(prefix[length]); length++)
        text[length] = prefix[length];
    if (idti_unlikely(prefix[length]))
        return false;
    text[length] = '_';
    *copied = length;
    return true;
}

/* Checks a caller's prefix and writes it with its underscore: `*written` bytes, at most 64, and no NUL.
 * `text` holds at least 8. IDT_ERR_ARGUMENT if the prefix is NULL or malformed, and then `text` is "". */
[[gnu::always_inline]] static inline int idti_prefix_write(const char *prefix, char *text, size_t *written) {
    size_t length;
    if (idti_unlikely(!prefix || !idti_prefix_copy(prefix, text, &length) ||
                      !idti_prefix_ends_fit(prefix, length))) {
        text[0] = '\0';
        idti_prefix_refuse(IDT_ERR_ARGUMENT, prefix, prefix ? strnlen(prefix, IDT_PREFIX_MAX + 1) : 0);
        return IDT_ERR_ARGUMENT;
    }
    *written = length + (length != 0);
    return IDT_OK;
}

/* The first `length` bytes of an ID must be the `expected` prefix with its underscore, or any well-formed one
 * if that is NULL. IDT_ERR_PARSE if they are not, IDT_ERR_ARGUMENT if `expected` is malformed. */
int idti_prefix_match(const char *expected, const char *text, size_t length);

#endif
