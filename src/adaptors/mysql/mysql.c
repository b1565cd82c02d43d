/* The dialect of MySQL 8 and MariaDB 10.6, the first versions with JSON_TABLE. */
#include <idtally/mysql.h>

#include <strings.h>

#include "adaptors/mysql/client.h"

enum {
    NAME_SIZE = 4 * 64 + 1
};

static const char integer_types[] = " tinyint smallint mediumint int bigint decimal ";

typedef struct table_facts {
    sql_connection *connection;
    char name[NAME_SIZE], engine[64], unique_index[NAME_SIZE];
    char key_type[32], charset[64], collation[64], count_type[32];
    uint64_t key_length;
    bool count_is_unsigned;
} table_facts;

#define COPY(field, value) snprintf(field, sizeof(field), "%s", value)

static void read_column(table_facts *facts, const char *const *values) {
    sql_connection *connection = facts->connection;
    if (*values[1] == 'k') {
        COPY(facts->key_type, values[3]);
        COPY(facts->charset, values[5]);
        COPY(facts->collation, values[6]);
        facts->key_length = idti_sql_number(values[7]);
    } else if (*values[1] == 'c') {
        COPY(facts->count_type, values[3]);
        facts->count_is_unsigned = strstr(values[4], "unsigned");
    } else if (strcasestr(values[8], "on update")) { /* a flush is no edit */
        idti_sql_into(connection, &connection->layout.assignment, ", t.%i = t.%i", values[2], values[2]);
    }
}

static void read_facts(void *argument, const char *const *values) {
    table_facts *facts = argument;
    if (*values[0] == 'C') {
        read_column(facts, values);
    } else if (*values[0] == 'T') {
        COPY(facts->name, values[1]);
        COPY(facts->engine, values[2]);
    } else {
        COPY(facts->unique_index, values[1]);
    }
}

static void add_from(sql_connection *connection, const char *view) {
    const sql_store *store = connection->store;
    idti_sql(connection, " FROM information_schema.%s WHERE table_name = %q AND table_schema = ", view,
             store->table);
    idti_sql(connection, store->schema ? "%q" : "database()", store->schema);
}

static int query_facts(sql_connection *connection, table_facts *facts) {
    const sql_store *store = connection->store;
    idti_sql(connection, "SELECT 'T', table_name, engine");
    add_from(connection, "tables");
    idti_sql(connection,
             "; SELECT 'C', CASE column_name WHEN %q THEN 'k' WHEN %q THEN 'c' END, column_name, data_type, "
             "column_type, character_set_name, collation_name, character_maximum_length, extra",
             store->key_column, store->count_column);
    add_from(connection, "columns");
    idti_sql(connection, "; SELECT 'I', index_name");
    add_from(connection, "statistics");
    idti_sql(connection,
             " AND non_unique = 0 AND index_type = 'BTREE' GROUP BY index_name "
             "HAVING count(*) = 1 AND max(column_name) = %q ORDER BY index_name = 'PRIMARY'",
             store->key_column);
    return idti_sql_run(connection, read_facts, facts);
}

/* Our key takes the column's character set and collation, or the index could not be used. */
static void match_characters(sql_connection *connection, const table_facts *facts) {
    static const char hyphenated[] =
        "insert(insert(insert(insert(b.k, 21, 0, '-'), 17, 0, '-'), 13, 0, '-'), 9, "
        "0, '-')";
    static const char text[] = "convert(unhex(b.k) USING utf8mb4)";
    sql_layout *layout = &connection->layout;
    uint32_t kind = connection->store->key_kind;
    const char *key = kind == IDT_KEY_TEXT                              ? text
                      : kind == IDT_KEY_UUID && facts->key_length >= 36 ? hyphenated
                                                                        : "b.k";
    idti_sql_into(connection, &layout->match, "t.%K = convert(%s USING %s) COLLATE %s", key, facts->charset,
                  facts->collation);
    layout->utf8_only = kind == IDT_KEY_TEXT;
    /* A letter that the character set lacks would become "?", and might match another row. */
    if (kind == IDT_KEY_TEXT && strcmp(facts->charset, "utf8mb4") != 0)
        idti_sql_into(connection, &layout->match,
                      " AND CAST(convert(convert(%s USING %s) USING utf8mb4) AS BINARY) = unhex(b.k)", text,
                      facts->charset);
    idti_sql_into(connection, &layout->stored_key,
                  kind == IDT_KEY_TEXT ? "hex(convert(t.%K USING utf8mb4))" : "t.%K");
}

