/* Opening the counter file that a command was given. */
#ifndef IDT_CLI_COUNTER_FILE_H
#define IDT_CLI_COUNTER_FILE_H

#include "cli.h"

/* By IDT_KEY_* value. */
static const char *const key_kind_names[] = {"number", "uuid", "text"};

/* Never creates it: a misspelt name must not look like a counter with nothing to flush. */
static inline idt_counter *open_counter_file(const char *path) {
    idt_counter_options options = {.size = sizeof options, .path = path, .flags = IDT_COUNTER_EXISTING};
    idt_counter *counter;
    cli_check(idt_counter_open(&options, &counter));
    return counter;
}

static inline idt_counter_stats stats_of(idt_counter *counter) {
    idt_counter_stats stats = {.size = sizeof stats};
    cli_check(idt_counter_get_stats(counter, &stats));
    return stats;
}

#endif
