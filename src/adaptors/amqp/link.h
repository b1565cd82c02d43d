/* One connection to a broker, with one channel. Every wait ends at a deadline. After a failure, drop it. */
#ifndef IDT_AMQP_LINK_H
#define IDT_AMQP_LINK_H

#include <stdint.h>

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif

#include "adaptors/common/url.h"

#define IDTI_AMQP_ASIDE ".aside"

enum {
    IDTI_AMQP_CHANNEL = 1,
    IDTI_AMQP_NAME_SIZE = 256,
    IDTI_AMQP_WINDOW = 64 /* messages that may await their confirms */
};

typedef struct idti_amqp_address {
    idti_url url;
    bool tls;
    const char *exchange; /* NULL: straight to the queue */
    char queue[IDTI_AMQP_NAME_SIZE - sizeof IDTI_AMQP_ASIDE + 1];
} idti_amqp_address;

/* Free its URL afterwards, after a failure too. */
int idti_amqp_address_read(idti_amqp_address *address, const char *url, const char *name);

typedef struct idti_amqp_link {
    amqp_connection_state_t state; /* NULL while closed */
    uint64_t published;
    uint64_t unconfirmed; /* bit i: the message i before the last one published */
    bool broke;           /* the failure was the connection's, not a refusal or a time-out */
    bool blocked;         /* by the broker's memory or disk alarm */
} idti_amqp_link;

int idti_amqp_connect(idti_amqp_link *link, const idti_amqp_address *address, int heartbeat_s,
                      uint64_t deadline);

/* Closing takes leave of the broker. Dropping sends nothing, so a forked child may do it too. */
void idti_amqp_close(idti_amqp_link *link);
void idti_amqp_drop(idti_amqp_link *link);

/* Sends a method and waits for the one that answers it. IDT_ERR_NOT_FOUND: there is no such queue or
 * exchange, and the link is still usable. */
int idti_amqp_call(idti_amqp_link *link, amqp_method_number_t method, void *arguments,
                   amqp_method_number_t answer, uint64_t deadline);

/* These leave one that exists as it is, so that it may be of any type. */
int idti_amqp_ensure_queue(idti_amqp_link *link, const char *queue, uint64_t deadline);
int idti_amqp_ensure_exchange(idti_amqp_link *link, const char *exchange, uint64_t deadline);

/* The next frame, which is valid until the next call. The end of the channel or connection is a failure. */
int idti_amqp_receive(idti_amqp_link *link, amqp_frame_t *frame, uint64_t deadline);

/* Turns a status of librabbitmq into ours. */
int idti_amqp_check(idti_amqp_link *link, int result);

/* Connects for publishing. Declares `queue` unless it is NULL. */
int idti_amqp_connect_publisher(idti_amqp_link *link, const idti_amqp_address *address, const char *queue,
                                uint64_t deadline);

/* Persistent and mandatory. At most IDTI_AMQP_WINDOW between two waits for confirms. */
int idti_amqp_publish(idti_amqp_link *link, const char *exchange, const char *routing_key,
                      amqp_basic_properties_t *properties, amqp_bytes_t body, uint64_t deadline);

/* Succeeds when all that was published is in a queue. After IDT_ERR_TIMEOUT it may be called again. */
int idti_amqp_await_confirms(idti_amqp_link *link, uint64_t deadline);

#endif
