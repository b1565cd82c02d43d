/* One connection to MySQL or MariaDB. */
#ifndef IDT_ADAPTORS_MYSQL_CLIENT_H
#define IDT_ADAPTORS_MYSQL_CLIENT_H

#include "adaptors/sql/sql.h"

int idti_mysql_address(const char *url, void **address);
void idti_mysql_free_address(void *address);

int idti_mysql_connect(sql_connection *connection);
int idti_mysql_run(sql_connection *connection, sql_on_row *on_row, void *argument);
void idti_mysql_disconnect(sql_connection *connection);
bool idti_mysql_is_mariadb(const sql_connection *connection);

/* The server's time-outs are whole seconds. */
static inline uint64_t idti_mysql_timeout_seconds(const sql_store *store) {
    return (store->timeout_ms + UINT64_C(999)) / 1000;
}

#endif
