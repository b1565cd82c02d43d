/* What flush and relay share: naming a store, and running until told to stop. */
#ifndef IDT_CLI_STORES_H
#define IDT_CLI_STORES_H

#include "../cli.h"

#define URL_HELP                                                                                             \
    "A store is a SQLite file, or a URL that starts postgresql://, mysql://,\n"                              \
    "redis:// or amqp://. To keep a password off the command line, write env:NAME\n"                         \
    "for the URL in that variable, or @FILE for the one in that file."

extern const cli_option store_options[];

/* What those options say. `name` counts unless --name is given; "" is the library's default. */
idt_store_options chosen_store_options(const char *name, uint32_t key_kind);

/* Looks up env:NAME and @FILE. The caller frees the result. */
char *resolve_url(const char *operand);

idt_store *open_store(const char *url, const idt_store_options *options);

/* From now on SIGTERM, SIGINT and SIGHUP wait for stop_requested, and a closed log ends nothing. */
void defer_stop_signals(void);

/* Waits that long for one of them. */
bool stop_requested(uint32_t wait_ms);

void warn_of_rejects(uint64_t count);

#endif
