/* A plain client beside the adaptor, to look at a throw-away Redis and to change it. */
#ifndef IDT_TEST_REDIS_ADMIN_H
#define IDT_TEST_REDIS_ADMIN_H

#include <idtally/redis.h>

#include "support/servers.h"
#include "support/store_contract.h"

/* Is once in each command that applies a piece of a batch. */
#define TEST_REDIS_APPLY_MARKER "local batch_id"

/* Runs a command in hiredis's format on that server. Gives the reply as text, the elements of an array
 * parted by spaces and nil as "nil", valid until the next call. */
const char *test_redis(const char *server, const char *format, ...);

/* The URL of the server with `rest` appended, valid until the next call. Skips the test without it. */
const char *test_redis_url(const char *server, const char *rest);

/* Opens it so, as store_subject_open does. */
idt_store *test_redis_open(const char *server, const char *rest, idt_store_options options);

#endif
