/* One connection to PostgreSQL. The store's address is its URL. */
#ifndef IDT_ADAPTORS_POSTGRES_CLIENT_H
#define IDT_ADAPTORS_POSTGRES_CLIENT_H

#include "adaptors/sql/sql.h"

/* Checks the URL and copies it. */
int idti_postgres_address(const char *url, void **address);
void idti_postgres_free_address(void *address);

int idti_postgres_connect(sql_connection *connection);
int idti_postgres_run(sql_connection *connection, sql_on_row *on_row, void *argument);
void idti_postgres_disconnect(sql_connection *connection);

#endif
