/* The SQL databases under test, and a connection of the test's own to each: an administrator's or an
 * editor's. */
#ifndef IDT_TEST_SQL_SUBJECTS_H
#define IDT_TEST_SQL_SUBJECTS_H

#include "support/store_contract.h"

typedef enum sql_family {
    ON_SQLITE = 1,
    ON_POSTGRES = 2,
    ON_MARIADB = 4,
    ON_MYSQL = 8
} sql_family;

typedef struct sql_subject {
    store_subject store;
    sql_family family;
} sql_subject;

/* `name` is "sqlite" or that of a server. False if it is not built or not running. */
bool sql_subject_find(const char *name, sql_subject *subject);

/* Adds up what `run` returns for each SQL server that is running. */
int sql_for_each_server(int (*run)(const sql_subject *subject));

typedef struct sql_session sql_session;
sql_session *sql_session_open(const sql_subject *subject);
void sql_session_close(sql_session *session);

/* Runs statements and returns the first value of the last that has one, or "". Valid until the next call.
 * A failure ends the program. */
[[gnu::format(printf, 2, 3)]] const char *sql_ask(sql_session *session, const char *format, ...);

/* What only SQL stores do: the user's tables, and our own as administrators see them. */
int sql_tables_run(const sql_subject *subject);
int sql_locks_run(const sql_subject *subject);
int sql_ledger_run(const sql_subject *subject);

#endif