static bool match_key(sql_connection *connection, const table_facts *facts) {
    static const char *const own_types[] = {"bigint", "binary", "varbinary"};
    const sql_store *store = connection->store;
    sql_layout *layout = &connection->layout;
    const char *type = facts->key_type, *match, *stored_key = "t.%K";
    if (store->own_table && strcmp(type, own_types[store->key_kind]) != 0)
        return false;
    if (idti_sql_is_among(type, " char varchar tinytext text mediumtext longtext ")) {
        match_characters(connection, facts);
        return true;
    }
    if (store->key_kind == IDT_KEY_NUMBER && idti_sql_is_among(type, integer_types)) {
        match = "t.%K = b.k";
    } else if (store->key_kind == IDT_KEY_UUID && strcmp(type, "uuid") == 0) {
        match = "t.%K = CAST(b.k AS UUID)";
    } else if (store->key_kind != IDT_KEY_NUMBER &&
               idti_sql_is_among(type, " binary varbinary tinyblob blob ")) {
        match = "t.%K = unhex(b.k)";
        stored_key = "hex(t.%K)";
    } else {
        return false;
    }
    idti_sql_into(connection, &layout->match, match);
    idti_sql_into(connection, &layout->stored_key, stored_key);
    return true;
}

static void set_range(sql_layout *layout, const table_facts *facts) {
    static const char *const by_size[] = {"tinyint", "smallint", "mediumint", "int"};
    for (int i = 0; i < 4; i++)
        if (strcmp(facts->count_type, by_size[i]) == 0)
            layout->highest = (INT64_C(1) << (8 * (i + 1) - !facts->count_is_unsigned)) - 1;
    layout->lowest = facts->count_is_unsigned ? 0 : -layout->highest - 1;
}

static int describe(sql_connection *connection) {
    const sql_store *store = connection->store;
    sql_layout *layout = &connection->layout;
    table_facts facts = {.connection = connection};
    idti_text_add(&layout->assignment, ""); /* only what follows the sum */
    int status = query_facts(connection, &facts);
    if (status)
        return status;
    if (!*facts.name)
        return idti_sql_fail_no_table(connection);
    if (store->own_table && strcmp(facts.name, store->table) != 0)
        return idti_sql_fail_table(connection, "exists in another letter case: use a name in lower case");
    if (strcasecmp(facts.engine, "InnoDB") != 0)
        return idti_sql_fail_table(connection,
                                   "is not InnoDB, so it cannot share a transaction with the ledger");
    if (!match_key(connection, &facts))
        return idti_sql_fail_key_column(connection, facts.key_type);
    if (!idti_sql_is_among(facts.count_type, integer_types))
        return idti_sql_fail_count_column(connection, facts.count_type);

    set_range(layout, &facts);
    layout->unique = *facts.unique_index;
    layout->slow_upserts = !idti_mysql_is_mariadb(connection);
    layout->lists_keys = !idti_mysql_is_mariadb(connection) && layout->unique &&
                         idti_sql_is_among(facts.key_type, integer_types);
    if (layout->unique) /* a scan of a small table would lock all its rows */
        idti_sql_into(connection, &layout->table, " FORCE INDEX (%i)", facts.unique_index);
    idti_sql_into(connection, &layout->total, "t.%C");
    return IDT_OK;
}

