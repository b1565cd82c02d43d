/* Plain connections to the throw-away servers. Any failure ends the program. */
#ifndef IDT_EXPERIMENTS_SERVER_H
#define IDT_EXPERIMENTS_SERVER_H

#include <hiredis.h>
#include <jansson.h>
#include <libpq-fe.h>
#include <mysql.h>
#include <stdint.h>

typedef struct database {
    MYSQL *mysql; /* or else */
    PGconn *postgres;
} database;

/* `variable` names the environment variable that holds the URL. */
const char *server_url(const char *variable);
database database_open(const char *variable);
void database_close(database db);

/* These two give the first value of the result, or 0 if there is none. */
int64_t database_run(database db, const char *sql);
[[gnu::format(printf, 2, 3)]] int64_t database_runf(database db, const char *format, ...);

/* One of MariaDB's global counters. */
int64_t database_status(database db, const char *name);

redisContext *redis_open(const char *variable);
/* Gives the reply as a number. */
int64_t redis_run(redisContext *redis, const char *format, ...);

/* Prints the result of a piece and frees it. */
void print_result(json_t *result);

#endif
