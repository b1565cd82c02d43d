/* No message here quotes a URL, which may hold a password. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <idtally/amqp.h>
#include <idtally/mysql.h>
#include <idtally/postgres.h>
#include <idtally/redis.h>
#include <idtally/sqlite.h>

#include "../input.h"
#include "stores.h"

#ifndef IDT_WITH_SQLITE
#define idt_sqlite_open NULL
#endif
#ifndef IDT_WITH_POSTGRES
#define idt_postgres_open NULL
#endif
#ifndef IDT_WITH_MYSQL
#define idt_mysql_open NULL
#endif
#ifndef IDT_WITH_REDIS
#define idt_redis_open NULL
#endif
#ifndef IDT_WITH_AMQP
#define idt_amqp_open NULL
#endif

typedef struct adaptor {
    const char *name;
    int (*open)(const char *url, const idt_store_options *options, idt_store **store);
    const char *schemes[5];
} adaptor;

static const adaptor sqlite = {"SQLite", idt_sqlite_open, {NULL}};
static const adaptor servers[] = {
    {"PostgreSQL", idt_postgres_open, {"postgresql://", "postgres://"}},
    {"MySQL", idt_mysql_open, {"mysql://", "mariadb://"}},
    {"Redis", idt_redis_open, {"redis://", "rediss://", "valkey://", "valkeys://"}},
    {"RabbitMQ", idt_amqp_open, {"amqp://", "amqps://"}},
};

static const char *name, *table, *key_column, *count_column, *timeout;

const cli_option store_options[] = {
    {"name", "NAME", "what is counted, such as views or likes", &name, 0},
    {"table", "TABLE", "add to the rows of your table, not idtally_NAME", &table, 0},
    {"key-column", "COLUMN", "its column of keys", &key_column, 0},
    {"count-column", "COLUMN", "its column of counts", &count_column, 0},
    {"timeout", "MS", "the longest wait for the store; default 5000", &timeout, 0},
    {0}};

idt_store_options chosen_store_options(const char *usual_name, uint32_t key_kind) {
    return (idt_store_options){.size = sizeof(idt_store_options),
                               .name = name          ? name
                                       : *usual_name ? usual_name
                                                     : NULL,
                               .table = table,
                               .key_column = key_column,
                               .count_column = count_column,
                               .key_kind = key_kind,
                               .timeout_ms = (uint32_t)cli_number(&timeout, 1, INT32_MAX, 0)};
}

static const char *after(const char *text, const char *start) {
    return strncasecmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

static char *joined(const char *front, const char *back) {
    size_t size = strlen(front) + strlen(back) + 1;
    char *text = cli_grow(NULL, size);
    snprintf(text, size, "%s%s", front, back);
    return text;
}

static char *trimmed(char *text) {
    size_t start = strspn(text, " \t\r\n"), end = strlen(text);
    while (end > start && strchr(" \t\r\n", text[end - 1]))
        end--;
    text[end] = '\0';
    return memmove(text, text + start, end - start + 1);
}

char *resolve_url(const char *operand) {
    const char *variable = after(operand, "env:");
    if (!variable && *operand != '@')
        return joined("", operand);
    if (strstr(operand, "://"))
        cli_fail_usage("env: takes the name of a variable and @ that of a file, not the URL itself");
    if (!variable)
        return trimmed(cli_read_secret(operand + 1));
    const char *value = getenv(variable);
    if (!value || !*value)
        cli_fail_usage("the variable %s is not set", variable);
    return trimmed(joined("", value));
}

static idt_store *open_with(const adaptor *kind, char *url, const idt_store_options *options) {
    idt_store *store = NULL;
    int status = kind->open ? kind->open(url, options, &store) : IDT_OK;
    free(url);
    if (!kind->open)
        cli_fail("this idtally was built without its %s adaptor", kind->name);
    cli_check(status);
    return store;
}

static idt_store *open_sqlite(const char *path, const idt_store_options *options) {
    if (!*path || strcmp(path, ":memory:") == 0)
        cli_fail_usage("name a SQLite file: counts in memory would end with this command");
    /* With a folder in front, SQLite reads no name as a URI. */
    return open_with(&sqlite, joined(after(path, "file:") ? "./" : "", path), options);
}

idt_store *open_store(const char *url, const idt_store_options *options) {
    const char *rest;
    for (const adaptor *kind = servers; kind < servers + COUNT_OF(servers); kind++)
        for (const char *const *scheme = kind->schemes; *scheme; scheme++)
            if ((rest = after(url, *scheme)))
                return open_with(kind, joined(*scheme, rest), options);
    if ((rest = after(url, "sqlite://")) || (rest = after(url, "sqlite:")))
        return open_sqlite(rest, options);
    /* A mistyped URL must not become a SQLite file that swallows the counts. */
    if (*url != '/' && *url != '.' && strpbrk(url, ":=@$"))
        cli_fail_usage(
            "unknown kind of store; a URL starts postgresql://, mysql://, redis:// or amqp://, and a "
            "SQLite file with : = @ or $ in its name starts ./");
    return open_sqlite(url, options);
}
