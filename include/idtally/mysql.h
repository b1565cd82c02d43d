/* The store for MySQL 8 and MariaDB. Link with -lidtally-mysql. */
#ifndef IDTALLY_MYSQL_H
#define IDTALLY_MYSQL_H

#include <idtally/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `url` is mysql://user:password@host:port/database, with these parameters if you need them:
 *   socket    the path of a Unix socket
 *   ssl-mode  DISABLED, PREFERRED (the default), REQUIRED or VERIFY_IDENTITY
 *   ssl-ca, ssl-cert, ssl-key   PEM files
 * Nothing connects until the store is first used. */
int idt_mysql_open(const char *url, const idt_store_options *options, idt_store **store);

#ifdef __cplusplus
}
#endif
#endif
