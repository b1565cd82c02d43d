/* The throw-away servers of tests/servers/servers, by the names that it lists. */
#ifndef IDT_TEST_SERVERS_H
#define IDT_TEST_SERVERS_H

/* NULL if that server was not started. */
const char *test_server_url(const char *name);

/* `action` is one of its commands, such as "freeze" or "restart". Returns when it has taken effect. */
void test_server(const char *action, const char *name);

#endif
