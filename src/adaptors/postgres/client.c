/* libpq's own time-outs do not end a wait on a frozen server, so it runs without blocking under our poll. */
#include "adaptors/postgres/client.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include <libpq-fe.h>

#include "adaptors/common/url.h"
#include "adaptors/common/wait.h"

void idti_postgres_free_address(void *address) {
    explicit_bzero(address, strlen(address));
    free(address);
}

/* libpq's own message would quote the URL. It also takes what follows a bare @ or / in a password for the
 * host or the database, and quotes that when it cannot connect. */
static int check_url(const char *url) {
    PQconninfoOption *parsed = PQconninfoParse(url, NULL);
    if (!parsed)
        return idti_fail(IDT_ERR_ARGUMENT, "malformed URL: libpq cannot read it as postgresql://... or as "
                                           "name=value pairs, or does not know one of its parameters");
    PQconninfoFree(parsed);
    if (strncmp(url, "postgres", 8) != 0 || !strstr(url, "://"))
        return IDT_OK;
    const char *user = strstr(url, "://") + 3, *end = user + strcspn(user, "@/");
    if (*end && strchr(end + 1, '@'))
        return idti_fail(IDT_ERR_ARGUMENT, "malformed URL: write @ and / in a password or parameter as %%40 "
                                           "and %%2F");
    return IDT_OK;
}

int idti_postgres_address(const char *url, void **address) {
    char *copy;
    int status = idti_url_tidy(url, &copy);
    if (status)
        return status;
    status = check_url(copy);
    if (status)
        idti_postgres_free_address(copy);
    else
        *address = copy;
    return status;
}

static void ignore_notice(void *argument, const char *message) {
    (void)argument, (void)message;
}

int idti_postgres_connect(sql_connection *connection) {
    /* Half the time, so that a second host of the URL gets its turn when the first is unreachable. */
    char patience[16];
    snprintf(patience, sizeof patience, "%u", connection->store->timeout_ms / 2);
    /* The URL overrides what stands before it, and not what stands after. */
    const char *names[] = {"tcp_user_timeout", "fallback_application_name", "dbname", "client_encoding",
                           NULL};
    const char *values[] = {patience, "idtally", connection->store->address, "UTF8", NULL};
    PGconn *client = connection->client = PQconnectStartParams(names, values, 1);
    if (!client)
        return idti_fail_memory();
    PQsetNoticeProcessor(client, ignore_notice, NULL);
    PostgresPollingStatusType state =
        PQstatus(client) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    for (; state != PGRES_POLLING_OK && state != PGRES_POLLING_FAILED; state = PQconnectPoll(client))
        if (!idti_wait_for(PQsocket(client), state == PGRES_POLLING_READING ? POLLIN : POLLOUT,
                           connection->deadline))
            return idti_sql_fail_timeout(connection);
    if (state == PGRES_POLLING_FAILED || PQsetnonblocking(client, 1))
        return idti_sql_fail(connection, SQL_FAULT_OTHER, PQerrorMessage(client));
    return IDT_OK;
}

void idti_postgres_disconnect(sql_connection *connection) {
    /* In mid-request the server must see the end now, even if a forked child has a copy of the socket. */
    if (PQtransactionStatus(connection->client) == PQTRANS_ACTIVE)
        shutdown(PQsocket(connection->client), SHUT_RDWR);
    PQfinish(connection->client);
}

static sql_fault fault_of(const char *state) {
    static const struct {
        const char *prefix;
        sql_fault fault;
    } faults[] = {{"08", SQL_FAULT_LOST},       {"57P", SQL_FAULT_LOST},     {"25P03", SQL_FAULT_LOST},
                  {"40", SQL_FAULT_LOCKED},     {"55P03", SQL_FAULT_LOCKED}, {"42P01", SQL_FAULT_MISSING},
                  {"22003", SQL_FAULT_RANGE},   {"22", SQL_FAULT_REFUSED},   {"23", SQL_FAULT_REFUSED},
                  {"P0001", SQL_FAULT_REFUSED}, {"P0004", SQL_FAULT_REFUSED}};
    for (size_t i = 0; i < sizeof faults / sizeof faults[0]; i++)
        if (strncmp(state, faults[i].prefix, strlen(faults[i].prefix)) == 0)
            return faults[i].fault;
    return SQL_FAULT_OTHER;
}

static int fail_lost(sql_connection *connection) {
    return idti_sql_fail(connection, SQL_FAULT_LOST, PQerrorMessage(connection->client));
}

static int take_result(sql_connection *connection, PGresult *result, sql_on_row *on_row, void *argument) {
    ExecStatusType kind = PQresultStatus(result);
    if (kind == PGRES_COMMAND_OK) {
        connection->matched += idti_sql_number(PQcmdTuples(result));
    } else if (kind == PGRES_SINGLE_TUPLE || kind == PGRES_TUPLES_OK) {
        for (int row = 0; on_row && row < PQntuples(result); row++) {
            const char *values[SQL_MAX_COLUMNS];
            for (int i = 0; i < PQnfields(result) && i < SQL_MAX_COLUMNS; i++)
                values[i] = PQgetvalue(result, row, i);
            on_row(argument, values);
        }
    } else {
        const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
        const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        if (!state || !message)
            return fail_lost(connection);
        int status = idti_sql_fail(connection, fault_of(state), message);
        return strcmp(state, "57014") == 0 ? IDT_ERR_TIMEOUT : status;
    }
    return IDT_OK;
}

static int await_result(sql_connection *connection) {
    PGconn *client = connection->client;
    while (PQisBusy(client)) {
        int unsent = PQflush(client);
        if (unsent < 0)
            return fail_lost(connection);
        if (!PQisBusy(client)) /* sending reads too */
            break;
        if (!idti_wait_for(PQsocket(client), unsent ? POLLIN | POLLOUT : POLLIN, connection->deadline))
            return idti_sql_fail_timeout(connection);
        if (!PQconsumeInput(client))
            return fail_lost(connection);
    }
    return IDT_OK;
}

/* The server skips the rest of a script after an error, so a COMMIT never meets a failed transaction. */
int idti_postgres_run(sql_connection *connection, sql_on_row *on_row, void *argument) {
    PGconn *client = connection->client;
    if (!PQsendQuery(client, connection->script.data))
        return fail_lost(connection);
    PQsetSingleRowMode(client);
    for (int status = IDT_OK;;) {
        int broken = await_result(connection);
        PGresult *result = broken ? NULL : PQgetResult(client);
        if (!result)
            return broken ? broken : status;
        if (!status)
            status = take_result(connection, result, on_row, argument);
        PQclear(result);
    }
}
