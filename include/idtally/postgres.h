/* The PostgreSQL store. Link with -lidtally-postgres. */
#ifndef IDTALLY_POSTGRES_H
#define IDTALLY_POSTGRES_H

#include <idtally/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `url` is postgresql://user:password@host:port/database?sslmode=verify-full, or anything else that libpq
 * takes; its environment variables and password file apply. The server may be behind PgBouncer in
 * transaction mode. Nothing connects until the store is first used. */
int idt_postgres_open(const char *url, const idt_store_options *options, idt_store **store);

#ifdef __cplusplus
}
#endif
#endif
