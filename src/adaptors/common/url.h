/* scheme://user:password@host:port/path?name=value&... No error quotes the URL, which may hold a password. */
#ifndef IDT_ADAPTORS_URL_H
#define IDT_ADAPTORS_URL_H

#include <stddef.h>
#include <stdint.h>

enum {
    IDTI_URL_MAX_PARAMETERS = 16
};

/* Percent-decoded. What the URL leaves out is NULL or 0. */
typedef struct idti_url {
    const char *scheme; /* in lower case */
    const char *user;
    const char *password;
    const char *host; /* without the brackets of an IPv6 address */
    const char *path; /* without its first slash */
    uint16_t port;
    size_t parameter_count;
    struct {
        const char *name, *value;
    } parameters[IDTI_URL_MAX_PARAMETERS];
    char *storage;
    size_t storage_size;
} idti_url;

/* `known` lists the parameters that may appear, and ends with NULL. Any other is refused, so that a misspelt
 * request for TLS is never ignored. Needs no idti_url_free after a failure. */
int idti_url_parse(const char *text, const char *const *known, idti_url *url);

/* A copy, for free(), without white space around it and with its scheme in lower case. */
int idti_url_tidy(const char *text, char **copy);

/* NULL if absent. */
const char *idti_url_parameter(const idti_url *url, const char *name);

/* Wipes the password too. */
void idti_url_free(idti_url *url);

#endif
