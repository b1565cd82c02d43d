/* The PostgreSQL and MySQL stores, beside statements written by hand. Nobody uses TLS. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "adaptors/common/text.h"
#include "adaptors/common/url.h"
#include "store/sql_rows.h"

/* `before`, then each key and `between` the keys, then `after`. */
static inline const char *list_keys(const char *before, const uint64_t *keys, size_t count,
                                    const char *between, const char *after) {
    static idti_text text;
    idti_text_clear(&text);
    for (size_t i = 0; i < count; i++) {
        idti_text_add(&text, i ? between : before);
        idti_text_unsigned(&text, keys[i]);
    }
    idti_text_add(&text, after);
    bench_check(!text.failed);
    return text.data;
}

/* False if the server is not running. */
static inline bool find_server(sql_database *database, const char *variable, const char *without_tls) {
    static char url[512];
    if (!getenv(variable)) {
        bench_skip(database->name, "the server is not running");
        return false;
    }
    snprintf(url, sizeof url, "%s?%s", getenv(variable), without_tls);
    database->url = url;
    database->table_rows = 1000000;
    return true;
}

#ifdef IDT_WITH_POSTGRES
#include <idtally/postgres.h>
#include <libpq-fe.h>

static PGconn *postgres;

static void expect_success(PGresult *result) {
    bench_check(PQresultStatus(result) == PGRES_COMMAND_OK);
    PQclear(result);
}

static void postgres_run(const char *statement) {
    expect_success(PQexec(postgres, statement));
}

static void postgres_with_arrays(const char *statement, const uint64_t *keys, size_t count) {
    char *ones = malloc(2 * count + 2);
    bench_check(ones);
    for (size_t i = 0; i < count; i++) {
        ones[2 * i] = i ? ',' : '{';
        ones[2 * i + 1] = '1';
    }
    snprintf(ones + 2 * count, 2, "}");
    const char *arrays[] = {list_keys("{", keys, count, ",", "}"), ones};
    expect_success(PQexecParams(postgres, statement, 2, NULL, arrays, NULL, NULL, 0));
    free(ones);
}

static void postgres_update(const uint64_t *keys, size_t count) {
    postgres_with_arrays(
        "UPDATE idtally_bench SET total = total + d FROM unnest($1::int8[], $2::int8[]) AS b(k, d) "
        "WHERE item = k",
        keys, count);
}

static void postgres_upsert(const uint64_t *keys, size_t count) {
    postgres_with_arrays(
        "INSERT INTO idtally_bench AS t SELECT * FROM unnest($1::int8[], $2::int8[]) ORDER BY 1 "
        "ON CONFLICT (item) DO UPDATE SET total = t.total + excluded.total",
        keys, count);
}

static void postgres_row_by_row(const uint64_t *keys, size_t count) {
    postgres_run("BEGIN");
    for (size_t i = 0; i < count; i++)
        postgres_run(
            list_keys("UPDATE idtally_bench SET total = total + 1 WHERE item = ", keys + i, 1, "", ""));
    postgres_run("COMMIT");
}

static void measure_postgres(void) {
    sql_database database = {"postgres",      .open = idt_postgres_open, postgres_run,
                             postgres_update, postgres_upsert,           postgres_row_by_row};
    if (!find_server(&database, "IDT_POSTGRES_URL", "sslmode=disable"))
        return;
    postgres = PQconnectdb(database.url);
    postgres_run("SET client_min_messages = error");
    sql_measure_apply(&database);
    sql_measure_calls(&database);
    PQfinish(postgres);
}
#endif

#ifdef IDT_WITH_MYSQL
#include <idtally/mysql.h>
#include <mysql.h>

static MYSQL *mysql;

static void my_run(const char *statement) {
    bench_check(mysql_query(mysql, statement) == 0);
}

static void my_update(const uint64_t *keys, size_t count) {
    my_run(list_keys("UPDATE JSON_TABLE('[[", keys, count, ",1],[",
                     ",1]]', '$[*]' COLUMNS (k BIGINT UNSIGNED PATH '$[0]', d BIGINT PATH '$[1]')) AS b "
                     "STRAIGHT_JOIN idtally_bench ON item = k SET total = total + d"));
}

static void my_upsert(const uint64_t *keys, size_t count) {
    my_run(list_keys("INSERT INTO idtally_bench VALUES (", keys, count, ",1),(",
                     ",1) ON DUPLICATE KEY UPDATE total = total + VALUES(total)"));
}

static void my_row_by_row(const uint64_t *keys, size_t count) {
    my_run("BEGIN");
    for (size_t i = 0; i < count; i++)
        my_run(list_keys("UPDATE idtally_bench SET total = total + 1 WHERE item = ", keys + i, 1, "", ""));
    my_run("COMMIT");
}

static void measure_mysql(const char *name, const char *variable) {
    sql_database database = {name, .open = idt_mysql_open, my_run, my_update, my_upsert, my_row_by_row};
    if (!find_server(&database, variable, "ssl-mode=DISABLED"))
        return;
    idti_url url;
    bench_check(idti_url_parse(getenv(variable), (const char *[]){NULL}, &url) == IDT_OK);
    mysql = mysql_init(NULL);
    bench_check(mysql_real_connect(mysql, url.host, url.user, url.password, url.path, url.port, NULL, 0));
    sql_measure_apply(&database);
    sql_measure_calls(&database);
    mysql_close(mysql);
    idti_url_free(&url);
}
#endif

int main(int argc, char **argv) {
    bench_start(argc, argv);
#ifdef IDT_WITH_POSTGRES
    measure_postgres();
#endif
#ifdef IDT_WITH_MYSQL
    measure_mysql("mariadb", "IDT_MARIADB_URL");
    measure_mysql("mysql", "IDT_MYSQL_URL");
#endif
    return bench_finish();
}
