/* Apart from counters.h, so that the counter's own tests link without SQLite. */
#ifndef IDT_TEST_COUNTER_SQLITE_H
#define IDT_TEST_COUNTER_SQLITE_H

#include <idtally/sqlite.h>

#include "support/counters.h"

static inline idt_store *counter_sqlite(const char *path, uint32_t key_kind) {
    idt_store_options options = {.size = sizeof options, .key_kind = key_kind, .timeout_ms = 60000};
    idt_store *store;
    require(idt_sqlite_open(path, &options, &store) == IDT_OK);
    return store;
}

#endif
