/* One connection to an SQLite file. */
#ifndef IDT_ADAPTORS_SQLITE_CLIENT_H
#define IDT_ADAPTORS_SQLITE_CLIENT_H

#include <sqlite3.h>

#include "adaptors/sql/sql.h"

typedef struct sqlite_address {
    char *path;
    sqlite3 *keeper; /* holds a database in memory while no other connection does */
} sqlite_address;

typedef struct sqlite_client {
    sqlite3 *database;    /* NULL after a fork, until it is needed again */
    sqlite3_stmt *cached; /* the last script of one statement */
    const sql_rows *rows; /* what idtally__rows holds for the script at hand */
    size_t next_row;      /* a guess at the one whose delta is asked for next */
    uint32_t key_kind;
    uint64_t waiting_since;
    bool at_work; /* in a script or a transaction */
    struct sqlite_client *next, **link;
} sqlite_client;

/* client.c */
int idti_sqlite_connect(sql_connection *connection);
int idti_sqlite_run(sql_connection *connection, sql_on_row *on_row, void *argument);
void idti_sqlite_disconnect(sql_connection *connection);

/* extension.c: the table idtally__rows and our functions. Returns an SQLite code. */
int idti_sqlite_extend(sqlite_client *client);

/* fork_gate.c. Between enter and leave, fork waits. */
int idti_sqlite_register(sqlite_client *client);
void idti_sqlite_unregister(sqlite_client *client); /* and close */
void idti_sqlite_enter(sqlite_client *client);
void idti_sqlite_leave(sqlite_client *client);
bool idti_sqlite_fork_waits(void);
void idti_sqlite_close(sqlite_client *client);

#endif
