/* Reading the options and filling the results of callers built against older or newer headers. */
#ifndef IDT_BASE_OPTIONS_H
#define IDT_BASE_OPTIONS_H

#include "base/status.h"

/* The size that leads a caller's struct, or 0 with the error set if no sizeof gives that. */
static inline size_t idti_struct_size(const void *given) {
    size_t size = *(const size_t *)given;
    if (size && size % sizeof size == 0 && size <= 4096)
        return size;
    idti_describe("the struct's size is %zu: set it to its sizeof", size);
    return 0;
}

static inline bool idti_all_zero(const void *bytes, size_t length) {
    static const unsigned char zeros[4096];
    return memcmp(bytes, zeros, length) == 0;
}

/* Copies `given`, which may be NULL or all zero, into `options`. Fields that the caller lacks become zero;
 * fields that we lack must be zero.
 *
 * When a released struct grows, the new field must not lie in the old tail padding, which callers need not
 * clear, and the all-zero test must stay within the old size. */
static inline int idti_options_read(void *options, size_t size, const void *given) {
    memset(options, 0, size);
    if (!given || (*(const size_t *)given == 0 && idti_all_zero(given, size)))
        return IDT_OK;
    size_t given_size = idti_struct_size(given);
    if (!given_size)
        return IDT_ERR_ARGUMENT;
    if (given_size > size && !idti_all_zero((const char *)given + size, given_size - size))
        return idti_fail(IDT_ERR_ARGUMENT, "unknown option: idtally %s reads %zu bytes of options, not %zu",
                         IDT_VERSION, size, given_size);
    memcpy(options, given, given_size < size ? given_size : size);
    return IDT_OK;
}

/* Copies `result` into the caller's struct, whose first field is its size and stays as it is. */
static inline int idti_result_write(void *given, const void *result, size_t size) {
    size_t given_size = idti_struct_size(given);
    if (!given_size)
        return IDT_ERR_ARGUMENT;
    memset(given, 0, given_size);
    memcpy(given, result, given_size < size ? given_size : size);
    *(size_t *)given = given_size;
    return IDT_OK;
}

#endif
