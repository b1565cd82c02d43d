/* SQLite's dialect. */
#include <idtally/sqlite.h>

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "adaptors/sqlite/client.h"

typedef struct table_facts {
    char name[72], kind[16], key_type[64], count_type[64];
    bool unique, utf8;
} table_facts;

static void read_facts(void *argument, const char *const *values) {
    table_facts *facts = argument;
    snprintf(facts->name, sizeof facts->name, "%s", values[0]);
    snprintf(facts->kind, sizeof facts->kind, "%s", values[1]);
    snprintf(facts->key_type, sizeof facts->key_type, "%s", values[2]);
    snprintf(facts->count_type, sizeof facts->count_type, "%s", values[3]);
    facts->unique = idti_sql_number(values[4]);
    facts->utf8 = idti_sql_number(values[5]);
}

static int query_facts(sql_connection *connection, table_facts *facts) {
    const sql_store *store = connection->store;
    idti_sql(
        connection,
        "WITH c AS (SELECT name, iif(type = '', 'ANY', upper(type)) AS type, pk FROM pragma_table_info(%q)) "
        "SELECT s.name, iif(s.rootpage, 'table', 'other'), k.type, "
        "(SELECT type FROM c WHERE name = %q COLLATE NOCASE), "
        "k.pk AND (SELECT max(pk) FROM c) = 1 OR EXISTS (SELECT 1 FROM pragma_index_list(s.name) AS x "
        "WHERE x.`unique` AND NOT x.partial AND "
        "(SELECT count(*) = 1 AND max(name) = k.name FROM pragma_index_info(x.name))), "
        "length(CAST('a' AS BLOB)) = 1 "
        "FROM %i.sqlite_master AS s LEFT JOIN c AS k ON k.name = %q COLLATE NOCASE "
        "WHERE s.name = %q COLLATE NOCASE AND s.type IN ('table', 'view')",
        store->table, store->count_column, store->schema ? store->schema : "main", store->key_column,
        store->table);
    return idti_sql_run(connection, read_facts, facts);
}

static bool key_type_suits(const sql_store *store, const char *type) {
    if (store->own_table)
        return strcmp(type, store->dialect->key_types[store->key_kind]) == 0;
    bool is_real = strstr(type, "REAL") || strstr(type, "FLOA") || strstr(type, "DOUB");
    return *type && !is_real && (store->key_kind == IDT_KEY_NUMBER || !strstr(type, "INT"));
}

/* A column may hold values of any type, so the user's key is sought in each of its usual forms. The + lets
 * the column's affinity convert ours, which is `key`. */
static void write_match(sql_connection *connection, idti_text *match, const char *key_type, const char *key) {
    const sql_store *store = connection->store;
    bool holds_text = strstr(key_type, "CHAR") || strstr(key_type, "TEXT") || strstr(key_type, "CLOB");
    if (store->own_table || (store->key_kind == IDT_KEY_TEXT && holds_text))
        idti_sql_into(connection, match, "t.%K = +%s", key);
    else if (store->key_kind == IDT_KEY_NUMBER && holds_text)
        idti_sql_into(connection, match, "t.%K = printf('%%llu', %s)", key);
    else if (store->key_kind == IDT_KEY_NUMBER)
        idti_sql_into(connection, match, "t.%K = +%s AND +%s >= 0", key, key);
    else if (store->key_kind == IDT_KEY_TEXT)
        idti_sql_into(connection, match, "t.%K IN (+%s, CAST(%s AS BLOB))", key, key);
    else
        idti_sql_into(connection, match,
                      "t.%K IN (+%s, idtally_uuid(%s), upper(idtally_uuid(%s)), lower(hex(%s)), hex(%s))",
                      key, key, key, key, key);
}

/* A join would go through a temporary table of whole rows. Integer keys are fastest as a list; for the others
 * the statement has parameters, and so runs once for each row. */
static void write_assignment(sql_connection *connection, const char *key_type) {
    idti_text *assignment = &connection->layout.assignment;
    if (strstr(key_type, "INT")) {
        idti_sql_into(connection, assignment,
                      "%C = idtally_add(t.%C, idtally_delta(t.%K)) "
                      "WHERE t.%K IN (SELECT k FROM idtally__rows WHERE k >= 0)");
    } else {
        idti_sql_into(connection, assignment, "%C = idtally_add(t.%C, ?2) WHERE ");
        write_match(connection, assignment, key_type, "?1");
    }
}

