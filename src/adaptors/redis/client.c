#include "adaptors/redis/client.h"

#include <stdlib.h>

#include "adaptors/common/wait.h"
#include "adaptors/redis/tls.h"
#include "base/status.h"

enum {
    MAX_BREAKS = 3,   /* connections that may fail in one call: an idle one has often gone stale */
    PROMPT_TRIES = 3, /* that are made without a pause, since most are redirections */
    AGAIN = IDTI_REDIS_BROKEN + 1 /* a status: some commands were redirected or put off */
};

typedef struct call {
    idti_redis_client *client;
    idti_redis_use use;
    size_t seat;
    uint64_t deadline;
} call;

/* Finds the node or appends it. NULL when out of memory. */
static idti_redis_node *node_at(idti_redis_client *client, const char *host, size_t length, int port) {
    idti_redis_node *made = NULL;
    for (idti_redis_node *node = client->first;;) {
        if (node && node->port == port && strlen(node->host) == length && !memcmp(node->host, host, length)) {
            free(made);
            return node;
        }
        idti_redis_node *next = node ? node->next : NULL;
        if (!next && !made) {
            made = calloc(1, sizeof *made + length + 1);
            if (!made)
                return NULL;
            made->port = port;
            memcpy(made->host, host, length);
        }
        if (!next && (!node || atomic_compare_exchange_strong(&node->next, &next, made)))
            return made;
        node = next;
    }
}

/* A node that does not know its own address announces an empty one. */
static idti_redis_node *node_announced(idti_redis_client *client, const idti_redis_node *speaker,
                                       const char *host, size_t length, long long port) {
    if (!length)
        return node_at(client, speaker->host, strlen(speaker->host), (uint16_t)port);
    return node_at(client, host, length, (uint16_t)port);
}

static int set_owner(idti_redis_client *client, long long first, long long last, idti_redis_node *node) {
    if (!node)
        return idti_fail_memory();
    if (first < 0 || last >= IDTI_REDIS_SLOTS)
        return idti_redis_unexpected();
    if (!client->owners) {
        idti_redis_node *_Atomic *none = NULL, *_Atomic *made = calloc(IDTI_REDIS_SLOTS, sizeof *made);
        if (!made)
            return idti_fail_memory();
        if (!atomic_compare_exchange_strong(&client->owners, &none, made))
            free(made);
    }
    for (idti_redis_node *_Atomic *owners = client->owners; first <= last; first++)
        atomic_store_explicit(&owners[first], node, memory_order_release); /* for the load in queue_all */
    return IDT_OK;
}

/* The cluster may have replaced the node: have another one say. */
static void distrust(idti_redis_client *client, idti_redis_node *node) {
    idti_redis_node *next = node->next;
    atomic_compare_exchange_strong(&client->home, &node, next ? next : client->first);
    client->map_is_fresh = false;
}

static int checked(const call *self, idti_redis_node *node, int status) {
    if (status) {
        idti_redis_link_close(&node->links[self->seat]);
        distrust(self->client, node);
    }
    return status;
}

static int ensure_link(const call *self, idti_redis_node *node) {
    idti_redis_link *link = &node->links[self->seat];
    if (link->context)
        return IDT_OK;
    int status = idti_redis_link_open(link, node->host, node->port, &self->client->login, self->deadline);
    if (!status && link->evicts && self->use != IDTI_REDIS_READ && !self->client->allow_eviction)
        status =
            idti_fail(IDT_ERR_STORE, "Redis may evict counts and leases: its maxmemory-policy is "
                                     "allkeys-*. Set it to noeviction, or add allow_eviction=1 to the URL");
    return checked(self, node, status);
}

/* An entry of CLUSTER SLOTS: first slot, last slot, the primary, then its replicas. */
static int read_map_entry(idti_redis_client *client, const idti_redis_node *speaker,
                          const redisReply *entry) {
    int status = IDT_OK;
    for (size_t i = 2; !status && i < entry->elements; i++) {
        if (entry->element[i]->elements < 2)
            return idti_redis_unexpected();
        const redisReply *host = entry->element[i]->element[0], *port = entry->element[i]->element[1];
        idti_redis_node *node = node_announced(client, speaker, host->str, host->len, port->integer);
        if (i == 2)
            status = set_owner(client, entry->element[0]->integer, entry->element[1]->integer, node);
    }
    return status;
}

