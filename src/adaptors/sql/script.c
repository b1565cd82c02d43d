/* Writing scripts, with everything from outside quoted, and reporting how they failed. */
#include "adaptors/sql/sql.h"

static void add_identifier(const sql_dialect *dialect, idti_text *text, const char *name) {
    idti_text_bytes(text, &dialect->identifier_quote, 1);
    for (; *name; name++) {
        if (*name == dialect->identifier_quote)
            idti_text_bytes(text, name, 1);
        idti_text_bytes(text, name, 1);
    }
    idti_text_bytes(text, &dialect->identifier_quote, 1);
}

static void add_string(const sql_dialect *dialect, idti_text *text, const char *string) {
    idti_text_add(text, dialect->string_opening);
    for (; *string; string++) {
        if (*string == '\'' || (*string == '\\' && dialect->backslash_escapes))
            idti_text_bytes(text, string, 1);
        idti_text_bytes(text, string, 1);
    }
    idti_text_add(text, "'");
}

/* Percent-encoded, so that it is stored and compared alike under every encoding and collation. */
static void add_label(idti_text *text, const char *label) {
    idti_text_add(text, "'");
    for (; *label; label++) {
        unsigned char byte = (unsigned char)*label;
        if (byte > ' ' && byte <= '~' && !strchr("'\\%", byte)) {
            idti_text_bytes(text, label, 1);
        } else {
            idti_text_add(text, "%");
            idti_text_hex(text, label, 1);
        }
    }
    idti_text_add(text, "'");
}

static void add_setting(const sql_store *store, idti_text *text, char letter) {
    switch (letter) {
    case 'T':
        if (store->schema) {
            add_identifier(store->dialect, text, store->schema);
            idti_text_add(text, ".");
        }
        add_identifier(store->dialect, text, store->table);
        break;
    case 'K':
        add_identifier(store->dialect, text, store->key_column);
        break;
    case 'C':
        add_identifier(store->dialect, text, store->count_column);
        break;
    case 'D':
        add_label(text, store->destination.data);
        break;
    case 'N':
        idti_text_add(text, store->dialect->now_ms);
        break;
    case 'G':
        idti_text_add(text, store->dialect->greatest);
        break;
    default:
        idti_text_bytes(text, &letter, 1);
    }
}

static void add_formatted(sql_connection *connection, idti_text *text, const char *format,
                          va_list arguments) {
    const sql_dialect *dialect = connection->store->dialect;
    for (const char *mark; (mark = strchr(format, '%')); format = mark + 2) {
        idti_text_bytes(text, format, (size_t)(mark - format));
        switch (mark[1]) {
        case 's':
            idti_text_add(text, va_arg(arguments, const char *));
            break;
        case 'u':
            idti_text_unsigned(text, va_arg(arguments, uint64_t));
            break;
        case 'd':
            idti_text_signed(text, va_arg(arguments, int64_t));
            break;
        case 'x':
            idti_text_add(text, "'");
            idti_text_hex(text, va_arg(arguments, const uint8_t *), 16);
            idti_text_add(text, "'");
            break;
        case 'q':
            add_string(dialect, text, va_arg(arguments, const char *));
            break;
        case 'i':
            add_identifier(dialect, text, va_arg(arguments, const char *));
            break;
        case 'l':
            add_label(text, va_arg(arguments, const char *));
            break;
        case 'r':
            dialect->rows(connection, va_arg(arguments, const sql_rows *));
            break;
        case 'h':
        case 'c':
            idti_sql_into(connection, text, mark[1] == 'h' ? dialect->hex : dialect->on_conflict,
                          va_arg(arguments, const char *));
            break;
        default:
            add_setting(connection->store, text, mark[1]);
        }
    }
    idti_text_add(text, format);
}

void idti_sql(sql_connection *connection, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_formatted(connection, &connection->script, format, arguments);
    va_end(arguments);
}

void idti_sql_into(sql_connection *connection, idti_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_formatted(connection, text, format, arguments);
    va_end(arguments);
}

void idti_sql_begin_read(sql_connection *connection) {
    const sql_store *store = connection->store;
    if (store->dialect->before_read)
        idti_sql(connection, store->dialect->before_read, (uint64_t)store->timeout_ms);
}

int idti_sql_run(sql_connection *connection, sql_on_row *on_row, void *argument) {
    connection->matched = 0;
    int status = connection->script.failed ? idti_fail_memory()
                                           : connection->store->dialect->run(connection, on_row, argument);
    idti_text_clear(&connection->script);
    return status;
}

int idti_sql_fail(sql_connection *connection, sql_fault fault, const char *message) {
    connection->fault = fault;
    size_t length = strnlen(message, IDTI_ERROR_SIZE);
    while (length && message[length - 1] == '\n')
        length--;
    return idti_fail(IDT_ERR_STORE, "%s: %.*s", connection->store->dialect->name, (int)length, message);
}

int idti_sql_fail_timeout(sql_connection *connection) {
    connection->fault = SQL_FAULT_OTHER;
    return idti_fail(IDT_ERR_TIMEOUT, "%s: no answer within %u ms", connection->store->dialect->name,
                     connection->store->timeout_ms);
}
