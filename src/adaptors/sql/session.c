/* Connections: made when needed, and made again after anything unexpected.
 *
 * Every body may run twice with no harm, because after a lost reply nobody knows whether it ran. */
#include <stdlib.h>

#include "adaptors/common/wait.h"
#include "adaptors/sql/sql.h"

enum {
    MOST_LOSSES = 3,
    SCRIPT_BUDGET = 4 << 20,
    SCRIPT_KEPT = 64 << 10
};

static void disconnect(sql_connection *connection) {
    if (connection->client)
        connection->store->dialect->disconnect(connection);
    connection->client = NULL;
    connection->format_checked = connection->described = false;
}

void idti_sql_connection_free(sql_connection *connection) {
    if (!connection)
        return;
    disconnect(connection);
    sql_layout *layout = &connection->layout;
    idti_text *texts[] = {&connection->script, &layout->table, &layout->match,
                          &layout->stored_key, &layout->total, &layout->assignment};
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++)
        idti_text_free(texts[i]);
    free(connection);
}

static int make_ready(sql_connection *connection, sql_role role, bool create) {
    bool uses_totals = role == SQL_APPLY || role == SQL_READ;
    int status = IDT_OK;
    if (!connection->client) {
        connection->script_budget = SCRIPT_BUDGET;
        status = connection->store->dialect->connect(connection);
        if (status) {
            disconnect(connection);
            return status;
        }
    }
    if (create)
        status = idti_sql_create_tables(connection, uses_totals);
    if (!status && !connection->format_checked)
        status = idti_sql_check_format(connection);
    if (!status && uses_totals && !connection->described)
        status = idti_sql_describe(connection);
    return status;
}

/* Leaves no transaction open, and the error as it was. */
static void clean_up(sql_connection *connection, sql_fault fault) {
    char message[IDTI_ERROR_SIZE];
    snprintf(message, sizeof message, "%s", idt_last_error());
    idti_text_clear(&connection->script);
    bool usable = connection->client && fault != SQL_FAULT_OTHER && fault != SQL_FAULT_LOST;
    if (usable) {
        idti_sql(connection, "%s", connection->store->dialect->rollback);
        usable = !idti_sql_run(connection, NULL, NULL);
    }
    if (!usable)
        disconnect(connection);
    idt_set_error(IDT_OK, message);
}

static int run_with_retries(sql_connection *connection, sql_role role, sql_body *body, void *argument) {
    unsigned losses = 0, waits = 0;
    bool create = false;
    for (;;) {
        connection->fault = SQL_FAULT_OTHER;
        int status = make_ready(connection, role, create);
        if (!status)
            status = body(connection, argument);
        if (!status)
            return IDT_OK;
        sql_fault fault = connection->fault;
        clean_up(connection, fault);
        if (fault == SQL_FAULT_MISSING && !create) {
            create = true;
            connection->described = false;
        } else if (fault == SQL_FAULT_LOCKED) {
            if (!idti_back_off(waits++, connection->deadline))
                return idti_fail(IDT_ERR_TIMEOUT, "%s (gave up after %u ms)", idt_last_error(),
                                 connection->store->timeout_ms);
        } else if (fault != SQL_FAULT_LOST || losses == MOST_LOSSES ||
                   !idti_back_off(losses++, connection->deadline)) {
            return status;
        }
    }
}

int idti_sql_call(sql_store *store, sql_role role, sql_body *body, void *argument) {
    uint64_t deadline = idti_deadline_in(store->timeout_ms);
    void **slot;
    int status = idti_pool_take(&store->pools[role], deadline, &slot);
    if (status)
        return status;
    if (!*slot)
        *slot = calloc(1, sizeof(sql_connection));
    sql_connection *connection = *slot;
    if (connection) {
        connection->store = store;
        connection->deadline = deadline;
        status = run_with_retries(connection, role, body, argument);
        if (connection->script.capacity > SCRIPT_KEPT)
            idti_text_free(&connection->script);
    } else {
        status = idti_fail_memory();
    }
    idti_pool_give(&store->pools[role], slot);
    return status;
}