/* A single server answers with an error, which has no entries. */
static int refresh_map(const call *self) {
    idti_redis_node *node = self->client->home;
    redisReply *map = NULL;
    int status = ensure_link(self, node);
    if (!status)
        status =
            checked(self, node,
                    idti_redis_link_call(&node->links[self->seat], (const char *[]){"CLUSTER", "SLOTS", NULL},
                                         self->deadline, &map));
    for (size_t i = 0; !status && i < map->elements; i++)
        status = read_map_entry(self->client, node, map->element[i]);
    freeReplyObject(map);
    if (!status)
        self->client->map_is_fresh = true;
    return status;
}

static bool is_error(const redisReply *reply, const char *code) {
    return strcspn(reply->str, " ") == strlen(code) && strncmp(reply->str, code, strlen(code)) == 0;
}

/* "MOVED 3999 host:6381", or the same with ASK. */
static int follow(idti_redis_client *client, idti_redis_command *command, const redisReply *error) {
    const char *host = strrchr(error->str, ' '), *port = strrchr(error->str, ':');
    if (!host || !port || port < host++)
        return idti_redis_unexpected();
    command->node =
        node_announced(client, command->node, host, (size_t)(port - host), strtol(port + 1, NULL, 10));
    if (!command->node)
        return idti_fail_memory();
    command->asking = is_error(error, "ASK");
    return command->asking ? IDT_OK : set_owner(client, command->slot, command->slot, command->node);
}

static int judge_error(const call *self, idti_redis_command *command, const redisReply *error) {
    static const char *const passing[] = {"TRYAGAIN", "CLUSTERDOWN", "LOADING", "BUSY", "MASTERDOWN"};
    if (is_error(error, "LAYOUT"))
        return idti_fail(IDT_ERR_STORE, "%s", error->str + strlen("LAYOUT "));
    idti_describe("Redis: %s", error->str);
    if (is_error(error, "MOVED") || is_error(error, "ASK")) {
        int status = follow(self->client, command, error);
        return status ? status : AGAIN;
    }
    if (is_error(error, "CLUSTERDOWN"))
        distrust(self->client, command->node);
    for (size_t i = 0; i < sizeof passing / sizeof *passing; i++)
        if (is_error(error, passing[i]))
            return AGAIN;
    /* After a failover the host's name may lead elsewhere, so a demoted primary is dropped. */
    if (strstr(error->str, "READONLY"))
        return checked(self, command->node, IDTI_REDIS_BROKEN);
    return IDT_ERR_STORE;
}

static int receive(const call *self, idti_redis_command *command) {
    idti_redis_link *link = &command->node->links[self->seat];
    redisReply *reply = NULL;
    for (int left = 1 + command->asking; left > 0; left--) {
        freeReplyObject(reply);
        int status = checked(self, command->node, idti_redis_link_receive(link, self->deadline, &reply));
        if (status)
            return status;
    }
    command->asking = false;
    if (reply->type != REDIS_REPLY_ERROR) {
        command->reply = reply;
        command->server = link->server;
        return IDT_OK;
    }
    int status = judge_error(self, command, reply);
    freeReplyObject(reply);
    return status;
}

static int queue_all(const call *self, idti_redis_command *commands, size_t count) {
    idti_redis_node *_Atomic *owners = self->client->owners;
    int status = IDT_OK;
    for (idti_redis_command *command = commands; !status && command < commands + count; command++) {
        if (command->reply)
            continue;
        if (!command->asking) {
            idti_redis_node *owner = owners ? owners[command->slot] : NULL;
            command->node = owner ? owner : self->client->home;
        }
        status = ensure_link(self, command->node);
        if (!status)
            status =
                checked(self, command->node,
                        idti_redis_link_queue(&command->node->links[self->seat], command, self->deadline));
    }
    return status;
}

static int try_once(const call *self, idti_redis_command *commands, size_t count) {
    int status = self->client->map_is_fresh ? IDT_OK : refresh_map(self);
    if (!status)
        status = queue_all(self, commands, count);
    for (idti_redis_node *node = self->client->first; !status && node; node = node->next)
        if (node->links[self->seat].unsent)
            status = checked(self, node, idti_redis_link_send(&node->links[self->seat], self->deadline));
    for (size_t i = 0; (!status || status == AGAIN) && i < count; i++) {
        int outcome = commands[i].reply ? IDT_OK : receive(self, &commands[i]);
        status = outcome ? outcome : status;
    }
    /* A reply that is left unread would be taken for the next command's. */
    for (idti_redis_node *node = self->client->first; status && node; node = node->next)
        if (node->links[self->seat].awaited)
            idti_redis_link_close(&node->links[self->seat]);
    return status;
}

