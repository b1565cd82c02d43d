#include "server.h"

#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <idtally/status.h>

#include "../../examples/board/url.h"

const char *server_url(const char *variable) {
    const char *url = getenv(variable);
    if (!url)
        errx(1, "%s is not set: start the experiment with make", variable);
    return url;
}

static url_parts parts_of(const char *variable, const char *scheme) {
    url_parts url;
    if (url_parse(server_url(variable), scheme, &url) != IDT_OK)
        errx(1, "%s: %s", variable, idt_last_error());
    return url;
}

database database_open(const char *variable) {
    database db = {};
    if (strncmp(server_url(variable), "mysql:", 6) == 0) {
        url_parts url = parts_of(variable, "mysql");
        db.mysql = mysql_init(NULL);
        if (!mysql_real_connect(db.mysql, url.host, url.user, url.password, url.path, (unsigned)url.port,
                                NULL, 0))
            errx(1, "%s", mysql_error(db.mysql));
    } else {
        /* No TLS, as with MariaDB. */
        db.postgres = PQconnectdbParams((const char *[]){"dbname", "sslmode", NULL},
                                        (const char *[]){server_url(variable), "disable", NULL}, 1);
        if (PQstatus(db.postgres) != CONNECTION_OK)
            errx(1, "%s", PQerrorMessage(db.postgres));
    }
    return db;
}

void database_close(database db) {
    mysql_close(db.mysql);
    PQfinish(db.postgres);
}

static int64_t number_in(const char *text) {
    return text ? strtoll(text, NULL, 10) : 0;
}

int64_t database_run(database db, const char *sql) {
    int64_t value;
    if (db.mysql) {
        if (mysql_query(db.mysql, sql) != 0)
            errx(1, "%.80s: %s", sql, mysql_error(db.mysql));
        MYSQL_RES *result = mysql_store_result(db.mysql);
        MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
        value = number_in(row ? row[0] : NULL);
        mysql_free_result(result);
    } else {
        PGresult *result = PQexec(db.postgres, sql);
        if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
            errx(1, "%.80s: %s", sql, PQerrorMessage(db.postgres));
        value = number_in(PQntuples(result) ? PQgetvalue(result, 0, 0) : NULL);
        PQclear(result);
    }
    return value;
}

int64_t database_runf(database db, const char *format, ...) {
    char sql[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sql, sizeof sql, format, arguments);
    va_end(arguments);
    return database_run(db, sql);
}

int64_t database_status(database db, const char *name) {
    return database_runf(
        db, "SELECT variable_value FROM information_schema.global_status WHERE variable_name = '%s'", name);
}

redisContext *redis_open(const char *variable) {
    url_parts url = parts_of(variable, "redis");
    redisContext *redis = redisConnect(url.host, url.port);
    if (!redis)
        errx(1, "out of memory");
    redis_run(redis, "AUTH %s", url.password);
    return redis;
}

int64_t redis_run(redisContext *redis, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(redis, format, arguments);
    va_end(arguments);
    if (!reply || reply->type == REDIS_REPLY_ERROR)
        errx(1, "Redis: %s", reply ? reply->str : redis->errstr);
    int64_t value = reply->type == REDIS_REPLY_INTEGER ? reply->integer : number_in(reply->str);
    freeReplyObject(reply);
    return value;
}

void print_result(json_t *result) {
    if (json_dumpf(result, stdout, JSON_REAL_PRECISION(5)) != 0)
        errx(1, "cannot print the result");
    json_decref(result);
}
