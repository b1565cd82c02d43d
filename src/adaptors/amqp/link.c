#include "adaptors/amqp/link.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "adaptors/common/wait.h"
#include "base/status.h"

enum {
    CLOSE_MS = 500,
    BODY_FRAME_SIZE = 4088 /* fits any socket that polls as writable, and any broker's frame_max */
};

int idti_amqp_address_read(idti_amqp_address *address, const char *url, const char *name) {
    static const char *const parameters[] = {"queue", "exchange", "cacert", "cert", "key", NULL};
    int status = idti_url_parse(url, parameters, &address->url);
    if (status)
        return status;
    const idti_url *parsed = &address->url;
    address->tls = strcmp(parsed->scheme, "amqps") == 0;
    if (!address->tls && strcmp(parsed->scheme, "amqp") != 0)
        return idti_fail(IDT_ERR_ARGUMENT, "the URL's scheme is %.20s://, not amqp:// or amqps://",
                         parsed->scheme);
    bool has_certificate = idti_url_parameter(parsed, "cert"), has_key = idti_url_parameter(parsed, "key");
    if (!address->tls && (idti_url_parameter(parsed, "cacert") || has_certificate || has_key))
        return idti_fail(IDT_ERR_ARGUMENT, "the URL names files for TLS, which needs amqps://");
    if (has_key && !has_certificate)
        return idti_fail(IDT_ERR_ARGUMENT, "the URL has a key but no cert");

    const char *exchange = idti_url_parameter(parsed, "exchange"),
               *queue = idti_url_parameter(parsed, "queue");
    address->exchange = exchange;
    int length = snprintf(address->queue, sizeof address->queue, "%s%s", queue ? "" : "idtally.",
                          queue ? queue : name);
    if (length < 1 || (size_t)length >= sizeof address->queue ||
        (exchange && (!*exchange || strlen(exchange) >= sizeof address->queue)))
        return idti_fail(IDT_ERR_ARGUMENT, "the name of a queue or exchange must be 1 to %zu bytes",
                         sizeof address->queue - 1);
    return IDT_OK;
}

static struct timeval time_until(uint64_t deadline) {
    int ms = idti_ms_until(deadline);
    return (struct timeval){ms / 1000, (suseconds_t)(ms % 1000) * 1000};
}

int idti_amqp_check(idti_amqp_link *link, int result) {
    if (result == AMQP_STATUS_OK)
        return IDT_OK;
    if (result == AMQP_STATUS_NO_MEMORY)
        return idti_fail_memory();
    if (result == AMQP_STATUS_TIMEOUT)
        return idti_fail(IDT_ERR_TIMEOUT, "timed out waiting for RabbitMQ%s",
                         link->blocked ? ", which blocks publishers while it is low on memory or disk" : "");
    link->broke = true;
    return idti_fail(IDT_ERR_STORE, "lost the connection to RabbitMQ: %s", amqp_error_string2(result));
}

static int refusal(idti_amqp_link *link, const amqp_method_t *method) {
    amqp_bytes_t text = amqp_cstring_bytes("an unexpected answer");
    if (method->id == AMQP_CHANNEL_CLOSE_METHOD) {
        text = ((const amqp_channel_close_t *)method->decoded)->reply_text;
    } else if (method->id == AMQP_CONNECTION_CLOSE_METHOD) {
        const amqp_connection_close_t *close = method->decoded;
        text = close->reply_text;
        link->broke = close->reply_code == AMQP_CONNECTION_FORCED;
    }
    return idti_fail(IDT_ERR_STORE, "RabbitMQ: %.*s", (int)text.len, (const char *)text.bytes);
}

static int check_reply(idti_amqp_link *link, const amqp_rpc_reply_t *reply) {
    if (reply->reply_type == AMQP_RESPONSE_NORMAL)
        return IDT_OK;
    if (reply->reply_type == AMQP_RESPONSE_SERVER_EXCEPTION)
        return refusal(link, &reply->reply);
    return idti_amqp_check(link, reply->library_error ? reply->library_error : AMQP_STATUS_CONNECTION_CLOSED);
}

static int exchange_methods(idti_amqp_link *link, amqp_method_number_t method, void *arguments,
                            amqp_method_number_t answer, uint64_t deadline, amqp_rpc_reply_t *reply) {
    struct timeval left = time_until(deadline);
    amqp_set_rpc_timeout(link->state, &left);
    *reply = amqp_simple_rpc(link->state, IDTI_AMQP_CHANNEL, method, (amqp_method_number_t[]){answer, 0},
                             arguments);
    return check_reply(link, reply);
}

