#include "support/sql_subjects.h"

#include <idtally/mysql.h>
#include <idtally/postgres.h>
#include <idtally/sqlite.h>

#include "adaptors/common/url.h"
#include "support/servers.h"

struct sql_session {
    void (*run)(sql_session *session, const char *statements);
    void (*close)(sql_session *session);
    void *client;
    char value[4096];
};

static inline void keep_value(sql_session *session, const char *value) {
    snprintf(session->value, sizeof session->value, "%s", value ? value : "");
}

#ifdef IDT_WITH_SQLITE
#include <sqlite3.h>

static int keep_sqlite_row(void *session, int count, char **values, char **names) {
    (void)count, (void)names;
    keep_value(session, values[0]);
    return 0;
}

static void run_sqlite(sql_session *session, const char *statements) {
    if (sqlite3_exec(session->client, statements, keep_sqlite_row, session, NULL))
        test_abort(sqlite3_errmsg(session->client), statements, 0);
}

static void close_sqlite(sql_session *session) {
    sqlite3_close(session->client);
}

static void open_sqlite(sql_session *session, const char *path) {
    sqlite3 *client;
    require(sqlite3_open(path, &client) == SQLITE_OK);
    sqlite3_busy_timeout(client, 60000);
    *session = (sql_session){.run = run_sqlite, .close = close_sqlite, .client = client};
}
#endif

#ifdef IDT_WITH_POSTGRES
#include <libpq-fe.h>

static void run_postgres(sql_session *session, const char *statements) {
    PGresult *result = PQexec(session->client, statements);
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
        test_abort(PQerrorMessage(session->client), statements, 0);
    if (PQntuples(result))
        keep_value(session, PQgetvalue(result, 0, 0));
    PQclear(result);
}

static void close_postgres(sql_session *session) {
    PQfinish(session->client);
}

static void open_postgres(sql_session *session, const char *url) {
    *session = (sql_session){.run = run_postgres, .close = close_postgres, .client = PQconnectdb(url)};
}
#endif

#ifdef IDT_WITH_MYSQL
#include <mysql.h>

static void run_mysql(sql_session *session, const char *statements) {
    int more = mysql_query(session->client, statements);
    for (; !more; more = mysql_next_result(session->client)) {
        MYSQL_RES *result = mysql_store_result(session->client);
        MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
        if (row)
            keep_value(session, row[0]);
        mysql_free_result(result);
    }
    if (more > 0)
        test_abort(mysql_error(session->client), statements, 0);
}

static void close_mysql(sql_session *session) {
    mysql_close(session->client);
}

static void open_mysql(sql_session *session, const char *text) {
    idti_url url;
    require(idti_url_parse(text, (const char *[]){NULL}, &url) == IDT_OK);
    MYSQL *client = mysql_init(NULL);
    mysql_options(client, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    if (!mysql_real_connect(client, url.host, url.user, url.password, url.path, url.port, NULL,
                            CLIENT_MULTI_STATEMENTS))
        test_abort(mysql_error(client), __FILE__, __LINE__);
    idti_url_free(&url);
    *session = (sql_session){.run = run_mysql, .close = close_mysql, .client = client};
}
#endif

static const struct database {
    const char *name;
    sql_family family;
    int (*open_store)(const char *url, const idt_store_options *options, idt_store **store);
    void (*open_session)(sql_session *session, const char *url);
    const char *without_tls;
} databases[] = {
#ifdef IDT_WITH_SQLITE
    {"sqlite", ON_SQLITE, idt_sqlite_open, open_sqlite, ""},
#endif
#ifdef IDT_WITH_POSTGRES
    {"postgres", ON_POSTGRES, idt_postgres_open, open_postgres, "?sslmode=disable"},
    {"pgbouncer", ON_POSTGRES, idt_postgres_open, open_postgres, "?sslmode=disable"},
#endif
#ifdef IDT_WITH_MYSQL
    {"mariadb", ON_MARIADB, idt_mysql_open, open_mysql, "?ssl-mode=DISABLED"},
    {"mysql", ON_MYSQL, idt_mysql_open, open_mysql, "?ssl-mode=DISABLED"},
#endif
    {.family = ON_SQLITE}}; /* no name ends the list */

static const struct database *find(const char *name) {
    const struct database *database = databases;
    while (database->name && strcmp(database->name, name) != 0)
        database++;
    return database;
}

bool sql_subject_find(const char *name, sql_subject *subject) {
    static char plain_urls[COUNT_OF(databases)][512];
    const struct database *database = find(name);
    const char *url = !database->name                 ? NULL
                      : database->family == ON_SQLITE ? test_path("store.db")
                                                      : test_server_url(name);
    if (!url)
        return false;
    char *plain_url = plain_urls[database - databases];
    snprintf(plain_url, sizeof plain_urls[0], "%s%s", url, database->without_tls);
    *subject = (sql_subject){.family = database->family,
                             .store = {.name = database->name,
                                       .url = url,
                                       .open = database->open_store,
                                       .plain_url = plain_url,
                                       .commit_marker = "COMMIT"}};
    return true;
}

int sql_for_each_server(int (*run)(const sql_subject *subject)) {
    int failures = 0;
    sql_subject subject;
    for (const struct database *database = databases; database->name; database++)
        if (database->family != ON_SQLITE && sql_subject_find(database->name, &subject)) {
            print_message("%s\n", database->name);
            failures += run(&subject);
        }
    return failures;
}

sql_session *sql_session_open(const sql_subject *subject) {
    sql_session *session = malloc(sizeof *session);
    const struct database *database = find(subject->store.name);
    require(session && database->name);
    database->open_session(session, subject->store.url);
    return session;
}

void sql_session_close(sql_session *session) {
    session->close(session);
    free(session);
}

const char *sql_ask(sql_session *session, const char *format, ...) {
    char *statements;
    va_list arguments;
    va_start(arguments, format);
    require(vasprintf(&statements, format, arguments) >= 0);
    va_end(arguments);
    *session->value = '\0';
    session->run(session, statements);
    free(statements);
    return session->value;
}