/* By default the server would keep the locks of a client that has vanished for eight hours. */
static void begin(sql_connection *connection) {
    idti_sql(connection, "SET wait_timeout = %u; BEGIN;", idti_mysql_timeout_seconds(connection->store) + 1);
}

static void add_key(idti_text *script, const sql_rows *rows, size_t index, const char *opening,
                    const char *closing) {
    if (rows->keys.numbers) {
        idti_text_unsigned(script, rows->keys.numbers[index]);
        return;
    }
    idti_text_add(script, opening);
    idti_text_hex(script, rows->keys.bytes[index], rows->keys.lengths[index]);
    idti_text_add(script, closing);
}

/* The columns hold every key in full: JSON_TABLE would cut or drop a longer one in silence. */
static void add_rows(sql_connection *connection, const sql_rows *rows) {
    static const char *const types[] = {"BIGINT UNSIGNED", "VARCHAR(32) CHARACTER SET ascii",
                                        "VARCHAR(2048) CHARACTER SET ascii"};
    idti_text *script = &connection->script;
    idti_text_add(script, "JSON_TABLE('[");
    for (size_t row = 0; row < rows->count; row++) {
        size_t index = idti_sql_pick(rows, row);
        idti_text_bytes(script, ",", row > 0);
        idti_text_bytes(script, "[", rows->deltas != NULL);
        if (!rows->keys.numbers && idti_sql_key_is_unfit(connection, rows, index))
            idti_text_add(script, "[]"); /* no scalar, so NULL */
        else
            add_key(script, rows, index, "\"", "\"");
        if (rows->deltas) {
            idti_text_add(script, ",");
            idti_text_signed(script, rows->deltas[index]);
            idti_text_add(script, "]");
        }
    }
    idti_sql(connection,
             rows->deltas ? "]', '$[*]' COLUMNS (k %s PATH '$[0]', d BIGINT PATH '$[1]')) AS b"
                          : "]', '$[*]' COLUMNS (i FOR ORDINALITY, k %s PATH '$')) AS b",
             types[connection->store->key_kind]);
}

static void upsert(sql_connection *connection, const sql_rows *rows) {
    idti_text *script = &connection->script;
    idti_sql(connection, "INSERT INTO %T (item, total) VALUES ");
    for (size_t row = 0; row < rows->count; row++) {
        size_t index = idti_sql_pick(rows, row);
        idti_text_add(script, row ? ",(" : "(");
        add_key(script, rows, index, "x'", "'");
        idti_text_add(script, ",");
        idti_text_signed(script, rows->deltas[index]);
        idti_text_add(script, ")");
    }
    idti_text_add(script, " ON DUPLICATE KEY UPDATE total = total + VALUES(total)");
}

static void add_key_list(sql_connection *connection, const sql_rows *rows) {
    for (size_t row = 0; row < rows->count; row++) {
        idti_text_bytes(&connection->script, ",", row > 0);
        idti_text_unsigned(&connection->script, rows->keys.numbers[idti_sql_pick(rows, row)]);
    }
}

/* A row's delta, cut from a string of numbers of one width. The server gets at it faster than at a second
 * column of JSON. INTERVAL is an exact binary search among the keys, which ascend. */
static void add_delta(sql_connection *connection, const sql_rows *rows) {
    uint64_t bits = 0, width = 2; /* a sign and a digit */
    for (size_t row = 0; row < rows->count; row++) {
        int64_t delta = rows->deltas[idti_sql_pick(rows, row)];
        bits |= delta < 0 ? -(uint64_t)delta : (uint64_t)delta;
    }
    while (bits /= 10)
        width++;
    idti_sql(connection, "CAST(substr(_binary'");
    for (size_t row = 0; row < rows->count; row++) {
        char *field = idti_text_extend(&connection->script, width);
        if (field)
            snprintf(field, width + 1, "%0*lld", (int)width,
                     (long long)rows->deltas[idti_sql_pick(rows, row)]);
    }
    if (connection->layout.lists_keys) {
        idti_sql(connection, "', (INTERVAL(t.%K, ");
        add_key_list(connection, rows);
        idti_sql(connection, ")");
    } else {
        idti_sql(connection, "', (b.i");
    }
    idti_sql(connection, " - 1) * %u + 1, %u) AS SIGNED)%s", width, width,
             connection->layout.assignment.data);
}

