/* One connection to one server. Every wait ends at a deadline. The caller blocks SIGPIPE. */
#ifndef IDT_REDIS_LINK_H
#define IDT_REDIS_LINK_H

#include "adaptors/redis/command.h"

enum {
    IDTI_REDIS_BROKEN = 1 /* a status: the connection failed, and another try may work. The error is set */
};

/* What all of a store's connections have in common. The strings may be NULL. */
typedef struct idti_redis_login {
    const char *user, *password, *database, *socket;
    struct ssl_ctx_st *tls;
} idti_redis_login;

typedef struct idti_redis_link {
    redisContext *context; /* NULL while closed */
    size_t unsent;         /* bytes */
    size_t awaited;        /* replies */
    uint64_t server;
    bool evicts; /* the server may evict keys that have no expiry */
} idti_redis_link;

int idti_redis_link_open(idti_redis_link *link, const char *host, int port, const idti_redis_login *login,
                         uint64_t deadline);
void idti_redis_link_close(idti_redis_link *link);

/* After a failure of one of these, close the link. */
int idti_redis_link_queue(idti_redis_link *link, const idti_redis_command *command, uint64_t deadline);
int idti_redis_link_send(idti_redis_link *link, uint64_t deadline);
int idti_redis_link_receive(idti_redis_link *link, uint64_t deadline, redisReply **reply);

/* All three, for a command of the given words, which end with NULL. The reply may be an error. */
int idti_redis_link_call(idti_redis_link *link, const char *const *words, uint64_t deadline,
                         redisReply **reply);

#endif
