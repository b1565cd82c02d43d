/* The board fails as idtally does: a negative status, with the cause in idt_last_error(). */
#ifndef BOARD_FAIL_H
#define BOARD_FAIL_H

#include <stdarg.h>
#include <stdio.h>

#include <idtally/status.h>

[[gnu::format(printf, 1, 2)]] static inline void set_cause(const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    idt_set_error(IDT_OK, message);
}

#define fail(status, ...) (set_cause(__VA_ARGS__), (status))

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        int tried = (call);                                                                                  \
        if (tried != IDT_OK)                                                                                 \
            return tried;                                                                                    \
    } while (0)

/* For a failure that the board can carry on after. */
static inline void warn_if_failed(int status, const char *job) {
    if (status != IDT_OK)
        fprintf(stderr, "board: %s: %s\n", job, idt_last_error());
}

#endif
