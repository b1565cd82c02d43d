#include "support/proxy.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/test.h"

enum {
    MARKER_SIZE = 64,
    CHUNK = 1 << 16,
    PAUSE_MS = 20,
    LATE_MS = 200,
    ANSWER_MS = 5000
};

struct test_proxy {
    char url[512];
    struct sockaddr_in server;
    int listener;
    pthread_t acceptor;
    struct proxy_link *links; /* the acceptor's, until it has ended */
    atomic_bool accepting, closing;
    atomic_uint cuts, cuts_ended;
    pthread_mutex_t mutex; /* guards the rest */
    char marker[MARKER_SIZE];
    test_cut when;
    unsigned skip;
};

typedef struct proxy_link {
    struct proxy_link *next;
    pthread_t thread;
    test_proxy *proxy;
    int client, server;
    char buffer[MARKER_SIZE + CHUNK]; /* the end of the previous chunk, then this one */
} proxy_link;

static bool readable(int descriptor, int ms) {
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, ms) > 0;
}

static bool send_all(int descriptor, const char *bytes, ssize_t length) {
    return length > 0 && send(descriptor, bytes, (size_t)length, MSG_NOSIGNAL) == length;
}

static bool pass_on(int from, int to) {
    char chunk[CHUNK];
    return send_all(to, chunk, recv(from, chunk, sizeof chunk, 0));
}

/* `*passed` gets the bytes of the requests in this chunk that come before the one to cut. */
static bool cut_is_due(proxy_link *link, size_t length, test_cut *when, size_t *passed) {
    test_proxy *proxy = link->proxy;
    pthread_mutex_lock(&proxy->mutex);
    size_t size = strlen(proxy->marker);
    const char *chunk = link->buffer + MARKER_SIZE, *found = chunk - size;
    bool due = false;
    for (bool first = true; size && !due; first = false) {
        found = memmem(found + 1, (size_t)(chunk + length - found - 1), proxy->marker, size);
        if (!found)
            break;
        *passed = first || found < chunk ? 0 : (size_t)(found - chunk);
        due = proxy->skip-- == 0;
    }
    if (due) {
        proxy->marker[0] = '\0';
        proxy->cuts++;
    }
    *when = proxy->when;
    pthread_mutex_unlock(&proxy->mutex);
    return due;
}

/* Hands the rest of the request to the server, and waits until it answers. */
static void deliver(proxy_link *link, test_cut when, size_t length) {
    char *request = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&request, &size);
    require(stream);
    char *chunk = link->buffer + MARKER_SIZE;
    for (ssize_t got = (ssize_t)length; got > 0;
         got = readable(link->client, PAUSE_MS) ? recv(link->client, chunk, CHUNK, 0) : 0)
        fwrite(chunk, 1, (size_t)got, stream);
    fclose(stream);
    if (when == TEST_CUT_LATE) {
        shutdown(link->client, SHUT_RDWR);
        test_sleep_us(LATE_MS * UINT64_C(1000));
    }
    if (send_all(link->server, request, (ssize_t)size))
        readable(link->server, ANSWER_MS);
    free(request);
}

static bool pass_request(proxy_link *link) {
    ssize_t length = recv(link->client, link->buffer + MARKER_SIZE, CHUNK, 0);
    test_cut when;
    size_t passed;
    if (length > 0 && cut_is_due(link, (size_t)length, &when, &passed)) {
        if (when != TEST_CUT_BEFORE)
            deliver(link, when, (size_t)length);
        else if (send_all(link->server, link->buffer + MARKER_SIZE, (ssize_t)passed))
            readable(link->server, PAUSE_MS);
        link->proxy->cuts_ended++;
        return false;
    }
    if (!send_all(link->server, link->buffer + MARKER_SIZE, length))
        return false;
    memmove(link->buffer, link->buffer + length, MARKER_SIZE);
    return true;
}

static void *serve(void *argument) {
    proxy_link *link = argument;
    test_proxy *proxy = link->proxy;
    struct pollfd ends[] = {{link->client, POLLIN, 0}, {link->server, POLLIN, 0}};
    bool open = connect(link->server, (struct sockaddr *)&proxy->server, sizeof proxy->server) == 0;
    for (size_t i = 0; i < 2; i++)
        setsockopt(ends[i].fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while (open && !proxy->closing) {
        if (poll(ends, 2, PAUSE_MS) <= 0)
            continue;
        open = ends[1].revents ? pass_on(link->server, link->client) : pass_request(link);
    }
    for (size_t i = 0; i < 2; i++) {
        shutdown(ends[i].fd, SHUT_RDWR); /* a forked child may hold a copy */
        close(ends[i].fd);
    }
    return NULL;
}

static void *accept_clients(void *argument) {
    test_proxy *proxy = argument;
    proxy->accepting = true;
    while (!proxy->closing) {
        int client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC);
        if (client < 0)
            continue;
        proxy_link *link = calloc(1, sizeof *link);
        require(link);
        link->proxy = proxy;
        link->client = client;
        link->server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        link->next = proxy->links;
        proxy->links = link;
        require(pthread_create(&link->thread, NULL, serve, link) == 0);
    }
    return NULL;
}

test_proxy *test_proxy_open(const char *url) {
    static const char host[] = "127.0.0.1:";
    test_proxy *proxy = calloc(1, sizeof *proxy);
    const char *port = strstr(url, host);
    require(proxy && port);
    port += strlen(host);
    char *rest;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    proxy->server = address;
    proxy->server.sin_port = htons((uint16_t)strtoul(port, &rest, 10));

    socklen_t size = sizeof address;
    proxy->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(proxy->listener >= 0 && bind(proxy->listener, (struct sockaddr *)&address, size) == 0 &&
            listen(proxy->listener, 128) == 0);
    require(getsockname(proxy->listener, (struct sockaddr *)&address, &size) == 0);
    snprintf(proxy->url, sizeof proxy->url, "%.*s%u%s", (int)(port - url), url, ntohs(address.sin_port),
             rest);
    pthread_mutex_init(&proxy->mutex, NULL);
    require(pthread_create(&proxy->acceptor, NULL, accept_clients, proxy) == 0);
    while (!proxy->accepting)
        test_sleep_us(100);
    return proxy;
}

const char *test_proxy_url(const test_proxy *proxy) {
    return proxy->url;
}

void test_proxy_cut(test_proxy *proxy, test_cut when, const char *marker, unsigned skip) {
    pthread_mutex_lock(&proxy->mutex);
    require(snprintf(proxy->marker, MARKER_SIZE, "%s", marker ? marker : "") < MARKER_SIZE);
    proxy->when = when;
    proxy->skip = skip;
    pthread_mutex_unlock(&proxy->mutex);
}

unsigned test_proxy_cuts(test_proxy *proxy) {
    return proxy->cuts;
}

void test_proxy_settle(test_proxy *proxy) {
    while (proxy->cuts_ended != proxy->cuts)
        test_sleep_us(1000);
}

void test_proxy_close(test_proxy *proxy) {
    proxy->closing = true;
    shutdown(proxy->listener, SHUT_RDWR);
    pthread_join(proxy->acceptor, NULL);
    for (proxy_link *link = proxy->links, *next; link; link = next) {
        pthread_join(link->thread, NULL);
        next = link->next;
        free(link);
    }
    close(proxy->listener);
    pthread_mutex_destroy(&proxy->mutex);
    free(proxy);
}
