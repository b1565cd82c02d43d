#include "adaptors/redis/link.h"

#include <fcntl.h>
#include <poll.h>

#include "adaptors/common/wait.h"
#include "adaptors/redis/tls.h"
#include "base/hash.h"
#include "base/status.h"

enum {
    MAX_UNSENT =
        16384 /* the server can start early, and hiredis moves all the rest after each partial write */
};

static int broken(const idti_redis_link *link) {
    return idti_fail(IDTI_REDIS_BROKEN, "lost the connection to Redis: %s", link->context->errstr);
}

static int wait_until_ready(const idti_redis_link *link, int events, uint64_t deadline) {
    if (idti_wait_for(link->context->fd, events, deadline))
        return IDT_OK;
    return idti_fail(IDT_ERR_TIMEOUT, "timed out waiting for Redis");
}

int idti_redis_link_queue(idti_redis_link *link, const idti_redis_command *command, uint64_t deadline) {
    char header[IDTI_REDIS_DIGITS + 4];
    int length = snprintf(header, sizeof header, "*%zu\r\n", command->count);
    static const char asking[] = "*1\r\n$6\r\nASKING\r\n";
    link->awaited += 1U + command->asking;
    if (command->arguments.failed ||
        (command->asking && redisAppendFormattedCommand(link->context, asking, sizeof asking - 1)) ||
        redisAppendFormattedCommand(link->context, header, (size_t)length) ||
        redisAppendFormattedCommand(link->context, command->arguments.data, command->arguments.length))
        return idti_fail_memory();
    link->unsent += command->arguments.length;
    return link->unsent > MAX_UNSENT ? idti_redis_link_send(link, deadline) : IDT_OK;
}

int idti_redis_link_send(idti_redis_link *link, uint64_t deadline) {
    link->unsent = 0;
    int status = IDT_OK;
    for (int done = 0; !status && !done;) {
        if (redisBufferWrite(link->context, &done) != REDIS_OK)
            return broken(link);
        if (!done)
            status = wait_until_ready(link, POLLOUT, deadline);
    }
    return status;
}

int idti_redis_link_receive(idti_redis_link *link, uint64_t deadline, redisReply **reply) {
    void *got = NULL;
    while (redisGetReplyFromReader(link->context, &got) == REDIS_OK) {
        if (got) {
            link->awaited--;
            *reply = got;
            return IDT_OK;
        }
        int status = wait_until_ready(link, POLLIN, deadline);
        if (status)
            return status;
        if (redisBufferRead(link->context) != REDIS_OK)
            break;
    }
    return broken(link);
}

int idti_redis_link_call(idti_redis_link *link, const char *const *words, uint64_t deadline,
                         redisReply **reply) {
    idti_redis_command command = {};
    for (; *words; words++)
        idti_redis_add(&command, *words);
    int status = idti_redis_link_queue(link, &command, deadline);
    idti_redis_commands_free(&command, 1);
    if (!status)
        status = idti_redis_link_send(link, deadline);
    return status ? status : idti_redis_link_receive(link, deadline, reply);
}

static int connect_socket(idti_redis_link *link, const char *host, int port, const idti_redis_login *login,
                          uint64_t deadline) {
    int ms = idti_ms_until(deadline);
    struct timeval limit = {ms / 1000, (suseconds_t)(ms % 1000) * 1000 + 1};
    redisContext *context = login->socket ? redisConnectUnixWithTimeout(login->socket, limit)
                                          : redisConnectWithTimeout(host, port, limit);
    link->context = context;
    if (!context)
        return idti_fail_memory();
    if (context->err) {
        int status = idti_ms_until(deadline) ? IDTI_REDIS_BROKEN : IDT_ERR_TIMEOUT;
        if (login->socket)
            return idti_fail(status, "cannot connect to Redis at %s: %s", login->socket, context->errstr);
        return idti_fail(status, "cannot connect to Redis at %s:%d: %s", host, port, context->errstr);
    }
    /* hiredis times each system call alone and starts over after a signal, so the waiting is done here. */
    context->flags &= ~REDIS_BLOCK;
    if (fcntl(context->fd, F_SETFL, O_NONBLOCK) || fcntl(context->fd, F_SETFD, FD_CLOEXEC))
        return idti_fail_errno("set up", "a socket");
    return login->tls ? idti_redis_tls_start(login->tls, context, host, deadline) : IDT_OK;
}

static int log_in(idti_redis_link *link, const idti_redis_login *login, uint64_t deadline) {
    const char *password = login->password ? login->password : "";
    const char *words[] = {"AUTH", login->user ? login->user : password, login->user ? password : NULL, NULL};
    redisReply *reply;
    int status = idti_redis_link_call(link, words, deadline, &reply);
    if (status)
        return status;
    if (reply->type == REDIS_REPLY_ERROR) {
        /* A server that lacks the command quotes its arguments back. */
        const char *cause = strstr(reply->str, "unknown command") ? "it has no AUTH command" : reply->str;
        status = idti_fail(IDT_ERR_STORE, "Redis refused the login: %s", cause);
    }
    freeReplyObject(reply);
    return status;
}

static int select_database(idti_redis_link *link, const char *database, uint64_t deadline) {
    redisReply *reply;
    int status = idti_redis_link_call(link, (const char *[]){"SELECT", database, NULL}, deadline, &reply);
    if (status)
        return status;
    if (reply->type == REDIS_REPLY_ERROR)
        status = idti_fail(IDT_ERR_STORE, "Redis refused database %s: %s", database, reply->str);
    freeReplyObject(reply);
    return status;
}

/* An account may be denied INFO, and then the server is known by its address alone. */
static int learn_about_server(idti_redis_link *link, const char *host, int port, uint64_t deadline) {
    redisReply *reply;
    int status = idti_redis_link_call(link, (const char *[]){"INFO", NULL}, deadline, &reply);
    if (status)
        return status;
    const char *info = reply->type == REDIS_REPLY_STRING ? reply->str : "";
    const char *run = strstr(info, "\nrun_id:");
    link->server = run ? idti_hash_bytes(run, strcspn(run, "\r"), 0)
                       : idti_hash_bytes(host, strlen(host), (uint64_t)port);
    link->evicts = strstr(info, "\nmaxmemory_policy:allkeys") && !strstr(info, "\nmaxmemory:0\r");
    freeReplyObject(reply);
    return IDT_OK;
}

int idti_redis_link_open(idti_redis_link *link, const char *host, int port, const idti_redis_login *login,
                         uint64_t deadline) {
    int status = connect_socket(link, host, port, login, deadline);
    if (!status && (login->user || login->password))
        status = log_in(link, login, deadline);
    if (!status && login->database)
        status = select_database(link, login->database, deadline);
    if (!status)
        status = learn_about_server(link, host, port, deadline);
    if (status)
        idti_redis_link_close(link);
    return status;
}

/* It sends nothing, so a forked child may do it too. */
void idti_redis_link_close(idti_redis_link *link) {
    redisFree(link->context);
    *link = (idti_redis_link){};
}