/* Below a second, the only lock time-out is none at all. It also keeps us out of deadlocks, whose victim
 * would be the smaller transaction: an editor's. */
static void update(sql_connection *connection, const sql_rows *rows) {
    const sql_layout *layout = &connection->layout;
    const sql_store *store = connection->store;
    sql_rows keys = *rows;
    keys.deltas = NULL;
    bool may_wait = store->own_table || rows->count == 1 || store->lock_timeout_ms >= 1000;
    if (!may_wait && idti_mysql_is_mariadb(connection))
        idti_sql(connection, "SET STATEMENT innodb_lock_wait_timeout = 0 FOR ");
    else if (!may_wait)
        idti_sql(connection, "SELECT count(*) FROM %r STRAIGHT_JOIN %s ON %s FOR UPDATE OF t NOWAIT;", &keys,
                 layout->table.data, layout->match.data);
    if (!layout->lists_keys) {
        idti_sql(connection, "UPDATE %r STRAIGHT_JOIN %s ON %s SET t.%C = coalesce(t.%C, 0) + ", &keys,
                 layout->table.data, layout->match.data);
        add_delta(connection, rows);
        return;
    }
    /* A join would look each row up twice. Past that memory limit, the server would scan the whole table. */
    idti_sql(connection, "SET range_optimizer_max_mem_size = 0; UPDATE %s SET t.%C = coalesce(t.%C, 0) + ",
             layout->table.data);
    add_delta(connection, rows);
    idti_sql(connection, " WHERE t.%K IN (");
    add_key_list(connection, rows);
    idti_sql(connection, ")");
}

static const sql_dialect dialect = {
    .name = "MySQL",
    .part_keys = 10000,
    .connect = idti_mysql_connect,
    .run = idti_mysql_run,
    .disconnect = idti_mysql_disconnect,
    .free_address = idti_mysql_free_address,
    .describe = describe,
    .begin = begin,
    .rows = add_rows,
    .upsert = upsert,
    .update = update,
    .commit = "COMMIT; SET wait_timeout = DEFAULT",
    .rollback = "ROLLBACK; SET wait_timeout = DEFAULT",
    .before_create = "",
    .after_create = "",
    .join = "STRAIGHT_JOIN",
    .on_conflict = "ON DUPLICATE KEY UPDATE",
    .now_ms = "(timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6)) DIV 1000)",
    .greatest = "greatest",
    .exact_sum = {"", " + ", ""},
    .hex = "hex(%s)",
    .key_bytes = {"b.k", "unhex(b.k)", "unhex(b.k)"},
    .identifier_quote = '`',
    .string_opening = "'",
    .backslash_escapes = true,
    .key_types = {"BIGINT UNSIGNED", "BINARY(16)", "VARBINARY(1024)"},
    .label_type = "VARBINARY(767)",
    .text_type = "LONGBLOB",
    .bytes_type = "VARBINARY(1024)",
    .unsigned_type = "BIGINT UNSIGNED",
    .serial_type = "BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY",
    .table_options = " ENGINE = InnoDB ROW_FORMAT = DYNAMIC",
    .byte_key_options = " ENGINE = InnoDB ROW_FORMAT = DYNAMIC",
};

int idt_mysql_open(const char *url, const idt_store_options *options, idt_store **store) {
    if (!store)
        return idti_fail_null("store");
    *store = NULL;
    void *address;
    int status = idti_mysql_address(url, &address);
    return status ? status : idti_sql_open(&dialect, address, options, store);
}
