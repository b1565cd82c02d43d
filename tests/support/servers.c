#include "support/servers.h"

#include <ctype.h>
#include <spawn.h>
#include <unistd.h>

#include "support/test.h"

const char *test_server_url(const char *name) {
    char variable[64];
    snprintf(variable, sizeof variable, "IDT_%s_URL", name);
    for (char *letter = variable; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return getenv(variable);
}

void test_server(const char *action, const char *name) {
    char *arguments[] = {getenv("IDT_SERVERS_COMMAND"), (char *)action, (char *)name, NULL};
    pid_t child;
    require(arguments[0] && posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == 0);
    require(test_wait(child) == 0);
}
