/* PostgreSQL's dialect. Settings are all SET LOCAL and nothing is prepared, so that a pooler may give each
 * transaction another session. */
#include <idtally/postgres.h>

#include "adaptors/postgres/client.h"

typedef struct table_facts {
    char kind[2], key_type[64], key_cast[160], count_type[64];
    bool unique;
} table_facts;

static void read_facts(void *argument, const char *const *values) {
    table_facts *facts = argument;
    snprintf(facts->kind, sizeof facts->kind, "%s", values[0]);
    snprintf(facts->key_type, sizeof facts->key_type, "%s", values[1]);
    snprintf(facts->key_cast, sizeof facts->key_cast, "%s", values[2]);
    snprintf(facts->count_type, sizeof facts->count_type, "%s", values[3]);
    facts->unique = *values[4] == 't';
}

/* A domain counts as its base type. The type to cast to has no length, which would cut keys short. */
static int query_facts(sql_connection *connection, table_facts *facts) {
    static const char base_type[] =
        "(SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE oid END FROM pg_type "
        "WHERE oid = %s.atttypid)";
    const sql_store *store = connection->store;
    idti_sql_begin_read(connection);
    idti_sql(connection, "SELECT r.relkind, (SELECT typname FROM pg_type WHERE oid = ");
    idti_sql(connection, base_type, "k");
    idti_sql(connection, "), format_type(");
    idti_sql(connection, base_type, "k");
    idti_sql(connection, ", -1), (SELECT typname FROM pg_type WHERE oid = ");
    idti_sql(connection, base_type, "c");
    idti_sql(connection,
             "), EXISTS (SELECT FROM pg_index WHERE indrelid = r.oid AND indisunique AND indisvalid AND "
             "indnkeyatts = 1 AND indkey[0] = k.attnum AND indpred IS NULL) FROM pg_class AS r "
             "LEFT JOIN pg_attribute AS k ON k.attrelid = r.oid AND k.attname = %q "
             "LEFT JOIN pg_attribute AS c ON c.attrelid = r.oid AND c.attname = %q "
             "WHERE r.oid = to_regclass(concat_ws('.', quote_ident(nullif(%q, '')), quote_ident(%q)))",
             store->key_column, store->count_column, store->schema ? store->schema : "", store->table);
    return idti_sql_run(connection, read_facts, facts);
}

#define UNSIGNED_KEY "(b.k + CASE WHEN b.k < 0 THEN 18446744073709551616 ELSE 0 END)"

/* Each `match` takes the column's type, as often as it likes up to three times. */
static const struct key_form {
    uint32_t kind;
    const char *types, *match, *stored_key;
} key_forms[] = {
    {IDT_KEY_NUMBER, " int2 int4 int8 ", "t.%K = b.k AND b.k >= 0", "t.%K"},
    {IDT_KEY_NUMBER, " numeric ", "t.%K = " UNSIGNED_KEY, "t.%K"},
    {IDT_KEY_NUMBER, " text varchar bpchar citext ", "t.%K = " UNSIGNED_KEY "::text::%s", "t.%K::text"},
    {IDT_KEY_UUID, " uuid ", "t.%K = b.k", "t.%K"},
    {IDT_KEY_UUID, " bytea ", "t.%K = uuid_send(b.k)", "encode(t.%K, 'hex')"},
    {IDT_KEY_UUID, " text varchar bpchar citext ",
     "t.%K IN (b.k::text::%s, upper(b.k::text)::%s, replace(b.k::text, '-', '')::%s)", "t.%K::text"},
    {IDT_KEY_TEXT, " bytea ", "t.%K = b.k", "encode(t.%K, 'hex')"},
    {IDT_KEY_TEXT, " text varchar bpchar citext ", "t.%K = convert_from(b.k, 'UTF8')::%s",
     "encode(convert_to(t.%K::text, 'UTF8'), 'hex')"},
};

static const struct key_form *find_key_form(const sql_store *store, const char *type) {
    if (store->own_table && strcmp(type, store->dialect->key_types[store->key_kind]) != 0)
        return NULL;
    for (size_t i = 0; i < sizeof key_forms / sizeof key_forms[0]; i++)
        if (key_forms[i].kind == store->key_kind && idti_sql_is_among(type, key_forms[i].types))
            return &key_forms[i];
    return NULL;
}

static int describe(sql_connection *connection) {
    const sql_store *store = connection->store;
    table_facts facts = {};
    int status = query_facts(connection, &facts);
    if (status)
        return status;
    if (!*facts.kind)
        return idti_sql_fail_no_table(connection);
    if (!idti_sql_is_among(facts.kind, " r p "))
        return idti_sql_fail_table(connection, "is a view or a foreign table");
    const struct key_form *form = find_key_form(store, facts.key_type);
    if (!form)
        return idti_sql_fail_key_column(connection, facts.key_type);
    if (!idti_sql_is_among(facts.count_type, " int2 int4 int8 numeric "))
        return idti_sql_fail_count_column(connection, facts.count_type);

    sql_layout *layout = &connection->layout;
    layout->unique = facts.unique;
    layout->utf8_only = layout->no_nul =
        store->key_kind == IDT_KEY_TEXT && strcmp(facts.key_type, "bytea") != 0;
    layout->highest = strcmp(facts.count_type, "int2") == 0   ? INT16_MAX
                      : strcmp(facts.count_type, "int4") == 0 ? INT32_MAX
                                                              : INT64_MAX;
    layout->lowest = -layout->highest - 1;
    idti_sql_into(connection, &layout->match, store->own_table ? "t.%K = b.k" : form->match, facts.key_cast,
                  facts.key_cast, facts.key_cast);
    idti_sql_into(connection, &layout->stored_key, form->stored_key);
    idti_sql_into(connection, &layout->total, "t.%C");
    idti_sql_into(connection, &layout->assignment, "%C = (coalesce(t.%C, 0) + b.d)::int8");
    return IDT_OK;
}

