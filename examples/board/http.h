/* HTTP on libmicrohttpd: whole requests in, whole replies out. */
#ifndef BOARD_HTTP_H
#define BOARD_HTTP_H

#include <stdint.h>
#include <stdio.h>

#include "value.h"

typedef struct http_exchange {
    const char *method, *path;
    json_t *fields; /* of the query and the form, as strings */
    /* There are no accounts: a visitor is a random UUID in a cookie. */
    char visitor[37];
    /* Empty, unless the request had no cookie. Then `visitor` is new, and this is the client's address and
     * browser. */
    char stranger[256];
    /* Not 0 if the request is not acceptable; `complaint` says why. */
    unsigned refusal;
    const char *complaint;

    unsigned status;
    const char *content_type;
    char location[96];
    FILE *body;
} http_exchange;

/* Serves 127.0.0.1 on a pool of threads. A `*port` of 0 is replaced by a free one. */
int http_start(uint16_t *port, void (*handler)(http_exchange *exchange));
void http_stop(void);

#endif
