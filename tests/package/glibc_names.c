/* The names that Debian's builds of our dependencies expect of glibc and musl lacks. Only `make test-musl`
 * uses them, and only for those dependencies: our own code is compiled against musl's headers. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *__memcpy_chk(void *to, const void *from, size_t length) {
    return memcpy(to, from, length);
}

void *__memset_chk(void *to, int byte, size_t length) {
    return memset(to, byte, length);
}

char *__strcat_chk(char *to, const char *from) {
    memcpy(to + strlen(to), from, strlen(from) + 1);
    return to;
}

long __fdelt_chk(long descriptor) {
    return descriptor / (long)(8 * sizeof(long));
}

void __longjmp_chk(jmp_buf place, int value) {
    longjmp(place, value);
}

int __vfprintf_chk(FILE *file, int flag, const char *format, va_list arguments) {
    (void)flag;
    return vfprintf(file, format, arguments);
}

int __vsnprintf_chk(char *text, size_t capacity, int flag, size_t size, const char *format,
                    va_list arguments) {
    (void)flag, (void)size;
    return vsnprintf(text, capacity, format, arguments);
}

#define FORWARD(last, call)                                                                                  \
    va_list arguments;                                                                                       \
    va_start(arguments, last);                                                                               \
    int result = call;                                                                                       \
    va_end(arguments);                                                                                       \
    return result

int __fprintf_chk(FILE *file, int flag, const char *format, ...) {
    FORWARD(format, __vfprintf_chk(file, flag, format, arguments));
}

int __printf_chk(int flag, const char *format, ...) {
    FORWARD(format, __vfprintf_chk(stdout, flag, format, arguments));
}

int __syslog_chk(int priority, int flag, const char *format, ...) {
    (void)priority;
    FORWARD(format, __vfprintf_chk(stderr, flag, format, arguments));
}

int __snprintf_chk(char *text, size_t capacity, int flag, size_t size, const char *format, ...) {
    FORWARD(format, __vsnprintf_chk(text, capacity, flag, size, format, arguments));
}

#undef fcntl64
int fcntl64(int fd, int cmd, ...) {
    FORWARD(cmd, fcntl(fd, cmd, va_arg(arguments, void *)));
}

/* OpenSSL's asynchronous jobs, which nothing here starts. */
int getcontext(void) {
    errno = ENOSYS;
    return -1;
}
[[gnu::alias("getcontext")]] int setcontext(void);
[[gnu::alias("getcontext")]] int makecontext(void);
