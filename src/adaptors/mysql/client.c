/* The client's own time-outs are whole seconds and start anew with each packet, so it runs without blocking
 * under our poll. */
#include "adaptors/mysql/client.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>

#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>

#include "adaptors/common/url.h"
#include "adaptors/common/wait.h"

typedef enum tls_mode {
    TLS_DISABLED,
    TLS_PREFERRED,
    TLS_REQUIRED,
    TLS_VERIFY_IDENTITY
} tls_mode;

typedef struct mysql_address {
    idti_url url;
    tls_mode tls;
} mysql_address;

enum {
    STACK_SIZE = 512 << 10, /* the resolver and TLS run on it */
    PACKET_SLACK = 8 << 10,
    /* MySQL's numbers, which MariaDB's header lacks. */
    MYSQL_LOCK_NOWAIT = 3572,
    MYSQL_CHECK_VIOLATED = 3819,
    MYSQL_CANNOT_CONVERT = 3854,
    MYSQL_IDLE_TOO_LONG = 4031
};

static int read_tls_mode(mysql_address *address) {
    static const char *const names[] = {"DISABLED", "PREFERRED", "REQUIRED", "VERIFY_IDENTITY"};
    const char *mode = idti_url_parameter(&address->url, "ssl-mode");
    bool has_ca = idti_url_parameter(&address->url, "ssl-ca");
    bool has_certificate = idti_url_parameter(&address->url, "ssl-cert");
    address->tls = has_ca ? TLS_VERIFY_IDENTITY : has_certificate ? TLS_REQUIRED : TLS_PREFERRED;
    for (tls_mode given = TLS_DISABLED; mode && given <= TLS_VERIFY_IDENTITY; given++) {
        if (strcasecmp(mode, names[given]) != 0)
            continue;
        if (has_ca && given != TLS_VERIFY_IDENTITY)
            return idti_fail(IDT_ERR_ARGUMENT, "ssl-ca would go unused: it needs ssl-mode=VERIFY_IDENTITY");
        address->tls = given;
        return IDT_OK;
    }
    return mode ? idti_fail(IDT_ERR_ARGUMENT, "ssl-mode is DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY")
                : IDT_OK;
}

void idti_mysql_free_address(void *address) {
    idti_url_free(&((mysql_address *)address)->url);
    free(address);
}

