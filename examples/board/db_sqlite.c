#include <sqlite3.h>

#include "db.h"
#include "fail.h"

static int failed(sqlite3 *db) {
    return fail(IDT_ERR_STORE, "SQLite: %s", sqlite3_errmsg(db));
}

static int connect_to(const char *path, void **connection) {
    sqlite3 *db;
    bool ready = sqlite3_open(path, &db) == SQLITE_OK && sqlite3_busy_timeout(db, 5000) == SQLITE_OK &&
                 sqlite3_exec(db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL) == SQLITE_OK;
    *connection = db;
    return ready ? IDT_OK : fail(IDT_ERR_STORE, "%s: %s", path, sqlite3_errmsg(db));
}

static void disconnect(void *connection) {
    sqlite3_close(connection);
}

static int prepare(void *connection, const char *sql, void **statement) {
    sqlite3_stmt *prepared;
    int result = sqlite3_prepare_v2(connection, sql, -1, &prepared, NULL);
    *statement = prepared;
    return result == SQLITE_OK ? IDT_OK : failed(connection);
}

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

static json_t *read_row(sqlite3_stmt *statement) {
    json_t *row = json_object();
    for (int column = 0; column < sqlite3_column_count(statement); column++)
        json_object_set_new(row, sqlite3_column_name(statement, column),
                            sqlite3_column_type(statement, column) == SQLITE_INTEGER
                                ? json_integer(sqlite3_column_int64(statement, column))
                                : json_string((const char *)sqlite3_column_text(statement, column)));
    return row;
}

static int execute(void *statement, const json_t *parameters, json_t *rows) {
    size_t index;
    json_t *value;
    json_array_foreach(parameters, index, value) {
        if (json_is_integer(value))
            sqlite3_bind_int64(statement, (int)index + 1, json_integer_value(value));
        else
            sqlite3_bind_text(statement, (int)index + 1, json_string_value(value), -1, SQLITE_TRANSIENT);
    }
    int result;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        json_array_append_new(rows, read_row(statement));
    int status = result == SQLITE_DONE ? IDT_OK : failed(sqlite3_db_handle(statement));
    sqlite3_reset(statement);
    return status;
}

const db_driver db_sqlite = {connect_to, disconnect, prepare, finalize, execute};