/* The server ends a transaction whose client has vanished. A commit that it has acknowledged must last, even
 * where the database's default says otherwise. */
static void begin(sql_connection *connection) {
    uint64_t timeout_ms = connection->store->timeout_ms;
    idti_sql(connection,
             "BEGIN ISOLATION LEVEL read committed; SET LOCAL statement_timeout = %u; "
             "SET LOCAL idle_in_transaction_session_timeout = %u; SET LOCAL jit = off; "
             "SELECT WHERE CASE current_setting('synchronous_commit') WHEN 'off' "
             "THEN set_config('synchronous_commit', 'on', true) IS NULL END;",
             timeout_ms, timeout_ms);
}

static void add_key(sql_connection *connection, const sql_rows *rows, size_t index) {
    idti_text *script = &connection->script;
    if (rows->keys.numbers) {
        idti_text_signed(script, (int64_t)rows->keys.numbers[index]);
    } else if (idti_sql_key_is_unfit(connection, rows, index)) {
        idti_text_add(script, "NULL");
    } else {
        if (connection->store->key_kind == IDT_KEY_TEXT)
            idti_text_add(script, "\\\\x");
        idti_text_hex(script, rows->keys.bytes[index], rows->keys.lengths[index]);
    }
}

static void add_rows(sql_connection *connection, const sql_rows *rows) {
    const sql_store *store = connection->store;
    idti_text *script = &connection->script;
    idti_text_add(script, "unnest($${");
    for (size_t row = 0; row < rows->count; row++) {
        idti_text_bytes(script, ",", row > 0);
        add_key(connection, rows, idti_sql_pick(rows, row));
    }
    idti_sql(connection, "}$$::%s[]", store->dialect->key_types[store->key_kind]);
    if (!rows->deltas) {
        idti_text_add(script, ") WITH ORDINALITY AS b(k, i)");
        return;
    }
    idti_text_add(script, ", '{");
    for (size_t row = 0; row < rows->count; row++) {
        idti_text_bytes(script, ",", row > 0);
        idti_text_signed(script, rows->deltas[idti_sql_pick(rows, row)]);
    }
    idti_text_add(script, "}'::int8[]) AS b(k, d)");
}

static void upsert(sql_connection *connection, const sql_rows *rows) {
    idti_sql(connection,
             "INSERT INTO %T AS t (item, total) SELECT b.k, b.d FROM %r "
             "ON CONFLICT (item) DO UPDATE SET total = t.total + excluded.total",
             rows);
}

/* Left to choose, the planner joins batches of different sizes in different orders, and they deadlock. */
static void update(sql_connection *connection, const sql_rows *rows) {
    const sql_layout *layout = &connection->layout;
    if (rows->count > 1)
        idti_sql(connection, "SET LOCAL lock_timeout = %u;", (uint64_t)connection->store->lock_timeout_ms);
    if (layout->unique)
        idti_sql(connection, "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; "
                             "SET LOCAL enable_seqscan = off;");
    idti_sql(connection, "UPDATE %T AS t SET %s FROM %r WHERE %s", layout->assignment.data, rows,
             layout->match.data);
}

static const sql_dialect dialect = {
    .name = "PostgreSQL",
    .part_keys = 10000,
    .connect = idti_postgres_connect,
    .run = idti_postgres_run,
    .disconnect = idti_postgres_disconnect,
    .free_address = idti_postgres_free_address,
    .describe = describe,
    .begin = begin,
    .rows = add_rows,
    .upsert = upsert,
    .update = update,
    .commit = "COMMIT",
    .rollback = "ROLLBACK",
    .before_read = "SET LOCAL statement_timeout = %u; SET LOCAL jit = off;",
    /* Two CREATE TABLE IF NOT EXISTS at once collide. The number spells "idtally". */
    .before_create = "BEGIN ISOLATION LEVEL read committed; SELECT pg_advisory_xact_lock(29665323568098425);",
    .after_create = "COMMIT",
    .join = "JOIN",
    .on_conflict = "ON CONFLICT (%s) DO UPDATE SET",
    .now_ms = "(extract(epoch FROM clock_timestamp()) * 1000)::int8",
    .greatest = "greatest",
    .exact_sum = {"", " + ", ""},
    .hex = "encode(%s, 'hex')",
    .key_bytes = {"b.k", "uuid_send(b.k)", "b.k"},
    .identifier_quote = '"',
    .string_opening = "E'",
    .backslash_escapes = true,
    .key_types = {"int8", "uuid", "bytea"},
    .label_type = "text COLLATE \"C\"",
    .text_type = "text",
    .bytes_type = "bytea",
    .unsigned_type = "int8",
    .serial_type = "int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    /* Room on the page for a row's next version spares the index. */
    .table_options = " WITH (fillfactor = 70)",
    .byte_key_options = " WITH (fillfactor = 70)",
};

int idt_postgres_open(const char *url, const idt_store_options *options, idt_store **store) {
    if (!store)
        return idti_fail_null("store");
    *store = NULL;
    void *address;
    int status = idti_postgres_address(url, &address);
    return status ? status : idti_sql_open(&dialect, address, options, store);
}