static int describe(sql_connection *connection) {
    static const char *const stored_keys[] = {"t.%K", "iif(typeof(t.%K) = 'blob', hex(t.%K), t.%K)",
                                              "hex(t.%K)"};
    const sql_store *store = connection->store;
    table_facts facts = {};
    int status = query_facts(connection, &facts);
    if (status)
        return status;
    if (!*facts.name)
        return idti_sql_fail_no_table(connection);
    if (store->own_table && strcmp(facts.name, store->table) != 0)
        return idti_sql_fail_table(connection, "exists in another letter case, for another name");
    if (strcmp(facts.kind, "table") != 0)
        return idti_sql_fail_table(connection, "is a view or a virtual table");
    if (store->key_kind == IDT_KEY_TEXT && !facts.utf8)
        return idti_sql_fail_table(connection, "is in a UTF-16 database, which would alter text keys");
    if (!key_type_suits(store, facts.key_type))
        return idti_sql_fail_key_column(connection, facts.key_type);
    if (!*facts.count_type)
        return idti_sql_fail_count_column(connection, "");

    sql_layout *layout = &connection->layout;
    layout->unique = facts.unique;
    write_match(connection, &layout->match, facts.key_type, "b.k");
    idti_sql_into(connection, &layout->stored_key, stored_keys[store->key_kind]);
    idti_sql_into(connection, &layout->total, "CAST(t.%C AS INTEGER)");
    write_assignment(connection, facts.key_type);
    return IDT_OK;
}

/* A deferred transaction that reads first would fail, without waiting, when it came to write. */
static void begin(sql_connection *connection) {
    idti_sql(connection, "BEGIN IMMEDIATE;");
}

static void attach_rows(sql_connection *connection, const sql_rows *rows) {
    ((sqlite_client *)connection->client)->rows = rows;
    idti_sql(connection, "idtally__rows AS b");
}

static void upsert(sql_connection *connection, const sql_rows *rows) {
    idti_sql(connection,
             "INSERT INTO %T (item, total) SELECT b.k, b.d FROM %r WHERE true "
             "ON CONFLICT (item) DO UPDATE SET total = idtally_add(total, excluded.total)",
             rows);
}

static void update(sql_connection *connection, const sql_rows *rows) {
    ((sqlite_client *)connection->client)->rows = rows;
    idti_sql(connection, "UPDATE %T AS t SET %s", connection->layout.assignment.data);
}

static void free_address(void *argument) {
    sqlite_address *address = argument;
    sqlite3_close(address->keeper);
    free(address->path);
    free(address);
}

static const sql_dialect dialect = {
    .name = "SQLite",
    .part_keys = 25000,
    .pause_ns = 1000000,
    .connect = idti_sqlite_connect,
    .run = idti_sqlite_run,
    .disconnect = idti_sqlite_disconnect,
    .free_address = free_address,
    .describe = describe,
    .begin = begin,
    .rows = attach_rows,
    .upsert = upsert,
    .update = update,
    .commit = "COMMIT",
    .rollback = "ROLLBACK",
    .before_create = "BEGIN IMMEDIATE;",
    .after_create = "COMMIT",
    .join = "CROSS JOIN",
    .on_conflict = "ON CONFLICT (%s) DO UPDATE SET",
    .now_ms = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
    .greatest = "max",
    .exact_sum = {"idtally_add(", ", ", ")"},
    .hex = "hex(%s)",
    .key_bytes = {"b.k", "b.k", "b.k"},
    .identifier_quote = '`', /* a name in double quotes that matches no column passes for a string */
    .string_opening = "'",
    .key_types = {"INTEGER", "BLOB", "TEXT"},
    .label_type = "TEXT",
    .text_type = "TEXT",
    .bytes_type = "BLOB",
    .unsigned_type = "INTEGER",
    .serial_type = "INTEGER PRIMARY KEY AUTOINCREMENT",
    .table_options = "",
    .byte_key_options = " WITHOUT ROWID",
};

/* Absolute, since the file is opened later and perhaps from another folder. */
static int locate_file(const char *path, sqlite_address *address) {
    char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
    if (*path != '/' && !folder)
        return idti_fail_errno("find the folder of", path);
    int length = asprintf(&address->path, "%s%s%s", folder ? folder : "", folder ? "/" : "", path);
    free(folder);
    if (length >= 0)
        return IDT_OK;
    address->path = NULL;
    return idti_fail_memory();
}

/* Connections share a database in memory if its name starts with a slash. */
static int make_database_in_memory(sqlite_address *address) {
    char name[48];
    snprintf(name, sizeof name, "/idtally-memory-%p", (void *)address);
    address->path = strdup(name);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    int code = address->path ? sqlite3_open_v2(name, &address->keeper, flags, "memdb") : SQLITE_NOMEM;
    return code ? idti_fail(IDT_ERR_STORE, "SQLite: %s (:memory:)", sqlite3_errstr(code)) : IDT_OK;
}

int idt_sqlite_open(const char *path, const idt_store_options *options, idt_store **store) {
    if (!store)
        return idti_fail_null("store");
    *store = NULL;
    if (!path)
        return idti_fail_null("path");
    if (!*path || strncasecmp(path, "file:", 5) == 0)
        return idti_fail(IDT_ERR_ARGUMENT, "the path of an SQLite file must not be empty or a file: URI");
    sqlite_address *address = calloc(1, sizeof *address);
    if (!address)
        return idti_fail_memory();
    int status =
        strcmp(path, ":memory:") == 0 ? make_database_in_memory(address) : locate_file(path, address);
    if (!status)
        return idti_sql_open(&dialect, address, options, store);
    free_address(address);
    return status;
}
