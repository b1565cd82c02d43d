/* Running the built command from tests, through the shell, in a scratch folder. */
#ifndef IDT_TEST_COMMAND_H
#define IDT_TEST_COMMAND_H

#include <idtally/counter.h>

#include "support/test.h"

/* A cmocka set-up: makes a new, empty folder the current one. */
int command_folder(void **state);

/* Starts a script in which `idtally` is the command and `become ARGUMENTS` execs it. Its standard output goes
 * to the file `<name>.out` and its standard error to `<name>.err`. */
pid_t command_start(const char *name, const char *script);

/* Runs a script to its end. The status and all of the output must match; `errors` must occur in standard
 * error, which has to be empty for "". A NULL `output` is not compared. */
#define assert_runs(script, status, output, errors)                                                          \
    command_expect((script), (status), (output), (errors), __FILE__, __LINE__)
#define assert_prints(script, output) assert_runs((script), 0, (output), "")
void command_expect(const char *script, int status, const char *output, const char *errors, const char *file,
                    int line);

/* What a file holds; "" if there is none. Valid until the next call. */
const char *command_file(const char *path);

/* Waits for a condition, a minute at most. */
#define assert_eventually(condition)                                                                         \
    for (int tries = 0; !(condition); test_sleep_us(5000))                                                   \
    assert_true(++tries < 12000)

/* Adds to one number key of a counter file, which is created if need be. */
void command_add_views(const char *path, uint64_t key, int64_t delta);

#endif
