#include "adaptors/sqlite/client.h"

#include <stdlib.h>

#include "base/deadline.h"

enum {
    POLL_NS = 500000
};

/* Inside a transaction we hold others up, so there the lock time-out applies. */
static int wait_for_lock(void *argument, int tries) {
    const sql_connection *connection = argument;
    sqlite_client *client = connection->client;
    uint64_t now = idti_monotonic_ns();
    if (!tries)
        client->waiting_since = now;
    bool holds_lock = sqlite3_txn_state(client->database, NULL) == SQLITE_TXN_WRITE;
    if (now >= connection->deadline || idti_sqlite_fork_waits() ||
        (holds_lock && now - client->waiting_since >= connection->store->lock_timeout_ms * IDTI_NS_PER_MS))
        return 0;
    idti_sleep_ns(POLL_NS);
    return 1;
}

static sql_fault fault_of(int code, const char *message) {
    if (code == SQLITE_RANGE)
        return SQL_FAULT_RANGE;
    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
        return SQL_FAULT_LOCKED;
    case SQLITE_CONSTRAINT:
        return SQL_FAULT_REFUSED;
    default:
        return strstr(message, "no such table") ? SQL_FAULT_MISSING : SQL_FAULT_OTHER;
    }
}

static int fail(sql_connection *connection, int code) {
    const sqlite_client *client = connection->client;
    const sqlite_address *address = connection->store->address;
    const char *cause = sqlite3_errmsg(client->database);
    char message[IDTI_ERROR_SIZE];
    snprintf(message, sizeof message, "%s (%s)", cause, address->path);
    int status = idti_sql_fail(connection, fault_of(code, cause), message);
    return code == SQLITE_FULL ? IDT_ERR_FULL : code == SQLITE_NOMEM ? IDT_ERR_MEMORY : status;
}

static int note_if_zero(void *is_zero, int count, char **values, char **names) {
    (void)count, (void)names;
    *(bool *)is_zero = values[0] && strcmp(values[0], "0") == 0;
    return 0;
}

static int open_database(sql_connection *connection) {
    sqlite_client *client = connection->client;
    const sqlite_address *address = connection->store->address;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE |
                SQLITE_OPEN_PRIVATECACHE | (connection->store->own_table ? SQLITE_OPEN_CREATE : 0);
    bool is_new = false;
    int code = sqlite3_open_v2(address->path, &client->database, flags, address->keeper ? "memdb" : NULL);
    if (!code)
        code = sqlite3_busy_handler(client->database, wait_for_lock, connection);
    if (!code)
        code = idti_sqlite_extend(client);
    /* With less than EXTRA, a power cut can undo a commit. A part's pages fit the cache. */
    if (!code)
        code =
            sqlite3_exec(client->database,
                         "PRAGMA synchronous = EXTRA; PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY;"
                         "PRAGMA page_count",
                         note_if_zero, &is_new, NULL);
    if (!code && is_new)
        code = sqlite3_exec(client->database, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
    if (!code)
        return IDT_OK;
    int status = fail(connection, code);
    idti_sqlite_close(client);
    return status;
}

int idti_sqlite_connect(sql_connection *connection) {
    sqlite_client *client = calloc(1, sizeof *client);
    if (!client || idti_sqlite_register(client)) {
        free(client);
        return idti_fail_memory();
    }
    client->key_kind = connection->store->key_kind;
    connection->client = client;
    connection->script_budget = SIZE_MAX;
    return IDT_OK;
}

void idti_sqlite_disconnect(sql_connection *connection) {
    idti_sqlite_unregister(connection->client);
    free(connection->client);
}

static int step_through(sql_connection *connection, sqlite3_stmt *statement, sql_on_row *on_row,
                        void *argument) {
    sqlite3 *database = sqlite3_db_handle(statement);
    int64_t changes_before = sqlite3_total_changes64(database);
    int code, columns = sqlite3_column_count(statement);
    while ((code = sqlite3_step(statement)) == SQLITE_ROW && on_row) {
        const char *values[SQL_MAX_COLUMNS];
        for (int i = 0; i < columns && i < SQL_MAX_COLUMNS; i++) {
            values[i] = (const char *)sqlite3_column_text(statement, i);
            if (!values[i] && sqlite3_errcode(database) == SQLITE_NOMEM)
                return idti_fail_memory();
            if (!values[i])
                values[i] = "";
        }
        on_row(argument, values);
    }
    if (code != SQLITE_DONE && code != SQLITE_ROW)
        return fail(connection, code);
    if (sqlite3_total_changes64(database) != changes_before)
        connection->matched += (uint64_t)sqlite3_changes64(database);
    return IDT_OK;
}

static void bind_row(const sqlite_client *client, sqlite3_stmt *statement, size_t index) {
    const idt_store_keys *keys = &client->rows->keys;
    if (keys->numbers)
        sqlite3_bind_int64(statement, 1, (int64_t)keys->numbers[index]);
    else if (client->key_kind == IDT_KEY_UUID)
        sqlite3_bind_blob(statement, 1, keys->bytes[index], 16, SQLITE_STATIC);
    else
        sqlite3_bind_text(statement, 1, keys->bytes[index], (int)keys->lengths[index], SQLITE_STATIC);
    sqlite3_bind_int64(statement, 2, client->rows->deltas[index]);
}

/* A statement with parameters runs once for each row, with its key and its delta. */
static int run_statement(sql_connection *connection, sqlite3_stmt *statement, sql_on_row *on_row,
                         void *argument) {
    const sqlite_client *client = connection->client;
    const sql_rows *rows = sqlite3_bind_parameter_count(statement) ? client->rows : NULL;
    int status = IDT_OK;
    for (size_t row = 0; !status && row < (rows ? rows->count : 1); row++) {
        if (rows)
            bind_row(client, statement, idti_sql_pick(rows, row));
        status = step_through(connection, statement, on_row, argument);
        sqlite3_reset(statement);
    }
    return status;
}

static int run_script(sql_connection *connection, sql_on_row *on_row, void *argument) {
    sqlite_client *client = connection->client;
    const char *script = connection->script.data;
    int status = IDT_OK;
    if (client->cached && strcmp(sqlite3_sql(client->cached), script) == 0)
        return run_statement(connection, client->cached, on_row, argument);
    for (const char *rest = script; *rest && !status;) {
        bool first = rest == script;
        sqlite3_stmt *statement;
        int code = sqlite3_prepare_v2(client->database, rest, -1, &statement, &rest);
        if (code)
            return fail(connection, code);
        status = run_statement(connection, statement, on_row, argument);
        if (first && !*rest && client->rows) {
            sqlite3_finalize(client->cached);
            client->cached = statement;
        } else {
            sqlite3_finalize(statement);
        }
    }
    return status;
}

int idti_sqlite_run(sql_connection *connection, sql_on_row *on_row, void *argument) {
    sqlite_client *client = connection->client;
    /* Some errors end the transaction by themselves. */
    if (!client->at_work && strcmp(connection->script.data, connection->store->dialect->rollback) == 0)
        return IDT_OK;
    idti_sqlite_enter(client);
    int status = client->database ? IDT_OK : open_database(connection);
    if (!status)
        status = run_script(connection, on_row, argument);
    client->rows = NULL;
    if (!client->database || sqlite3_get_autocommit(client->database))
        idti_sqlite_leave(client);
    return status;
}