static int keep_trying(const call *self, idti_redis_command *commands, size_t count) {
    for (unsigned tries = 1, breaks = 0;; tries++) {
        int status = try_once(self, commands, count);
        if (status <= 0)
            return status;
        if (status == IDTI_REDIS_BROKEN && ++breaks == MAX_BREAKS)
            return IDT_ERR_STORE;
        if (tries >= PROMPT_TRIES && !idti_back_off(tries - PROMPT_TRIES, self->deadline))
            return idti_fail(IDT_ERR_TIMEOUT, "timed out; the last try gave: %s", idt_last_error());
    }
}

int idti_redis_run(idti_redis_client *client, idti_redis_use use, idti_redis_command *commands,
                   size_t count) {
    call self = {.client = client, .use = use, .deadline = idti_deadline_in(client->timeout_ms)};
    idti_pool *pool = &client->pools[use];
    void **slot;
    int status = idti_pool_take(pool, self.deadline, &slot);
    if (status)
        return status;
    self.seat = (size_t)use * IDTI_REDIS_SEATS + (size_t)(slot - pool->slots);
    idti_sigpipe saved;
    idti_sigpipe_block(&saved);
    status = keep_trying(&self, commands, count);
    idti_sigpipe_restore(&saved);
    idti_pool_give(pool, slot);
    return status;
}

int idti_redis_parameter(const idti_url *url, const char *name, int64_t least, int64_t most,
                         int64_t *number) {
    const char *text = idti_url_parameter(url, name);
    if (text && (!idti_redis_parse_signed(text + (*text == '+'), strlen(text) - (*text == '+'), number) ||
                 *number < least || *number > most))
        return idti_fail(IDT_ERR_ARGUMENT, "the URL's %s is not a number from %lld to %lld", name,
                         (long long)least, (long long)most);
    return IDT_OK;
}

static int read_scheme(const idti_url *url, idti_redis_login *login) {
    if (strcmp(url->scheme, "rediss") == 0 || strcmp(url->scheme, "valkeys") == 0)
        return idti_redis_tls_open(url, &login->tls);
    if (strcmp(url->scheme, "redis") != 0 && strcmp(url->scheme, "valkey") != 0)
        return idti_fail(IDT_ERR_ARGUMENT, "the URL's scheme is %.20s://, not redis:// or rediss://",
                         url->scheme);
    if (idti_url_parameter(url, "cacert") || idti_url_parameter(url, "cert") ||
        idti_url_parameter(url, "key"))
        return idti_fail(IDT_ERR_ARGUMENT, "the URL names files for TLS, which needs rediss://");
    return IDT_OK;
}

int idti_redis_client_open(idti_redis_client *client, uint32_t timeout_ms) {
    const idti_url *url = &client->url;
    uint64_t database = 0;
    int64_t allow_eviction = 0;
    int status = read_scheme(url, &client->login);
    if (!status)
        status = idti_redis_parameter(url, "allow_eviction", 0, 1, &allow_eviction);
    if (status)
        return status;
    if (url->path && !idti_redis_parse_unsigned(url->path, strlen(url->path), &database))
        return idti_fail(IDT_ERR_ARGUMENT, "the URL's path is not the number of a database");

    client->login.user = url->user;
    client->login.password = url->password;
    client->login.database = database ? url->path : NULL;
    client->login.socket = idti_url_parameter(url, "socket");
    client->allow_eviction = allow_eviction;
    client->timeout_ms = timeout_ms;
    for (size_t use = 0; use < IDTI_REDIS_USES; use++)
        idti_pool_init(&client->pools[use], IDTI_REDIS_SEATS);
    const char *host = url->host ? url->host : "localhost";
    client->home = client->first = node_at(client, host, strlen(host), url->port ? url->port : 6379);
    return client->first ? IDT_OK : idti_fail_memory();
}

void idti_redis_client_close(idti_redis_client *client) {
    for (idti_redis_node *node = client->first, *next; node; node = next) {
        next = node->next;
        for (size_t seat = 0; seat < sizeof node->links / sizeof *node->links; seat++)
            if (!client->pools[seat / IDTI_REDIS_SEATS].taken[seat % IDTI_REDIS_SEATS])
                idti_redis_link_close(&node->links[seat]);
        free(node);
    }
    free(client->owners);
    idti_redis_tls_close(client->login.tls);
    idti_url_free(&client->url);
}
