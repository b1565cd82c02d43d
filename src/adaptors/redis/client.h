/* Runs commands on a server or a cluster: routing by slot, redirections and retries.
 *
 * A call takes a seat in one of three pools, so that reads and leases never queue behind a flush. Each node
 * has a link for each seat, which only that seat's holder touches. What is known of the cluster is shared,
 * in atomics, and is only a hint: a wrong node redirects. Nodes are never removed. */
#ifndef IDT_REDIS_CLIENT_H
#define IDT_REDIS_CLIENT_H

#include <stdatomic.h>

#include "adaptors/common/pool.h"
#include "adaptors/common/url.h"
#include "adaptors/redis/link.h"

typedef enum idti_redis_use {
    IDTI_REDIS_READ,
    IDTI_REDIS_WRITE,
    IDTI_REDIS_ALLOT, /* leases and sequences */
    IDTI_REDIS_USES
} idti_redis_use;

enum {
    IDTI_REDIS_SEATS = 4 /* in each pool */
};

typedef struct idti_redis_node {
    struct idti_redis_node *_Atomic next;
    idti_redis_link links[IDTI_REDIS_USES * IDTI_REDIS_SEATS];
    int port;
    char host[];
} idti_redis_node;

typedef struct idti_redis_client {
    idti_url url;
    idti_redis_login login;
    uint32_t timeout_ms;
    bool allow_eviction;
    idti_pool pools[IDTI_REDIS_USES];
    idti_redis_node *first;                   /* the URL's */
    idti_redis_node *_Atomic home;            /* is asked for the map, and takes slots of unknown owner */
    idti_redis_node *_Atomic *_Atomic owners; /* by slot; NULL outside a cluster */
    atomic_bool map_is_fresh;
} idti_redis_client;

/* `client` is zeroed but for its URL. Close it after a failure too. */
int idti_redis_client_open(idti_redis_client *client, uint32_t timeout_ms);

/* In a forked child, the links of seats that were taken are left alone: they may be half changed. */
void idti_redis_client_close(idti_redis_client *client);

/* Sends the commands together, and gives each its reply, none of them an error. A command may be run more
 * than once, and only those of one slot keep their order unless one of them is redirected or put off. */
int idti_redis_run(idti_redis_client *client, idti_redis_use use, idti_redis_command *commands, size_t count);

/* A parameter of the URL as a number in a range. `*number` is left as it is if the URL has none. */
int idti_redis_parameter(const idti_url *url, const char *name, int64_t least, int64_t most, int64_t *number);

#endif
