/* The ways of counting a view that views.c compares. */
#ifndef IDT_EXPERIMENTS_VIEWS_H
#define IDT_EXPERIMENTS_VIEWS_H

#include "server.h"

enum {
    HOT_POSTS = 20 /* with the IDs 1 to 20 */
};

typedef struct view_client {
    database db;
    MYSQL_STMT *statement;
    int64_t post;
    redisContext *redis;
} view_client;

typedef struct view_method {
    const char *name;
    const char *statement; /* each client prepares it, if there is one */
    const char *recount;   /* gives the total of the post whose ID is appended */
    void (*view)(view_client *client);
    /* Optional. `finish` is timed, and gets the totals into the database. */
    void (*start)(void);
    void (*connect)(view_client *client);
    void (*finish)(database db);
    unsigned views_per_second; /* 0: as many as it can */
} view_method;

/* NULL if there is none of that name. */
const view_method *view_method_named(const char *name);

#endif
