/* A small bulletin board on idtally. docs/board.md is the tour. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <idtally/mysql.h>
#include <idtally/sqlite.h>

#include "cache.h"
#include "db.h"
#include "fail.h"
#include "posts.h"
#include "ranking.h"
#include "routes.h"
#include "views.h"

static const char usage[] =
    "usage: board [--port N] [--explain] FOLDER\n"
    "Serves a bulletin board on 127.0.0.1, and keeps its files in FOLDER.\n"
    "  --port N     default 8080; 0 takes a free one\n"
    "  --explain    print the query plan of a channel's page, and exit\n"
    "  BOARD_MYSQL=mysql://user:password@host:port/database    use this in place of SQLite\n"
    "  BOARD_REDIS=redis://:password@host:port                 cache first pages there\n";

static idt_store *store;

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* idtally's tables and the posts share one database. */
static int open_database(const char *folder) {
    static char file[PATH_MAX];
    if (mkdir(folder, 0700) != 0 && errno != EEXIST)
        return fail(IDT_ERR_SYSTEM, "cannot create %s: %s", folder, strerror(errno));
    snprintf(file, sizeof file, "%s/board.db", folder);
    const char *url = setting("BOARD_MYSQL");
    TRY(db_open(url ? &db_mysql : &db_sqlite, url ? url : file));
    TRY(url ? idt_mysql_open(url, NULL, &store) : idt_sqlite_open(file, NULL, &store));
    return posts_open(store);
}

static int explain(void) {
    json_auto_t *plan = NULL;
    TRY(posts_explain(&plan));
    json_dumpf(plan, stdout, JSON_INDENT(2));
    putchar('\n');
    return IDT_OK;
}

static int serve(const char *folder, uint16_t port) {
    /* Blocked before the server's threads start, so that only sigwait gets them. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    signal(SIGPIPE, SIG_IGN);

    TRY(cache_open(setting("BOARD_REDIS")));
    TRY(ranking_open(store));
    TRY(views_open(folder, store));
    TRY(http_start(&port, routes_answer));
    printf("The board is at http://127.0.0.1:%u/ (Ctrl-C stops it)\n", port);
    fflush(stdout);
    int received;
    sigwait(&stop, &received);
    return IDT_OK;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"port", required_argument, NULL, 'p'},
                                            {"explain", no_argument, NULL, 'e'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    unsigned long port = 8080;
    bool only_explain = false, understood = true;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        char *rest;
        if (option == 'h')
            return fputs(usage, stdout) < 0;
        if (option == 'e')
            only_explain = true;
        else if (option != 'p' || (port = strtoul(optarg, &rest, 10)) > UINT16_MAX || rest == optarg || *rest)
            understood = false;
    }
    if (!understood || optind != argc - 1) {
        fputs(usage, stderr);
        return 2;
    }

    int status = open_database(argv[optind]);
    if (status == IDT_OK)
        status = only_explain ? explain() : serve(argv[optind], (uint16_t)port);
    warn_if_failed(status, "cannot start");
    http_stop();
    views_close();
    ranking_close();
    cache_close();
    posts_close();
    idt_store_close(store);
    db_close();
    return status != IDT_OK;
}