static int open_channel(idti_amqp_link *link, uint64_t deadline) {
    amqp_rpc_reply_t reply;
    return exchange_methods(link, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){},
                            AMQP_CHANNEL_OPEN_OK_METHOD, deadline, &reply);
}

int idti_amqp_call(idti_amqp_link *link, amqp_method_number_t method, void *arguments,
                   amqp_method_number_t answer, uint64_t deadline) {
    amqp_rpc_reply_t reply;
    int status = exchange_methods(link, method, arguments, answer, deadline, &reply);
    if (reply.reply_type != AMQP_RESPONSE_SERVER_EXCEPTION || reply.reply.id != AMQP_CHANNEL_CLOSE_METHOD ||
        ((const amqp_channel_close_t *)reply.reply.decoded)->reply_code != AMQP_NOT_FOUND)
        return status;
    status =
        idti_amqp_check(link, amqp_send_method(link->state, IDTI_AMQP_CHANNEL, AMQP_CHANNEL_CLOSE_OK_METHOD,
                                               &(amqp_channel_close_ok_t){}));
    if (!status)
        status = open_channel(link, deadline);
    return status ? status : IDT_ERR_NOT_FOUND;
}

static int ensure(idti_amqp_link *link, amqp_method_number_t method, void *arguments, amqp_boolean_t *passive,
                  amqp_method_number_t answer, uint64_t deadline) {
    *passive = true;
    int status = idti_amqp_call(link, method, arguments, answer, deadline);
    if (status != IDT_ERR_NOT_FOUND)
        return status;
    *passive = false;
    return idti_amqp_call(link, method, arguments, answer, deadline);
}

/* RabbitMQ on Mnesia answers a declaration before the record that commits it is on its disk, and a crash in
 * the next two seconds then loses the queue with all that it has confirmed. Any later durable change syncs
 * that record too. */
static int sync_definitions(idti_amqp_link *link, const char *queue, uint64_t deadline) {
    char name[IDTI_AMQP_NAME_SIZE];
    snprintf(name, sizeof name, "%.240s.idtally-sync", queue);
    amqp_exchange_declare_t declare = {
        .exchange = amqp_cstring_bytes(name), .type = amqp_cstring_bytes("fanout"), .durable = true};
    int status = idti_amqp_call(link, AMQP_EXCHANGE_DECLARE_METHOD, &declare, AMQP_EXCHANGE_DECLARE_OK_METHOD,
                                deadline);
    return status ? status
                  : idti_amqp_call(link, AMQP_EXCHANGE_DELETE_METHOD,
                                   &(amqp_exchange_delete_t){.exchange = declare.exchange},
                                   AMQP_EXCHANGE_DELETE_OK_METHOD, deadline);
}

int idti_amqp_ensure_queue(idti_amqp_link *link, const char *queue, uint64_t deadline) {
    amqp_queue_declare_t declare = {.queue = amqp_cstring_bytes(queue), .durable = true};
    int status = ensure(link, AMQP_QUEUE_DECLARE_METHOD, &declare, &declare.passive,
                        AMQP_QUEUE_DECLARE_OK_METHOD, deadline);
    bool existed = declare.passive;
    return status || existed ? status : sync_definitions(link, queue, deadline);
}

int idti_amqp_ensure_exchange(idti_amqp_link *link, const char *exchange, uint64_t deadline) {
    amqp_exchange_declare_t declare = {.exchange = amqp_cstring_bytes(exchange),
                                       .type = amqp_cstring_bytes("x-consistent-hash"),
                                       .durable = true};
    return ensure(link, AMQP_EXCHANGE_DECLARE_METHOD, &declare, &declare.passive,
                  AMQP_EXCHANGE_DECLARE_OK_METHOD, deadline);
}

