/* The board's own queries, on SQLite or MySQL. Each thread has its own connection. */
#ifndef BOARD_DB_H
#define BOARD_DB_H

#include "value.h"

/* What each kind of database provides. */
typedef struct db_driver {
    int (*connect)(const char *location, void **connection);
    void (*disconnect)(void *connection);
    int (*prepare)(void *connection, const char *sql, void **statement);
    void (*finalize)(void *statement);
    int (*execute)(void *statement, const json_t *parameters, json_t *rows);
} db_driver;

extern const db_driver db_sqlite, db_mysql;

/* `location` is a file or a mysql:// URL, and must outlive the database. */
int db_open(const db_driver *kind, const char *location);
bool db_is_mysql(void);
void db_close(void);

/* Binds `parameters`, an array of integers and strings or NULL, to the statement's question marks, and takes
 * over that reference. `*rows` becomes an array of objects keyed by column name; `rows` may be NULL.
 * `sql` is a constant: prepared statements are kept by its address. */
int db_query(const char *sql, json_t *parameters, json_t **rows);

#endif
