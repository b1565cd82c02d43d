#include "adaptors/common/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/status.h"

#define malformed(why) idti_fail(IDT_ERR_ARGUMENT, "malformed URL: " why)

/* Ends `text` at `separator`, and returns what follows it, or NULL. */
static char *cut(char *text, char separator) {
    char *found = strchr(text, separator);
    if (!found)
        return NULL;
    *found = '\0';
    return found + 1;
}

static bool decode(char *text) {
    if (!text)
        return true;
    char *out = text;
    for (; *text; text++, out++) {
        *out = *text;
        if (*text != '%')
            continue;
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
            return false;
        *out = (char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
        if (!*out)
            return false;
        text += 2;
    }
    *out = '\0';
    return true;
}

static const char *unless_empty(const char *text) {
    return text && *text ? text : NULL;
}

static int parse_parameters(char *query, const char *const *known, idti_url *url) {
    for (char *next; query && *query; query = next) {
        next = cut(query, '&');
        char *value = cut(query, '=');
        if (!value || !decode(value))
            return malformed("a parameter is not name=value");
        const char *const *name = known;
        while (*name && strcasecmp(*name, query) != 0)
            name++;
        if (!*name)
            return idti_fail(IDT_ERR_ARGUMENT, "the URL has the unknown parameter \"%.40s\"", query);
        if (idti_url_parameter(url, *name) || url->parameter_count == IDTI_URL_MAX_PARAMETERS)
            return idti_fail(IDT_ERR_ARGUMENT, "the URL has the parameter \"%s\" twice", *name);
        url->parameters[url->parameter_count].name = *name;
        url->parameters[url->parameter_count++].value = value;
    }
    return IDT_OK;
}

static int parse_address(char *host, idti_url *url) {
    char *port = host;
    if (*host == '[') {
        port = cut(++host, ']');
        if (!port || (*port && *port != ':'))
            return malformed("an IPv6 address is written [address]:port");
    }
    port = cut(port, ':');
    if (port) {
        unsigned long number = strtoul(port, NULL, 10);
        if (port[strspn(port, "0123456789")] || number < 1 || number > UINT16_MAX)
            return malformed("the port is not a number from 1 to 65535");
        url->port = (uint16_t)number;
    }
    if (!decode(host))
        return malformed("the host has a bad %% escape");
    url->host = unless_empty(host);
    return IDT_OK;
}

/* 0 if there is none. */
static size_t scheme_length_of(const char *text) {
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+");
    return strncmp(text + length, "://", 3) == 0 ? length : 0;
}

static int parse(char *text, const char *const *known, idti_url *url) {
    size_t scheme_length = scheme_length_of(text);
    if (!scheme_length)
        return malformed("it does not start with scheme://");
    text[scheme_length] = '\0';
    url->scheme = text;

    /* A password with a bare / or ? would otherwise be read as a path or a parameter, and be quoted. */
    char *host = text + scheme_length + 3;
    if (strchr(host + strcspn(host, "/?"), '@'))
        return malformed("write / and ? in a password as %%2F and %%3F, and @ after the host as %%40");
    char *query = cut(host, '?');
    char *path = cut(host, '/');
    char *user = NULL, *password = NULL, *at = strrchr(host, '@');
    if (at) {
        *at = '\0';
        user = host;
        password = cut(user, ':');
        host = at + 1;
    }
    if (!decode(user) || !decode(password) || !decode(path))
        return malformed("write %% in a user, password or path as %%25");
    url->user = unless_empty(user);
    url->password = unless_empty(password);
    url->path = unless_empty(path);
    int status = parse_address(host, url);
    return status ? status : parse_parameters(query, known, url);
}

int idti_url_tidy(const char *text, char **copy) {
    if (!text)
        return idti_fail_null("url");
    text += strspn(text, " \t\r\n");
    size_t length = strlen(text);
    while (length && strchr(" \t\r\n", text[length - 1]))
        length--;
    char *made = *copy = strndup(text, length);
    if (!made)
        return idti_fail_memory();
    for (size_t i = scheme_length_of(made); i--;)
        made[i] |= 'a' - 'A'; /* digits and + have that bit already */
    return IDT_OK;
}

int idti_url_parse(const char *text, const char *const *known, idti_url *url) {
    *url = (idti_url){};
    int status = idti_url_tidy(text, &url->storage);
    if (status)
        return status;
    url->storage_size = strlen(url->storage);
    status = parse(url->storage, known, url);
    if (status)
        idti_url_free(url);
    return status;
}

const char *idti_url_parameter(const idti_url *url, const char *name) {
    for (size_t i = 0; i < url->parameter_count; i++)
        if (strcmp(url->parameters[i].name, name) == 0)
            return url->parameters[i].value;
    return NULL;
}

void idti_url_free(idti_url *url) {
    if (url->storage)
        explicit_bzero(url->storage, url->storage_size);
    free(url->storage);
    *url = (idti_url){};
}
