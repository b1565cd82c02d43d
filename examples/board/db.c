#include "db.h"

#include <pthread.h>
#include <stdlib.h>

#include "fail.h"

enum {
    MAX_STATEMENTS = 16
};

typedef struct session {
    void *connection;
    size_t prepared;
    const char *sql[MAX_STATEMENTS];
    void *statements[MAX_STATEMENTS];
} session;

static const db_driver *driver;
static const char *database;
static pthread_key_t session_key;

static void end_session(void *argument) {
    session *own = argument;
    if (!own)
        return;
    while (own->prepared)
        driver->finalize(own->statements[--own->prepared]);
    driver->disconnect(own->connection);
    free(own);
    pthread_setspecific(session_key, NULL);
}

static int run(const char *sql, const json_t *parameters, json_t *rows) {
    session *own = pthread_getspecific(session_key);
    if (!own) {
        if (!(own = calloc(1, sizeof *own)))
            return idt_set_error(IDT_ERR_MEMORY, NULL);
        pthread_setspecific(session_key, own);
        TRY(driver->connect(database, &own->connection));
    }
    size_t index = 0;
    while (index < own->prepared && own->sql[index] != sql)
        index++;
    if (index == MAX_STATEMENTS)
        return fail(IDT_ERR_FULL, "more than %d statements", MAX_STATEMENTS);
    if (index == own->prepared) {
        TRY(driver->prepare(own->connection, sql, &own->statements[index]));
        own->sql[own->prepared++] = sql;
    }
    return driver->execute(own->statements[index], parameters, rows);
}

int db_query(const char *sql, json_t *parameters, json_t **rows) {
    json_auto_t *found = json_array();
    /* The server may have closed an old connection. Each of the board's statements is safe to send twice. */
    int status = IDT_ERR_STORE;
    for (int tries = pthread_getspecific(session_key) ? 2 : 1; tries > 0 && status != IDT_OK; tries--) {
        json_array_clear(found);
        if ((status = run(sql, parameters, found)) != IDT_OK)
            end_session(pthread_getspecific(session_key));
    }
    json_decref(parameters);
    if (status == IDT_OK && rows)
        *rows = json_incref(found);
    return status;
}

int db_open(const db_driver *kind, const char *location) {
    if (pthread_key_create(&session_key, end_session) != 0)
        return idt_set_error(IDT_ERR_MEMORY, NULL);
    database = location;
    driver = kind;
    return db_query("SELECT 1", NULL, NULL);
}

bool db_is_mysql(void) {
    return driver == &db_mysql;
}

void db_close(void) {
    if (driver)
        end_session(pthread_getspecific(session_key));
}
