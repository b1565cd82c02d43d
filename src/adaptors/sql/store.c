/* Opening and closing an SQL store. */
#include <stdlib.h>
#include <strings.h>

#include "adaptors/sql/sql.h"
#include "store/store_options.h"

enum {
    IDENTIFIER_MAX = 64,
    PART_KEYS_MAX = 1000000
};

static void close_store(void *context) {
    sql_store *store = context;
    for (size_t role = 0; role < SQL_ROLES; role++)
        for (size_t i = 0; i < store->pools[role].size; i++)
            idti_sql_connection_free(store->pools[role].slots[i]);
    store->dialect->free_address(store->address);
    free(store->schema);
    free(store->table);
    free(store->key_column);
    free(store->count_column);
    idti_text_free(&store->destination);
    free(store);
}

/* No client can free a connection without ending the parent's session, and another thread may have been in
 * the middle of a call. So the store is set aside, where leak checkers can see it. */
static void abandon_store(void *context) {
    static _Atomic(sql_store *) abandoned;
    sql_store *store = context;
    store->next_abandoned = atomic_exchange(&abandoned, store);
}

static int check_identifier(const char *what, const char *name, size_t length) {
    if (!length || length > IDENTIFIER_MAX)
        return idti_fail(IDT_ERR_ARGUMENT, "the name of the %s must be 1 to %d bytes, not \"%.80s\"", what,
                         IDENTIFIER_MAX, name);
    return IDT_OK;
}

static int name_own_table(sql_store *store, const idt_store_options *options) {
    if (options->key_column || options->count_column)
        return idti_fail(IDT_ERR_ARGUMENT, "key_column and count_column need a table");
    store->own_table = true;
    if (asprintf(&store->table, "idtally_%s", options->name) < 0)
        store->table = NULL;
    store->key_column = strdup("item");
    store->count_column = strdup("total");
    return IDT_OK;
}

static int name_users_table(sql_store *store, const idt_store_options *options) {
    if (!options->key_column || !options->count_column)
        return idti_fail(IDT_ERR_ARGUMENT, "a table needs a key_column and a count_column");
    if (strcasecmp(options->key_column, options->count_column) == 0)
        return idti_fail(IDT_ERR_ARGUMENT, "key_column and count_column are the same column");
    const char *dot = strchr(options->table, '.'), *table = dot ? dot + 1 : options->table;
    int status = check_identifier("table", table, strlen(table));
    if (!status && dot)
        status = check_identifier("schema", options->table, (size_t)(dot - options->table));
    if (!status)
        status = check_identifier("key column", options->key_column, strlen(options->key_column));
    if (!status)
        status = check_identifier("count column", options->count_column, strlen(options->count_column));
    if (status)
        return status;
    if (dot && !(store->schema = strndup(options->table, (size_t)(dot - options->table))))
        return idti_fail_memory();
    store->table = strdup(table);
    store->key_column = strdup(options->key_column);
    store->count_column = strdup(options->count_column);

    /* Without schema or letter case, so that two spellings of one column share their ledger. */
    idti_text *destination = &store->destination;
    size_t start = destination->length;
    const char *pieces[] = {"/", table, "/", options->count_column};
    for (size_t i = 0; i < sizeof pieces / sizeof pieces[0]; i++)
        idti_text_add(destination, pieces[i]);
    for (size_t i = start; i < destination->length; i++)
        if (destination->data[i] >= 'A' && destination->data[i] <= 'Z')
            destination->data[i] += 'a' - 'A';
    return IDT_OK;
}

static int configure(sql_store *store, const idt_store_options *options) {
    static const unsigned connections[SQL_ROLES] = {
        [SQL_APPLY] = 4, [SQL_READ] = IDTI_POOL_MAX, [SQL_LEASE] = 2, [SQL_SEQUENCE] = 4};
    if (options->part_keys > PART_KEYS_MAX)
        return idti_fail(IDT_ERR_ARGUMENT, "part_keys is at most %d", PART_KEYS_MAX);
    store->key_kind = options->key_kind;
    store->timeout_ms = options->timeout_ms < INT32_MAX ? options->timeout_ms : INT32_MAX;
    store->lock_timeout_ms =
        options->lock_timeout_ms < store->timeout_ms ? options->lock_timeout_ms : store->timeout_ms;
    store->part_keys = options->part_keys ? options->part_keys : store->dialect->part_keys;
    store->part_limit = store->part_keys;
    for (size_t role = 0; role < SQL_ROLES; role++)
        idti_pool_init(&store->pools[role], connections[role]);
    idti_text_add(&store->destination, options->name);
    int status = options->table ? name_users_table(store, options) : name_own_table(store, options);
    if (!status && (!store->table || !store->key_column || !store->count_column || store->destination.failed))
        return idti_fail_memory();
    return status;
}

int idti_sql_open(const sql_dialect *dialect, void *address, const idt_store_options *options,
                  idt_store **store) {
    static const idt_store_functions functions = {.size = sizeof functions,
                                                  .apply = idti_sql_apply,
                                                  .totals = idti_sql_totals,
                                                  .scan = idti_sql_scan,
                                                  .rejects = idti_sql_rejects,
                                                  .remove_rejects = idti_sql_remove_rejects,
                                                  .lease_take = idti_sql_lease_take,
                                                  .lease_renew = idti_sql_lease_renew,
                                                  .reserve = idti_sql_reserve,
                                                  .close = close_store,
                                                  .abandon = abandon_store};
    sql_store *made = calloc(1, sizeof *made);
    if (!made) {
        dialect->free_address(address);
        return idti_fail_memory();
    }
    made->dialect = dialect;
    made->address = address;
    idt_store_options settings;
    int status = idti_store_options_read(&settings, options);
    if (!status)
        status = configure(made, &settings);
    if (!status)
        status = idt_store_open(&functions, made, &settings, store);
    if (status)
        close_store(made);
    return status;
}
