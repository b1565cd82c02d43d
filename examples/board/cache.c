#include "cache.h"

#include <hiredis.h>
#include <pthread.h>
#include <stdlib.h>

#include "fail.h"
#include "url.h"

enum {
    TTL_SECONDS = 5
};

static bool enabled;
static url_parts server;
static pthread_key_t connection_key;

static void disconnect(void *connection) {
    redisFree(connection);
    pthread_setspecific(connection_key, NULL);
}

/* Sends a command on this thread's connection, which a failure closes. A reply that is a string of JSON goes
 * to `value`, if that is not NULL. */
static int command(json_t **value, const char *format, ...) {
    redisContext *redis = pthread_getspecific(connection_key);
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(redis, format, arguments);
    va_end(arguments);
    int status = IDT_OK;
    if (!reply || reply->type == REDIS_REPLY_ERROR) {
        status = fail(IDT_ERR_STORE, "Redis: %s", reply ? reply->str : redis->errstr);
        disconnect(redis);
    } else if (value && reply->type == REDIS_REPLY_STRING) {
        *value = json_loadb(reply->str, (size_t)reply->len, 0, NULL);
    }
    freeReplyObject(reply);
    return status;
}

static int ensure_connection(void) {
    if (pthread_getspecific(connection_key))
        return IDT_OK;
    const struct timeval patience = {.tv_usec = 500000};
    redisContext *redis = redisConnectWithTimeout(server.host, server.port ? server.port : 6379, patience);
    if (!redis || redis->err || redisSetTimeout(redis, patience) != REDIS_OK) {
        set_cause("Redis: %s", redis ? redis->errstr : "out of memory");
        redisFree(redis);
        return IDT_ERR_STORE;
    }
    pthread_setspecific(connection_key, redis);
    if (*server.user)
        TRY(command(NULL, "AUTH %s %s", server.user, server.password));
    else if (*server.password)
        TRY(command(NULL, "AUTH %s", server.password));
    return *server.path ? command(NULL, "SELECT %s", server.path) : command(NULL, "PING");
}

/* After a miss, watches for writes: a page that was read before one must not be cached after it. */
static int look_up(const char *channel, json_t **page) {
    TRY(ensure_connection());
    TRY(command(page, "GET board:first-page:%s", channel));
    return *page ? IDT_OK : command(NULL, "WATCH board:writes:%s", channel);
}

static int keep(const char *channel, const char *text) {
    TRY(command(NULL, "MULTI"));
    if (text)
        TRY(command(NULL, "SETEX board:first-page:%s %d %s", channel, TTL_SECONDS, text));
    return command(NULL, "EXEC");
}

static int drop(const char *channel) {
    TRY(ensure_connection());
    TRY(command(NULL, "INCR board:writes:%s", channel));
    return command(NULL, "DEL board:first-page:%s", channel);
}

int cache_get(const char *channel, int (*load)(const char *channel, json_t **page), json_t **page) {
    if (!enabled)
        return load(channel, page);
    *page = NULL;
    int lookup = look_up(channel, page);
    warn_if_failed(lookup, "reading the cache");
    if (*page)
        return IDT_OK;
    TRY(load(channel, page));
    if (lookup == IDT_OK) {
        char *text = json_dumps(*page, JSON_COMPACT);
        warn_if_failed(keep(channel, text), "filling the cache");
        free(text);
    }
    return IDT_OK;
}

void cache_drop(const char *channel) {
    /* The second try has a new connection, in case Redis closed the old one. */
    if (enabled && drop(channel) != IDT_OK)
        warn_if_failed(drop(channel), "dropping a cached page");
}

int cache_open(const char *location) {
    if (!location)
        return IDT_OK;
    TRY(url_parse(location, "redis", &server));
    if (pthread_key_create(&connection_key, disconnect) != 0)
        return idt_set_error(IDT_ERR_MEMORY, NULL);
    enabled = true;
    return ensure_connection();
}

void cache_close(void) {
    if (enabled)
        disconnect(pthread_getspecific(connection_key));
}
