#include "base/status.h"

static thread_local char last_error[IDTI_ERROR_SIZE];

const char *idt_version(void) {
    return IDT_VERSION;
}

const char *idt_strerror(int status) {
    static const char *const descriptions[] = {
        [-IDT_OK] = "success",
        [-IDT_ERR_ARGUMENT] = "invalid argument",
        [-IDT_ERR_PARSE] = "malformed text",
        [-IDT_ERR_BUFFER] = "buffer too short",
        [-IDT_ERR_RANGE] = "value out of range",
        [-IDT_ERR_MEMORY] = "out of memory",
        [-IDT_ERR_SYSTEM] = "system call failed",
        [-IDT_ERR_RANDOM] = "no random bytes or cipher",
        [-IDT_ERR_CLOCK] = "clock unusable",
        [-IDT_ERR_FULL] = "buffer or disk full",
        [-IDT_ERR_BUSY] = "held by another caller",
        [-IDT_ERR_TIMEOUT] = "timed out",
        [-IDT_ERR_FILE] = "file foreign, damaged or incompatible",
        [-IDT_ERR_STORE] = "store failed",
        [-IDT_ERR_NOT_FOUND] = "not found",
        [-IDT_ERR_FORKED] = "handle belongs to the parent process",
        [-IDT_ERR_UNSUPPORTED] = "not supported",
        [-IDT_ERR_LEASE] = "no worker lease",
        [-IDT_ERR_UNFLUSHED] = "counts left unflushed",
    };
    int known = (int)(sizeof descriptions / sizeof descriptions[0]);
    return status <= 0 && status > -known ? descriptions[-status] : "unknown status";
}

const char *idt_last_error(void) {
    return last_error;
}

int idt_set_error(int status, const char *message) {
    if (!message)
        message = idt_strerror(status);
    size_t length = strnlen(message, sizeof last_error - 1);
    memmove(last_error, message, length);
    last_error[length] = '\0';
    return status;
}
