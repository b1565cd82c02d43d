/* Failing with a cause. Adaptors use this header too, so it rests on public calls alone. */
#ifndef IDT_BASE_STATUS_H
#define IDT_BASE_STATUS_H

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <idtally/status.h>

enum {
    IDTI_ERROR_SIZE = 512
};

#define idti_likely(condition) __builtin_expect(!!(condition), 1)
#define idti_unlikely(condition) __builtin_expect(!!(condition), 0)

[[gnu::cold, gnu::format(printf, 1, 2)]] static inline void idti_describe(const char *format, ...) {
    char message[IDTI_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    idt_set_error(IDT_OK, message);
}

/* Macros, so that compilers and analysers see which status comes back. idt_last_error() may be an argument.
 */
#define idti_fail(status, ...) (idti_describe(__VA_ARGS__), (status))
#define idti_fail_null(name) (idt_set_error(IDT_OK, name " is NULL"), IDT_ERR_ARGUMENT)
#define idti_fail_memory() (idt_set_error(IDT_OK, "out of memory"), IDT_ERR_MEMORY)

/* "cannot <action> <object>: <errno's text>" */
static inline int idti_fail_errno(const char *action, const char *object) {
    int cause = errno;
    idti_describe("cannot %s %s: %s", action, object, strerror(cause));
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return IDT_ERR_FULL;
    return cause == ENOMEM ? IDT_ERR_MEMORY : IDT_ERR_SYSTEM;
}

#endif
