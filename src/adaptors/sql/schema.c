/* Our tables, their format, and what is wrong with a table that we are given. docs/stores.md describes them.
 *
 * Tables are created only after a statement has missed one, so that an account without the right to create
 * tables works once they exist. */
#include "adaptors/sql/sql.h"

static const uint64_t FORMAT = 1;

static void add_shared_tables(sql_connection *connection) {
    const sql_dialect *types = connection->store->dialect;
    const char *label = types->label_type;
    idti_sql(
        connection,
        "CREATE TABLE IF NOT EXISTS idtally__sources (destination %s NOT NULL, source %s NOT NULL, "
        "applied %s NOT NULL, newest_id %s NOT NULL, blind_ms BIGINT NOT NULL, touched_ms BIGINT NOT NULL, "
        "PRIMARY KEY (destination, source))%s;",
        label, label, types->text_type, label, types->table_options);
    idti_sql(connection,
             "CREATE TABLE IF NOT EXISTS idtally__parts (destination %s NOT NULL, source %s NOT NULL, "
             "batch_id %s NOT NULL, parts BIGINT NOT NULL, part BIGINT NOT NULL, keys_done BIGINT NOT NULL, "
             "last_key %s NOT NULL, finished SMALLINT NOT NULL, unsure SMALLINT NOT NULL, "
             "PRIMARY KEY (destination, source, batch_id, parts, part))%s;",
             label, label, label, types->text_type, types->table_options);
    idti_sql(connection,
             "CREATE TABLE IF NOT EXISTS idtally__rejects (id %s, destination %s NOT NULL, "
             "batch_id %s NOT NULL, number_key %s, byte_key %s, delta BIGINT NOT NULL, "
             "reason SMALLINT NOT NULL, time_ms BIGINT NOT NULL, UNIQUE (destination, id))%s;",
             types->serial_type, label, label, types->unsigned_type, types->bytes_type, types->table_options);
    idti_sql(connection,
             "CREATE TABLE IF NOT EXISTS idtally__leases (pool %s NOT NULL, worker BIGINT NOT NULL, "
             "owner BIGINT NOT NULL, fence BIGINT NOT NULL, expires_ms BIGINT NOT NULL, "
             "ceiling_ms BIGINT NOT NULL, PRIMARY KEY (pool, worker))%s;",
             label, types->table_options);
    idti_sql(connection,
             "CREATE TABLE IF NOT EXISTS idtally__sequences (name %s NOT NULL PRIMARY KEY, "
             "last_number BIGINT NOT NULL)%s;",
             label, types->table_options);
    /* Last, because MySQL commits each of these: a version means that the rest is there. */
    idti_sql(connection,
             "CREATE TABLE IF NOT EXISTS idtally__format (version BIGINT NOT NULL PRIMARY KEY)%s;"
             "INSERT INTO idtally__format (version) VALUES (%u) %c version = %u;",
             types->table_options, FORMAT, "version", FORMAT);
}

int idti_sql_create_tables(sql_connection *connection, bool with_totals) {
    const sql_store *store = connection->store;
    const sql_dialect *dialect = store->dialect;
    idti_sql(connection, "%s", dialect->before_create);
    add_shared_tables(connection);
    if (with_totals && store->own_table)
        idti_sql(connection,
                 "CREATE TABLE IF NOT EXISTS %T (item %s NOT NULL PRIMARY KEY, total BIGINT NOT NULL)%s;",
                 dialect->key_types[store->key_kind],
                 store->key_kind == IDT_KEY_NUMBER ? dialect->table_options : dialect->byte_key_options);
    idti_sql(connection, "%s", dialect->after_create);
    return idti_sql_run(connection, NULL, NULL);
}

static void read_version(void *version, const char *const *values) {
    *(uint64_t *)version = idti_sql_number(values[0]);
}

int idti_sql_check_format(sql_connection *connection) {
    uint64_t version = 0;
    idti_sql_begin_read(connection);
    idti_sql(connection, "SELECT max(version) FROM idtally__format");
    int status = idti_sql_run(connection, read_version, &version);
    if (status)
        return status;
    if (!version)
        return idti_sql_fail(connection, SQL_FAULT_MISSING, "idtally__format is empty");
    if (version > FORMAT)
        return idti_fail(IDT_ERR_STORE,
                         "%s: the idtally tables have format %llu, newer than idtally %s reads",
                         connection->store->dialect->name, (unsigned long long)version, IDT_VERSION);
    connection->format_checked = true;
    return IDT_OK;
}

int idti_sql_describe(sql_connection *connection) {
    sql_layout *layout = &connection->layout;
    idti_text *texts[] = {&layout->table, &layout->match, &layout->stored_key, &layout->total,
                          &layout->assignment};
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++)
        idti_text_clear(texts[i]);
    layout->lowest = INT64_MIN;
    layout->highest = INT64_MAX;
    layout->unique = layout->slow_upserts = layout->utf8_only = layout->no_nul = false;
    idti_sql_into(connection, &layout->table, "%T AS t");
    int status = connection->store->dialect->describe(connection);
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++)
        if (!status && texts[i]->failed)
            status = idti_fail_memory();
    connection->described = !status;
    return status;
}

int idti_sql_fail_table(sql_connection *connection, const char *why) {
    const sql_store *store = connection->store;
    return idti_fail(IDT_ERR_STORE, "%s: the table \"%s%s%s\" %s", store->dialect->name,
                     store->schema ? store->schema : "", store->schema ? "." : "", store->table, why);
}

int idti_sql_fail_no_table(sql_connection *connection) {
    if (connection->store->own_table)
        connection->fault = SQL_FAULT_MISSING;
    return idti_sql_fail_table(connection, "does not exist");
}

static int fail_column(sql_connection *connection, const char *column, const char *type, const char *need) {
    char why[IDTI_ERROR_SIZE];
    if (*type)
        snprintf(why, sizeof why, "has \"%s\" of type %s, which does not suit %s", column, type, need);
    else
        snprintf(why, sizeof why, "has no column \"%s\"", column);
    return idti_sql_fail_table(connection, why);
}

int idti_sql_fail_key_column(sql_connection *connection, const char *type) {
    static const char *const needs[] = {"the key kind number", "the key kind UUID", "the key kind text"};
    return fail_column(connection, connection->store->key_column, type, needs[connection->store->key_kind]);
}

int idti_sql_fail_count_column(sql_connection *connection, const char *type) {
    return fail_column(connection, connection->store->count_column, type, "an exact count");
}
