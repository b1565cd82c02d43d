/* Handing text of varying length, and the failures that go with it, to the callers of Sqids and its kin. */
#ifndef IDT_ID_SHORT_TEXT_H
#define IDT_ID_SHORT_TEXT_H

#include <stddef.h>

#include "base/status.h"

/* Returns from the caller if the argument is NULL. */
#define IDTI_NEED(argument)                                                                                  \
    do {                                                                                                     \
        if (idti_unlikely(!(argument)))                                                                      \
            return idti_fail_null(#argument);                                                                \
    } while (0)

/* The same for an array, which may be NULL when it is empty. */
#define IDTI_NEED_ARRAY(argument, count)                                                                     \
    do {                                                                                                     \
        if (idti_unlikely(!(argument)) && (count))                                                           \
            return idti_fail_null(#argument);                                                                \
    } while (0)

static inline int idti_fail_capacity(size_t length, size_t capacity) {
    idti_describe("the text needs %zu bytes with its NUL, and the buffer has %zu", length + 1, capacity);
    return IDT_ERR_BUFFER;
}

static inline int idti_fail_numbers(size_t capacity) {
    idti_describe("the ID holds more numbers than the %zu that there is room for", capacity);
    return IDT_ERR_BUFFER;
}

/* For text from outside, which is refused often: it costs no formatting. */
static inline int idti_refuse(int status, const char *cause) {
    idt_set_error(status, cause);
    return status;
}

#define idti_fail_overflow() idti_refuse(IDT_ERR_RANGE, "the ID holds a number of more than 64 bits")

/* Ends the `written` bytes of text. After a failure the text is empty. */
static inline int idti_text_end(int status, char *text, size_t capacity, size_t written, size_t *length) {
    if (idti_unlikely(status != IDT_OK))
        written = 0;
    if (idti_likely(capacity))
        text[written] = '\0';
    if (length)
        *length = written;
    return status;
}

#endif
