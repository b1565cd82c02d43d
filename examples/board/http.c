#include "http.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <idtally.h>

#include "fail.h"

enum {
    THREADS = 8,
    MAX_FORM_BYTES = 128 * 1024
};

typedef struct upload {
    size_t length; /* may exceed what was kept */
    char form[];
} upload;

static struct MHD_Daemon *server;
static void (*answer)(http_exchange *exchange);

static const char *header(struct MHD_Connection *connection, const char *name) {
    const char *value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return value ? value : "";
}

static void refuse(http_exchange *exchange, unsigned status, const char *complaint) {
    exchange->refusal = status;
    exchange->complaint = complaint;
}

static enum MHD_Result add_field(void *context, enum MHD_ValueKind kind, const char *name, size_t name_length,
                                 const char *value, size_t length) {
    (void)kind, (void)name_length;
    http_exchange *exchange = context;
    if (value &&
        (strlen(value) != length || json_object_set_new(exchange->fields, name, json_string(value)) != 0))
        refuse(exchange, MHD_HTTP_BAD_REQUEST, "Text must be UTF-8, without NUL.");
    return MHD_YES;
}

static void read_form(http_exchange *exchange, char *form) {
    for (char *space = form; (space = strchr(space, '+'));)
        *space = ' ';
    while (form) {
        char *value = strsep(&form, "&"), *name = strsep(&value, "=");
        add_field(exchange, MHD_POSTDATA_KIND, name, MHD_http_unescape(name), value,
                  value ? MHD_http_unescape(value) : 0);
    }
}

/* Any site that the user visits can make their browser call loopback, under its own name too. */
static void check_origin(struct MHD_Connection *connection, http_exchange *exchange) {
    const char *host = header(connection, "Host"), *origin = header(connection, "Origin");
    bool local =
        strcspn(host, ":") == 9 && (!strncmp(host, "127.0.0.1", 9) || !strncasecmp(host, "localhost", 9));
    if (!local || (*origin && (strncmp(origin, "http://", 7) != 0 || strcasecmp(origin + 7, host) != 0)))
        refuse(exchange, MHD_HTTP_FORBIDDEN, "This board answers only its own pages, on localhost.");
}

static void identify(struct MHD_Connection *connection, http_exchange *exchange) {
    const char *cookie = MHD_lookup_connection_value(connection, MHD_COOKIE_KIND, "visitor");
    uint8_t id[16] = {};
    if (!cookie || idt_uuid_parse(cookie, strlen(cookie), id) != IDT_OK) {
        if (idt_uuid4(id) != IDT_OK)
            refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "The server has no random bytes.");
        const struct sockaddr_in *client =
            (void *)MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
        snprintf(exchange->stranger, sizeof exchange->stranger, "%08x %s", ntohl(client->sin_addr.s_addr),
                 header(connection, "User-Agent"));
    }
    idt_uuid_format(id, exchange->visitor);
}

static void read_request(struct MHD_Connection *connection, upload *received, http_exchange *exchange) {
    static const char form_type[] = MHD_HTTP_POST_ENCODING_FORM_URLENCODED;
    identify(connection, exchange);
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_field, exchange);
    if (received->length > MAX_FORM_BYTES)
        refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "That form is too large.");
    else if (received->length &&
             (strlen(received->form) != received->length ||
              strncasecmp(header(connection, "Content-Type"), form_type, sizeof form_type - 1) != 0))
        refuse(exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "Send the fields as a URL-encoded form.");
    else
        read_form(exchange, received->form);
    check_origin(connection, exchange);
}

static enum MHD_Result reply(struct MHD_Connection *connection, const http_exchange *exchange, char *body,
                             size_t length) {
    struct MHD_Response *response = MHD_create_response_from_buffer(length, body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", exchange->content_type);
    MHD_add_response_header(response, "Cache-Control", "no-cache, private");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy",
                            "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; "
                            "frame-ancestors 'none'");
    if (*exchange->location)
        MHD_add_response_header(response, "Location", exchange->location);
    /* A refused request may come from another site, which withholds the cookie: keep the one there is. */
    if (*exchange->stranger && !exchange->refusal) {
        char cookie[128];
        snprintf(cookie, sizeof cookie, "visitor=%s; Path=/; Max-Age=31536000; HttpOnly; SameSite=Lax",
                 exchange->visitor);
        MHD_add_response_header(response, "Set-Cookie", cookie);
    }
    enum MHD_Result queued = MHD_queue_response(connection, exchange->status, response);
    MHD_destroy_response(response);
    return queued;
}

/* The form is kept NUL-terminated, up to the limit. Beyond that its bytes are only counted. */
static bool receive(void **state, const char *data, size_t size) {
    upload *received = *state;
    size_t before = received ? received->length : 0;
    if (before + size <= MAX_FORM_BYTES) {
        if (!(received = realloc(*state, sizeof *received + before + size + 1)))
            return false;
        *state = received;
        memcpy(received->form + before, data, size);
        received->form[before + size] = '\0';
    }
    received->length = before + size;
    return true;
}

/* libmicrohttpd calls this after the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data, size_t *size,
                                  void **state) {
    (void)context, (void)version;
    if (!*state)
        return (*state = calloc(1, sizeof(upload) + 1)) ? MHD_YES : MHD_NO;
    if (*size) {
        bool kept = receive(state, data, *size);
        *size = 0;
        return kept ? MHD_YES : MHD_NO;
    }
    char *body = NULL;
    size_t length = 0;
    json_auto_t *fields = json_object();
    http_exchange exchange = {.method = method,
                              .path = path,
                              .fields = fields,
                              .status = MHD_HTTP_OK,
                              .content_type = "text/html; charset=utf-8",
                              .body = open_memstream(&body, &length)};
    if (!exchange.body)
        return MHD_NO;
    __fsetlocking(exchange.body, FSETLOCKING_BYCALLER); /* only this thread writes to it */
    read_request(connection, *state, &exchange);
    answer(&exchange);
    enum MHD_Result queued = fclose(exchange.body) == 0 ? reply(connection, &exchange, body, length) : MHD_NO;
    free(body);
    return queued;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason) {
    (void)context, (void)connection, (void)reason;
    free(*state);
    *state = NULL;
}

int http_start(uint16_t *port, void (*handler)(http_exchange *exchange)) {
    struct sockaddr_in loopback = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    answer = handler;
    server = MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, *port, NULL, NULL, on_request, NULL,
                              MHD_OPTION_SOCK_ADDR, &loopback, MHD_OPTION_THREAD_POOL_SIZE, THREADS,
                              MHD_OPTION_CONNECTION_TIMEOUT, 60, MHD_OPTION_NOTIFY_COMPLETED, on_completed,
                              NULL, MHD_OPTION_END);
    if (!server)
        return fail(IDT_ERR_SYSTEM, "cannot listen on 127.0.0.1:%u: %s", *port, strerror(errno));
    *port = MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port;
    return IDT_OK;
}

void http_stop(void) {
    if (server)
        MHD_stop_daemon(server);
}
