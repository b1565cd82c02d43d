/* Statuses, errors and the version.
 *
 * Rules that hold for the whole library:
 * - A call that can fail returns IDT_OK or a negative IDT_ERR_*, and leaves its handle usable.
 * - An options struct starts with `size`, which you set to its sizeof. A NULL pointer or a zero field means
 *   the default. Everything passed in is copied.
 * - Text comes in as pointer and length, and goes out NUL-terminated into your buffer. An output `length`
 *   may be NULL.
 * - A 128-bit ID is 16 big-endian bytes: it is a uuid_t, and memcmp orders it.
 * - A handle may be used from many threads at once, except that closing it must come last. Closing NULL
 *   does nothing.
 * - There is no init call. The library prints nothing, never aborts, installs no signal handler and starts
 *   no thread unless asked. No call is safe in a signal handler.
 */
#ifndef IDTALLY_STATUS_H
#define IDTALLY_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

#define IDT_VERSION "0.1.0"

enum {
    IDT_OK = 0,
    IDT_ERR_ARGUMENT = -1,     /* NULL, an unknown option, a key of the wrong kind */
    IDT_ERR_PARSE = -2,        /* malformed text or message */
    IDT_ERR_BUFFER = -3,       /* your buffer is too short */
    IDT_ERR_RANGE = -4,        /* a number or time does not fit */
    IDT_ERR_MEMORY = -5,       /* out of memory */
    IDT_ERR_SYSTEM = -6,       /* a system call failed */
    IDT_ERR_RANDOM = -7,       /* OpenSSL gave no random bytes or no cipher */
    IDT_ERR_CLOCK = -8,        /* the clock is stuck or out of range, so an ID could repeat */
    IDT_ERR_FULL = -9,         /* max_bytes is reached or the disk is full */
    IDT_ERR_BUSY = -10,        /* another thread or process holds what the call needs; try again */
    IDT_ERR_TIMEOUT = -11,     /* a deadline passed */
    IDT_ERR_FILE = -12,        /* a file is foreign, damaged, too new or made with other options */
    IDT_ERR_STORE = -13,       /* the database or broker failed or refused */
    IDT_ERR_NOT_FOUND = -14,   /* no such key */
    IDT_ERR_FORKED = -15,      /* the handle belongs to the parent process */
    IDT_ERR_UNSUPPORTED = -16, /* this store or build cannot do that */
    IDT_ERR_LEASE = -17,       /* no worker lease is held */
    IDT_ERR_UNFLUSHED = -18    /* a counter in memory was closed with counts in it */
};

/* The version of the library that is loaded, in the form of IDT_VERSION. */
const char *idt_version(void);

/* A fixed description of a status. Never NULL. */
const char *idt_strerror(int status);

/* This thread's last failure, with its cause; "" before the first. A call that succeeds need not clear it.
 * The text is valid until this thread's next call into the library. */
const char *idt_last_error(void);

/* Makes `message` this thread's last failure and returns `status`. Custom stores report through it. */
int idt_set_error(int status, const char *message);

#ifdef __cplusplus
}
#endif
#endif
