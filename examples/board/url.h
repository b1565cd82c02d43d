/* scheme://[user[:password]@]host[:port][/path], for the board's own connections. */
#ifndef BOARD_URL_H
#define BOARD_URL_H

enum {
    URL_PART_SIZE = 256
};

typedef struct url_parts {
    char user[URL_PART_SIZE], password[URL_PART_SIZE], host[URL_PART_SIZE], path[URL_PART_SIZE];
    int port; /* 0 if the URL has none */
} url_parts;

int url_parse(const char *text, const char *scheme, url_parts *url);

#endif
