/* A loopback proxy that breaks a connection around a chosen request, such as a COMMIT. It runs on threads of
 * the process that opens it, and forked children may connect through it. Fork them before any client
 * connects: under ASan, a child hangs if a thread was allocating at the fork. It cannot see into TLS. */
#ifndef IDT_TEST_PROXY_H
#define IDT_TEST_PROXY_H

typedef struct test_proxy test_proxy;

typedef enum test_cut {
    TEST_CUT_BEFORE, /* the server never gets the request */
    TEST_CUT_AFTER,  /* the server answers, and the client never gets the answer */
    TEST_CUT_LATE    /* the client is cut at once, and the server gets the request 200 ms later */
} test_cut;

/* `url` holds 127.0.0.1:<port>. test_proxy_url is the same with the proxy's port. */
test_proxy *test_proxy_open(const char *url);
const char *test_proxy_url(const test_proxy *proxy);

/* Lets `marker` pass `skip` times, and cuts the connection that sends it next, once. The request is what that
 * client sends until it pauses. A NULL marker calls the cut off. */
void test_proxy_cut(test_proxy *proxy, test_cut when, const char *marker, unsigned skip);

/* How many cuts have begun. */
unsigned test_proxy_cuts(test_proxy *proxy);

/* Returns once no late request is held back or unanswered. */
void test_proxy_settle(test_proxy *proxy);

void test_proxy_close(test_proxy *proxy);

#endif
