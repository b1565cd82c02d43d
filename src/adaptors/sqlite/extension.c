/* What our statements need of SQLite beyond SQL: the keys and deltas as a table, read where they lie; the
 * delta of a number key; a sum that fails where SQLite's own would turn to floating point; and a UUID as
 * text. */
#include <idtally/uuid.h>

#include <stdckdint.h>

#include "adaptors/sqlite/client.h"

typedef struct rows_table {
    sqlite3_vtab base;
    const sqlite_client *client;
} rows_table;

typedef struct rows_cursor {
    sqlite3_vtab_cursor base;
    const sqlite_client *client;
    size_t row;
} rows_cursor;

static int connect_table(sqlite3 *database, void *client, int count, const char *const *arguments,
                         sqlite3_vtab **table, char **error) {
    (void)count, (void)arguments, (void)error;
    int code = sqlite3_declare_vtab(database, "CREATE TABLE x(i, k, d)");
    if (code)
        return code;
    sqlite3_vtab_config(database, SQLITE_VTAB_DIRECTONLY);
    rows_table *made = sqlite3_malloc(sizeof *made);
    if (!made)
        return SQLITE_NOMEM;
    *made = (rows_table){.client = client};
    *table = &made->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table) {
    sqlite3_free(table);
    return SQLITE_OK;
}

/* Few rows, dear to go through: the planner then makes this the outer loop. */
static int plan(sqlite3_vtab *table, sqlite3_index_info *info) {
    (void)table;
    info->estimatedRows = 100;
    info->estimatedCost = 1e9;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
    rows_cursor *made = sqlite3_malloc(sizeof *made);
    if (!made)
        return SQLITE_NOMEM;
    *made = (rows_cursor){.client = ((rows_table *)table)->client};
    *cursor = &made->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor) {
    sqlite3_free(cursor);
    return SQLITE_OK;
}

static int rewind_cursor(sqlite3_vtab_cursor *cursor, int plan_number, const char *plan_text, int count,
                         sqlite3_value **arguments) {
    (void)plan_number, (void)plan_text, (void)count, (void)arguments;
    ((rows_cursor *)cursor)->row = 0;
    return SQLITE_OK;
}

static int advance(sqlite3_vtab_cursor *cursor) {
    ((rows_cursor *)cursor)->row++;
    return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *cursor) {
    const rows_cursor *self = (rows_cursor *)cursor;
    return !self->client->rows || self->row >= self->client->rows->count;
}

static int column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int number) {
    const rows_cursor *self = (rows_cursor *)cursor;
    const sql_rows *rows = self->client->rows;
    size_t index = idti_sql_pick(rows, self->row);
    if (number == 0)
        sqlite3_result_int64(result, (int64_t)self->row + 1);
    else if (number == 2)
        sqlite3_result_int64(result, rows->deltas ? rows->deltas[index] : 0);
    else if (rows->keys.numbers)
        sqlite3_result_int64(result, (int64_t)rows->keys.numbers[index]);
    else if (self->client->key_kind == IDT_KEY_UUID)
        sqlite3_result_blob(result, rows->keys.bytes[index], 16, SQLITE_STATIC);
    else
        sqlite3_result_text(result, rows->keys.bytes[index], (int)rows->keys.lengths[index], SQLITE_STATIC);
    return SQLITE_OK;
}

static int row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id) {
    *id = (int64_t)((rows_cursor *)cursor)->row;
    return SQLITE_OK;
}

static uint64_t number_in(const sql_rows *rows, size_t row) {
    return rows->keys.numbers[idti_sql_pick(rows, row)];
}

/* A batch's keys ascend, and SQLite usually asks for them in that order. */
static void find_delta(sqlite3_context *result, int, sqlite3_value **arguments) {
    sqlite_client *client = sqlite3_user_data(result);
    const sql_rows *rows = client->rows;
    uint64_t key = (uint64_t)sqlite3_value_int64(arguments[0]);
    size_t row = client->next_row;
    if (row >= rows->count || number_in(rows, row) != key) {
        row = 0;
        for (size_t left = rows->count; left > 1; left -= left / 2)
            row += number_in(rows, row + left / 2) <= key ? left / 2 : 0;
    }
    client->next_row = row + 1;
    if (number_in(rows, row) == key)
        sqlite3_result_int64(result, rows->deltas[idti_sql_pick(rows, row)]);
    else
        sqlite3_result_error_code(result, SQLITE_CONSTRAINT_FUNCTION);
}

static bool holds_integer(sqlite3_value *value) {
    int type = sqlite3_value_numeric_type(value);
    if (type != SQLITE_FLOAT)
        return type == SQLITE_INTEGER || type == SQLITE_NULL;
    double number = sqlite3_value_double(value);
    return number > -0x1p53 && number < 0x1p53 && number == (double)(int64_t)number;
}

static void add_exactly(sqlite3_context *result, int count, sqlite3_value **arguments) {
    (void)count;
    int64_t sum;
    if (!holds_integer(arguments[0]))
        sqlite3_result_error_code(result, SQLITE_CONSTRAINT_FUNCTION);
    else if (ckd_add(&sum, sqlite3_value_int64(arguments[0]), sqlite3_value_int64(arguments[1])))
        sqlite3_result_error_code(result, SQLITE_RANGE);
    else
        sqlite3_result_int64(result, sum);
}

static void format_uuid(sqlite3_context *result, int count, sqlite3_value **arguments) {
    (void)count;
    char text[37];
    const uint8_t *id = sqlite3_value_blob(arguments[0]);
    if (sqlite3_value_bytes(arguments[0]) != 16)
        return;
    idt_uuid_format(id, text);
    sqlite3_result_text(result, text, 36, SQLITE_TRANSIENT);
}

int idti_sqlite_extend(sqlite_client *client) {
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = plan,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = rewind_cursor,
                                          .xNext = advance,
                                          .xEof = at_end,
                                          .xColumn = column,
                                          .xRowid = row_id};
    int code = sqlite3_create_module(client->database, "idtally__rows", &module, client);
    int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    if (!code)
        code =
            sqlite3_create_function(client->database, "idtally_add", 2, flags, NULL, add_exactly, NULL, NULL);
    if (!code)
        code = sqlite3_create_function(client->database, "idtally_delta", 1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                       client, find_delta, NULL, NULL);
    if (!code)
        code = sqlite3_create_function(client->database, "idtally_uuid", 1, flags, NULL, format_uuid, NULL,
                                       NULL);
    return code;
}
