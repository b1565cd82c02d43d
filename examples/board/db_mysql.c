#include <mysql.h>
#include <stdlib.h>
#include <string.h>

#include "db.h"
#include "fail.h"
#include "url.h"

enum {
    MAX_VALUES = 32 /* parameters or columns of one statement */
};

static int failed(MYSQL_STMT *statement) {
    return fail(IDT_ERR_STORE, "MySQL: %s", mysql_stmt_error(statement));
}

static int connect_to(const char *location, void **connection) {
    url_parts url;
    TRY(url_parse(location, "mysql", &url));
    MYSQL *db = *connection = mysql_init(NULL);
    if (!db)
        return idt_set_error(IDT_ERR_MEMORY, NULL);
    const unsigned seconds = 5, tcp = MYSQL_PROTOCOL_TCP;
    mysql_options(db, MYSQL_OPT_PROTOCOL, &tcp);
    mysql_options(db, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
    mysql_options(db, MYSQL_OPT_READ_TIMEOUT, &seconds);
    mysql_options(db, MYSQL_OPT_WRITE_TIMEOUT, &seconds);
    mysql_options(db, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    if (!mysql_real_connect(db, url.host, url.user, url.password, url.path, (unsigned)url.port, NULL, 0))
        return fail(IDT_ERR_STORE, "MySQL: %s", mysql_error(db));
    return IDT_OK;
}

static void disconnect(void *connection) {
    mysql_close(connection);
}

static void finalize(void *statement) {
    mysql_stmt_close(statement);
}

static int prepare(void *connection, const char *sql, void **statement) {
    if (!(*statement = mysql_stmt_init(connection)))
        return idt_set_error(IDT_ERR_MEMORY, NULL);
    if (mysql_stmt_prepare(*statement, sql, strlen(sql)) == 0)
        return IDT_OK;
    int status = failed(*statement);
    finalize(*statement);
    return status;
}

typedef struct cell {
    union {
        json_int_t number;
        char text[256];
    };
    unsigned long length;
    my_bool is_null;
} cell;

/* Text that did not fit its cell is fetched again. */
static json_t *read_text(MYSQL_STMT *statement, unsigned column, const cell *fetched) {
    if (fetched->length <= sizeof fetched->text)
        return json_stringn(fetched->text, fetched->length);
    MYSQL_BIND whole = {.buffer_type = MYSQL_TYPE_STRING,
                        .buffer = malloc(fetched->length),
                        .buffer_length = fetched->length};
    bool read = whole.buffer && mysql_stmt_fetch_column(statement, &whole, column, 0) == 0;
    json_t *value = read ? json_stringn(whole.buffer, fetched->length) : NULL;
    free(whole.buffer);
    return value;
}

static int read_rows(MYSQL_STMT *statement, json_t *rows) {
    unsigned count = mysql_stmt_field_count(statement);
    const MYSQL_FIELD *fields = mariadb_stmt_fetch_fields(statement);
    MYSQL_BIND columns[MAX_VALUES] = {};
    cell cells[MAX_VALUES] = {};
    for (unsigned i = 0; i < count; i++)
        columns[i] =
            (MYSQL_BIND){.buffer_type = IS_NUM(fields[i].type) ? MYSQL_TYPE_LONGLONG : MYSQL_TYPE_STRING,
                         .buffer = cells[i].text,
                         .buffer_length = sizeof cells[i].text,
                         .length = &cells[i].length,
                         .is_null = &cells[i].is_null};
    if (mysql_stmt_bind_result(statement, columns) != 0)
        return failed(statement);
    int result;
    while ((result = mysql_stmt_fetch(statement)) == 0 || result == MYSQL_DATA_TRUNCATED) {
        json_t *row = json_object();
        for (unsigned i = 0; i < count; i++)
            if (!cells[i].is_null)
                json_object_set_new(row, fields[i].name,
                                    IS_NUM(fields[i].type) ? json_integer(cells[i].number)
                                                           : read_text(statement, i, &cells[i]));
        json_array_append_new(rows, row);
    }
    return result == MYSQL_NO_DATA ? IDT_OK : failed(statement);
}

static int execute(void *statement, const json_t *parameters, json_t *rows) {
    if (json_array_size(parameters) > MAX_VALUES || mysql_stmt_field_count(statement) > MAX_VALUES)
        return fail(IDT_ERR_RANGE, "more than %d values in one statement", MAX_VALUES);
    MYSQL_BIND binds[MAX_VALUES] = {};
    json_int_t numbers[MAX_VALUES];
    size_t i;
    json_t *value;
    json_array_foreach(parameters, i, value) {
        numbers[i] = json_integer_value(value);
        binds[i] = json_is_integer(value)
                       ? (MYSQL_BIND){.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = &numbers[i]}
                       : (MYSQL_BIND){.buffer_type = MYSQL_TYPE_STRING,
                                      .buffer = (char *)json_string_value(value),
                                      .buffer_length = json_string_length(value)};
    }
    if (mysql_stmt_bind_param(statement, binds) != 0 || mysql_stmt_execute(statement) != 0)
        return failed(statement);
    return mysql_stmt_field_count(statement) ? read_rows(statement, rows) : IDT_OK;
}

const db_driver db_mysql = {connect_to, disconnect, prepare, finalize, execute};
