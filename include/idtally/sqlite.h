/* The SQLite store. Link with -lidtally-sqlite. */
#ifndef IDTALLY_SQLITE_H
#define IDTALLY_SQLITE_H

#include <idtally/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The file is opened when the store is first used. A new one is created in WAL mode; an existing one keeps
 * its journal mode. ":memory:" gives a database that ends with the store.
 *
 * SQLite connections must not be open across fork, so fork waits for the transactions of these stores and
 * closes their connections, which the parent then opens again. */
int idt_sqlite_open(const char *path, const idt_store_options *options, idt_store **store);

#ifdef __cplusplus
}
#endif
#endif