int idti_mysql_address(const char *url, void **address) {
    static const char *const parameters[] = {"socket", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", NULL};
    mysql_address *made = calloc(1, sizeof *made);
    if (!made)
        return idti_fail_memory();
    int status = idti_url_parse(url, parameters, &made->url);
    if (!status && !idti_sql_is_among(made->url.scheme, " mysql mariadb "))
        status = idti_fail(IDT_ERR_ARGUMENT, "the URL must start with mysql:// or mariadb://");
    if (!status && !made->url.path)
        status = idti_fail(IDT_ERR_ARGUMENT, "the URL names no database");
    if (!status)
        status = read_tls_mode(made);
    if (status)
        idti_mysql_free_address(made);
    else
        *address = made;
    return status;
}

/* Starting the client library makes the whole process ignore SIGPIPE. */
static void start_library(void) {
    struct sigaction before;
    sigaction(SIGPIPE, NULL, &before);
    mysql_library_init(0, NULL, NULL);
    sigaction(SIGPIPE, &before, NULL);
}

/* Waits for what a suspended call wants. Past the deadline it breaks the connection, so that the call runs
 * to its end and frees what it holds. */
static int await(sql_connection *connection, int wanted, bool *timed_out) {
    int fd = mysql_get_socket(connection->client);
    int events = (wanted & MYSQL_WAIT_READ ? POLLIN : 0) | (wanted & MYSQL_WAIT_WRITE ? POLLOUT : 0);
    if (idti_wait_for(fd, events, connection->deadline))
        return wanted & (MYSQL_WAIT_READ | MYSQL_WAIT_WRITE);
    *timed_out = true;
    shutdown(fd, SHUT_RDWR);
    return MYSQL_WAIT_TIMEOUT;
}

/* `call` is the name of a blocking function; `result` gets what it would return. Uses `connection` and
 * `timed_out`. */
#define COMPLETE(call, result, handle, ...)                                                                  \
    for (int wanted = call##_start(&(result), __VA_ARGS__); wanted;)                                         \
    wanted = call##_cont(&(result), handle, await(connection, wanted, timed_out))

static bool set_options(MYSQL *client, const mysql_address *address, const sql_store *store) {
    const idti_url *url = &address->url;
    size_t stack_size = STACK_SIZE;
    unsigned no = 0, seconds = (unsigned)idti_mysql_timeout_seconds(store);
    /* Else "localhost" means the default socket, whatever the port. */
    unsigned protocol =
        idti_url_parameter(url, "socket") || !url->host ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
    bool off = false, tls = address->tls > TLS_DISABLED, verify = address->tls == TLS_VERIFY_IDENTITY;
    const struct {
        enum mysql_option option;
        const void *value;
    } options[] = {
        {MYSQL_OPT_NONBLOCK, &stack_size},
        {MYSQL_OPT_CONNECT_TIMEOUT, &seconds},
        {MYSQL_OPT_PROTOCOL, &protocol},
        {MYSQL_OPT_RECONNECT, &off}, /* it would send a statement again outside its transaction */
        {MYSQL_OPT_LOCAL_INFILE, &no},
        {MYSQL_SET_CHARSET_NAME, "utf8mb4"},
        {MYSQL_OPT_SSL_ENFORCE, &tls},
        {MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify},
        {MYSQL_OPT_SSL_CA, tls ? idti_url_parameter(url, "ssl-ca") : NULL},
        {MYSQL_OPT_SSL_CERT, tls ? idti_url_parameter(url, "ssl-cert") : NULL},
        {MYSQL_OPT_SSL_KEY, tls ? idti_url_parameter(url, "ssl-key") : NULL},
        /* Unless it verifies the server, the client logs in without TLS where none is offered. We hang up
         * then, and until then allow only logins that do not show the password. */
        {MARIADB_OPT_RESTRICTED_AUTH,
         verify ? NULL : "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519"},
    };
    for (size_t i = 0; i < sizeof options / sizeof options[0]; i++)
        if (options[i].value && mysql_options(client, options[i].option, options[i].value))
            return false;
    return true;
}

static void read_packet_limit(void *argument, const char *const *values) {
    sql_connection *connection = argument;
    /* One script may hold its rows twice. */
    uint64_t limit = idti_sql_number(values[0]);
    uint64_t budget = limit > PACKET_SLACK ? (limit - PACKET_SLACK) / 2 : 0;
    if (budget < connection->script_budget)
        connection->script_budget = budget;
}

/* Without a strict mode, a sum out of range is cut to fit. READ COMMITTED locks no gaps. */
static int set_up_session(sql_connection *connection) {
    const sql_store *store = connection->store;
    idti_sql(
        connection,
        "SET NAMES utf8mb4; SET SESSION TRANSACTION ISOLATION LEVEL read committed;"
        "SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1, completion_type = 0, "
        "sql_safe_updates = 0, sql_big_selects = 1, sql_select_limit = 18446744073709551615, "
        "innodb_lock_wait_timeout = %u, lock_wait_timeout = %u; SELECT @@max_allowed_packet",
        store->lock_timeout_ms < 1000 ? 1 : (uint64_t)store->lock_timeout_ms / 1000,
        idti_mysql_timeout_seconds(store));
    return idti_sql_run(connection, read_packet_limit, connection);
}

static bool log_in(sql_connection *connection, bool *timed_out) {
    const idti_url *url = &((const mysql_address *)connection->store->address)->url;
    const char *socket_path = idti_url_parameter(url, "socket");
    MYSQL *client = connection->client, *connected = NULL;
    COMPLETE(mysql_real_connect, connected, client, client, socket_path ? NULL : url->host, url->user,
             url->password, url->path, url->port, socket_path, CLIENT_FOUND_ROWS | CLIENT_MULTI_STATEMENTS);
    return connected;
}

int idti_mysql_connect(sql_connection *connection) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    const mysql_address *address = connection->store->address;
    MYSQL *client = connection->client = mysql_init(NULL);
    if (!client)
        return idti_fail_memory();
    if (!set_options(client, address, connection->store))
        return idti_sql_fail(connection, SQL_FAULT_OTHER, "the client library refuses an option");

    idti_sigpipe sigpipe;
    bool timed_out = false;
    idti_sigpipe_block(&sigpipe);
    bool connected = log_in(connection, &timed_out);
    idti_sigpipe_restore(&sigpipe);
    if (timed_out || (!connected && !idti_ms_until(connection->deadline)))
        return idti_sql_fail_timeout(connection);
    if (!connected)
        return idti_sql_fail(connection, SQL_FAULT_OTHER, mysql_error(client));
    if (address->tls >= TLS_REQUIRED && !mysql_get_ssl_cipher(client))
        return idti_sql_fail(connection, SQL_FAULT_OTHER,
                             "TLS is required, but the server does not offer it");
    /* The client leaves its socket blocking, and with TLS then blocks on it. Up to here, its own connect
     * time-out has bounded that. */
    int fd = mysql_get_socket(client);
    if (fcntl(fd, F_SETFL, O_NONBLOCK) || fcntl(fd, F_SETFD, FD_CLOEXEC))
        return idti_fail_errno("set up", "a socket");
    return set_up_session(connection);
}

bool idti_mysql_is_mariadb(const sql_connection *connection) {
    return mariadb_connection(connection->client);
}

void idti_mysql_disconnect(sql_connection *connection) {
    idti_sigpipe sigpipe;
    idti_sigpipe_block(&sigpipe);
    /* Saying goodbye must not wait for an answer. */
    if (mysql_get_socket(connection->client) >= 0)
        shutdown(mysql_get_socket(connection->client), SHUT_RD);
    mysql_close(connection->client);
    idti_sigpipe_restore(&sigpipe);
}

static sql_fault fault_of(unsigned code, const char *state) {
    switch (code) {
    case CR_SERVER_GONE_ERROR:
    case CR_SERVER_LOST:
    case CR_SSL_CONNECTION_ERROR:
    case ER_CONNECTION_KILLED:
    case MYSQL_IDLE_TOO_LONG:
        return SQL_FAULT_LOST;
    case ER_LOCK_WAIT_TIMEOUT:
    case ER_LOCK_DEADLOCK:
    case MYSQL_LOCK_NOWAIT:
        return SQL_FAULT_LOCKED;
    case ER_NO_SUCH_TABLE:
        return SQL_FAULT_MISSING;
    case ER_SIGNAL_EXCEPTION:
    case ER_INVALID_CHARACTER_STRING:
    case ER_CANNOT_CONVERT_CHARACTER:
    case MYSQL_CANNOT_CONVERT:
    case MYSQL_CHECK_VIOLATED:
        return SQL_FAULT_REFUSED;
    default:
        if (strcmp(state, "22003") == 0)
            return SQL_FAULT_RANGE;
        if (strncmp(state, "08", 2) == 0)
            return SQL_FAULT_LOST;
        bool is_about_data = !strncmp(state, "22", 2) || !strncmp(state, "23", 2) || !strncmp(state, "45", 2);
        return is_about_data ? SQL_FAULT_REFUSED : SQL_FAULT_OTHER;
    }
}

static bool take_result(sql_connection *connection, sql_on_row *on_row, void *argument, bool *timed_out) {
    MYSQL *client = connection->client;
    unsigned columns = mysql_field_count(client);
    if (!columns) {
        connection->matched += mysql_affected_rows(client);
        return true;
    }
    MYSQL_RES *result = mysql_use_result(client);
    if (!result)
        return false;
    for (;;) {
        MYSQL_ROW row = NULL;
        COMPLETE(mysql_fetch_row, row, result, result);
        if (!row)
            break;
        const char *values[SQL_MAX_COLUMNS];
        for (unsigned i = 0; i < columns && i < SQL_MAX_COLUMNS; i++)
            values[i] = row[i] ? row[i] : "";
        if (on_row)
            on_row(argument, values);
    }
    bool complete = !mysql_errno(client);
    mysql_free_result(result);
    return complete;
}

static bool run_script(sql_connection *connection, sql_on_row *on_row, void *argument, bool *timed_out) {
    MYSQL *client = connection->client;
    int failed = 0;
    COMPLETE(mysql_real_query, failed, client, client, connection->script.data, connection->script.length);
    while (!failed && take_result(connection, on_row, argument, timed_out)) {
        if (!mysql_more_results(client))
            return true;
        COMPLETE(mysql_next_result, failed, client, client);
    }
    return false;
}

int idti_mysql_run(sql_connection *connection, sql_on_row *on_row, void *argument) {
    MYSQL *client = connection->client;
    idti_sigpipe sigpipe;
    bool timed_out = false;
    idti_sigpipe_block(&sigpipe);
    bool done = run_script(connection, on_row, argument, &timed_out);
    idti_sigpipe_restore(&sigpipe);
    if (timed_out)
        return idti_sql_fail_timeout(connection);
    return done ? IDT_OK
                : idti_sql_fail(connection, fault_of(mysql_errno(client), mysql_sqlstate(client)),
                                mysql_error(client));
}