/* librabbitmq checks the broker's certificate and name by default, but knows no authorities. */
static int load_certificates(amqp_socket_t *socket, const idti_url *url) {
    const char *authority = idti_url_parameter(url, "cacert");
    const char *certificate = idti_url_parameter(url, "cert"), *key = idti_url_parameter(url, "key");
    if (!authority)
        authority = "/etc/ssl/certs/ca-certificates.crt";
    if (amqp_ssl_socket_set_cacert(socket, authority))
        return idti_fail(IDT_ERR_STORE, "cannot load the certificate authorities in %s", authority);
    amqp_ssl_socket_set_key_passwd(socket, ""); /* never ask at the terminal */
    if (certificate && amqp_ssl_socket_set_key(socket, certificate, key ? key : certificate))
        return idti_fail(IDT_ERR_STORE, "cannot load the URL's cert and key");
    return IDT_OK;
}

static int open_socket(idti_amqp_link *link, const idti_amqp_address *address, uint64_t deadline) {
    const idti_url *url = &address->url;
    const char *host = url->host ? url->host : "localhost";
    int port = url->port ? url->port : address->tls ? 5671 : 5672;
    amqp_socket_t *socket =
        address->tls ? amqp_ssl_socket_new(link->state) : amqp_tcp_socket_new(link->state);
    if (!socket)
        return idti_fail_memory();
    int status = address->tls ? load_certificates(socket, url) : IDT_OK;
    if (status)
        return status;
    struct timeval left = time_until(deadline);
    int result = amqp_socket_open_noblock(socket, host, port, &left);
    if (result)
        return idti_fail(result == AMQP_STATUS_TIMEOUT ? IDT_ERR_TIMEOUT : IDT_ERR_STORE,
                         "cannot connect to RabbitMQ at %s:%d: %s", host, port, amqp_error_string2(result));
    return IDT_OK;
}

static amqp_table_entry_t capability(const char *name) {
    return (amqp_table_entry_t){amqp_cstring_bytes(name), {AMQP_FIELD_KIND_BOOLEAN, {.boolean = true}}};
}

static int log_in(idti_amqp_link *link, const idti_url *url, int heartbeat_s, uint64_t deadline) {
    amqp_table_entry_t wanted[] = {capability("connection.blocked"), capability("consumer_cancel_notify")};
    amqp_table_entry_t capabilities = {amqp_cstring_bytes("capabilities"),
                                       {AMQP_FIELD_KIND_TABLE, {.table = {2, wanted}}}};
    struct timeval left = time_until(deadline);
    amqp_set_handshake_timeout(link->state, &left);
    amqp_set_rpc_timeout(link->state, &left);
    const char *password = url->password ? url->password : url->user ? "" : "guest";
    amqp_rpc_reply_t reply = amqp_login_with_properties(
        link->state, url->path ? url->path : "/", 0, AMQP_DEFAULT_FRAME_SIZE, heartbeat_s,
        &(amqp_table_t){1, &capabilities}, AMQP_SASL_METHOD_PLAIN, url->user ? url->user : "guest", password);
    return check_reply(link, &reply);
}

int idti_amqp_connect(idti_amqp_link *link, const idti_amqp_address *address, int heartbeat_s,
                      uint64_t deadline) {
    *link = (idti_amqp_link){.state = amqp_new_connection()};
    int status = link->state ? open_socket(link, address, deadline) : idti_fail_memory();
    if (!status)
        status = log_in(link, &address->url, heartbeat_s, deadline);
    return status ? status : open_channel(link, deadline);
}

void idti_amqp_drop(idti_amqp_link *link) {
    /* Freeing a TLS socket sends a farewell, which from a child would end the parent's connection. */
    int descriptor = link->state ? amqp_get_sockfd(link->state) : -1;
    int unconnected = descriptor < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (unconnected >= 0) {
        dup3(unconnected, descriptor, O_CLOEXEC);
        close(unconnected);
    }
    amqp_destroy_connection(link->state);
    *link = (idti_amqp_link){};
}

void idti_amqp_close(idti_amqp_link *link) {
    if (link->state && !link->unconfirmed) {
        struct timeval left = time_until(idti_deadline_in(CLOSE_MS));
        amqp_set_rpc_timeout(link->state, &left);
        amqp_connection_close(link->state, AMQP_REPLY_SUCCESS);
    }
    idti_amqp_drop(link);
}

