/* What every test program includes: cmocka, and the helpers that all areas use. */
#ifndef IDT_TEST_H
#define IDT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <cmocka.h>

#include <idtally/status.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define assert_ok(call) test_expect((call), IDT_OK, "", #call, __FILE__, __LINE__)
/* The call returns `status`, and idt_last_error() holds `cause`. */
#define assert_fails(call, status, cause) test_expect((call), (status), (cause), #call, __FILE__, __LINE__)
void test_expect(int got, int wanted, const char *cause, const char *call, const char *file, int line);

/* For threads and forked children, where cmocka's long jump must not be taken. */
#define require(condition) ((condition) ? (void)0 : test_abort(#condition, __FILE__, __LINE__))
[[noreturn]] void test_abort(const char *condition, const char *file, int line);

/* `full` under `make soak`, otherwise `quick`. */
uint64_t test_scale(uint64_t quick, uint64_t full);

/* The seed of property tests: IDT_TEST_SEED, or a fixed one. */
uint64_t test_seed(void);
uint64_t test_random(uint64_t *state);

/* A new path ending in `name`, in a folder that is removed at exit. Valid until then. */
const char *test_path(const char *name);

/* fork() for tests: the child dies with its parent and on a crash, and must end with _exit(). */
pid_t test_fork(void);
/* The child's exit status, or 128 plus the signal that ended it. */
int test_wait(pid_t child);

/* Runs body(context, index) on `count` threads that start together, and joins them. */
void test_threads(size_t count, void (*body)(void *context, size_t index), void *context);

void test_sleep_us(uint64_t microseconds);

#endif
