/* Four processes, each with a counter of its own, that add 1 to each of the number keys 1 to CROWD_KEYS and
 * flush, over and over, whatever happens to the store meanwhile. */
#ifndef IDT_TEST_CROWD_H
#define IDT_TEST_CROWD_H

#include "support/store_contract.h"

enum {
    CROWD_KEYS = 300
};

typedef struct test_crowd test_crowd;

/* `options` has a name. */
test_crowd *test_crowd_start(const store_subject *subject, idt_store_options options);

/* Each returns once every process has had another flush succeed, or fail. */
void test_crowd_await_success(test_crowd *crowd);
void test_crowd_await_failure(test_crowd *crowd);

/* Ends the processes after a last flush that succeeds, and returns what each key's total must be. */
int64_t test_crowd_finish(test_crowd *crowd);

#endif