int idti_amqp_receive(idti_amqp_link *link, amqp_frame_t *frame, uint64_t deadline) {
    struct timeval left = time_until(deadline);
    amqp_maybe_release_buffers(link->state);
    int status = idti_amqp_check(link, amqp_simple_wait_frame_noblock(link->state, frame, &left));
    if (status || frame->frame_type != AMQP_FRAME_METHOD)
        return status;
    amqp_method_number_t method = frame->payload.method.id;
    if (method == AMQP_CONNECTION_BLOCKED_METHOD || method == AMQP_CONNECTION_UNBLOCKED_METHOD)
        link->blocked = method == AMQP_CONNECTION_BLOCKED_METHOD;
    if (method == AMQP_CHANNEL_CLOSE_METHOD || method == AMQP_CONNECTION_CLOSE_METHOD)
        return refusal(link, &frame->payload.method);
    return IDT_OK;
}

/* A publisher is idle between flushes and cannot serve heartbeats then, so it has none. */
int idti_amqp_connect_publisher(idti_amqp_link *link, const idti_amqp_address *address, const char *queue,
                                uint64_t deadline) {
    int status = idti_amqp_connect(link, address, 0, deadline);
    if (!status && queue)
        status = idti_amqp_ensure_queue(link, queue, deadline);
    return status ? status
                  : idti_amqp_call(link, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){},
                                   AMQP_CONFIRM_SELECT_OK_METHOD, deadline);
}

/* amqp_basic_publish waits for ever on a broker that does not read, so frames go one by one, each when the
 * socket has room for it. */
static int send_frame(idti_amqp_link *link, amqp_frame_t *frame, uint64_t deadline) {
    frame->channel = IDTI_AMQP_CHANNEL;
    bool ready = idti_wait_for(amqp_get_sockfd(link->state), POLLOUT, deadline);
    return idti_amqp_check(link, ready ? amqp_send_frame(link->state, frame) : AMQP_STATUS_TIMEOUT);
}

int idti_amqp_publish(idti_amqp_link *link, const char *exchange, const char *routing_key,
                      amqp_basic_properties_t *properties, amqp_bytes_t body, uint64_t deadline) {
    amqp_basic_publish_t publish = {.exchange = amqp_cstring_bytes(exchange),
                                    .routing_key = amqp_cstring_bytes(routing_key),
                                    .mandatory = true};
    properties->_flags |= AMQP_BASIC_DELIVERY_MODE_FLAG;
    properties->delivery_mode = AMQP_DELIVERY_PERSISTENT;
    link->published++;
    link->unconfirmed = link->unconfirmed << 1 | 1;

    amqp_frame_t frame = {AMQP_FRAME_METHOD, .payload.method = {AMQP_BASIC_PUBLISH_METHOD, &publish}};
    int status = send_frame(link, &frame, deadline);
    frame = (amqp_frame_t){
        AMQP_FRAME_HEADER,
        .payload.properties = {.class_id = AMQP_BASIC_CLASS, .body_size = body.len, .decoded = properties}};
    if (!status)
        status = send_frame(link, &frame, deadline);
    for (size_t sent = 0; !status && sent < body.len; sent += BODY_FRAME_SIZE) {
        size_t length = body.len - sent < BODY_FRAME_SIZE ? body.len - sent : BODY_FRAME_SIZE;
        frame = (amqp_frame_t){AMQP_FRAME_BODY, .payload.body_fragment = {length, (char *)body.bytes + sent}};
        status = send_frame(link, &frame, deadline);
    }
    return status;
}

int idti_amqp_await_confirms(idti_amqp_link *link, uint64_t deadline) {
    while (link->unconfirmed) {
        amqp_frame_t frame;
        int status = idti_amqp_receive(link, &frame, deadline);
        if (status)
            return status;
        amqp_method_number_t method = frame.frame_type == AMQP_FRAME_METHOD ? frame.payload.method.id : 0;
        /* A message that no queue took is confirmed all the same, after it has been returned. */
        if (method == AMQP_BASIC_RETURN_METHOD)
            return idti_fail(IDT_ERR_STORE, "RabbitMQ routed the message to no queue");
        if (method == AMQP_BASIC_NACK_METHOD)
            return idti_fail(IDT_ERR_STORE, "RabbitMQ refused the message: a queue is full or has failed");
        const amqp_basic_ack_t *ack = method == AMQP_BASIC_ACK_METHOD ? frame.payload.method.decoded : NULL;
        uint64_t age = ack ? link->published - ack->delivery_tag : IDTI_AMQP_WINDOW;
        if (age < IDTI_AMQP_WINDOW)
            link->unconfirmed &= ~((ack->multiple ? UINT64_MAX : 1) << age);
    }
    return IDT_OK;
}
