#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "cli.h"

/* Loading the database clients takes longer than minting a million IDs, so the commands that need them are in
 * a second program, which lies beside this one. */
static int run_in_stores_program(int argc, char **argv) {
    static const char name[] = "idtally-stores";
    char path[PATH_MAX + sizeof name];
    if (!realpath((const char *)getauxval(AT_EXECFN), path))
        cli_fail("cannot find this program's folder: %s", strerror(errno));
    memcpy(strrchr(path, '/') + 1, name, sizeof name);
    char **arguments = cli_grow(NULL, ((size_t)argc + 2) * sizeof *arguments);
    arguments[0] = path;
    memcpy(arguments + 1, argv, ((size_t)argc + 1) * sizeof *arguments);
    execv(path, arguments);
    int cause = errno;
    free(arguments);
    cli_fail("cannot run %s: %s", path, strerror(cause));
}

static const struct {
    const char *name, *help;
    cli_command *run;
} commands[] = {
    {"uuid4", "print random UUIDs", run_uuid4},
    {"uuid7", "print time-ordered UUIDs", run_uuid7},
    {"ulid", "print ULIDs", run_ulid},
    {"typeid", "print IDs with a prefix", run_typeid},
    {"snowflake", "print 64-bit Snowflakes", run_snowflake},
    {"sqids", "encode numbers as Sqids, or decode them", run_sqids},
    {"hashids", "encode numbers as Hashids, or decode them", run_hashids},
    {"inspect", "print the kind, time and parts of IDs", run_inspect},
    {"stats", "show what waits in a counter file", run_stats},
    {"flush", "move the counts in a counter file to a store", run_in_stores_program},
    {"relay", "move counts from a RabbitMQ queue to a store", run_in_stores_program},
};

static void print_help(FILE *to) {
    fputs("Usage: idtally COMMAND [OPTION]... [ARGUMENT]...\n\n", to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-10s %s\n", commands[i].name, commands[i].help);
    fputs("\n'idtally COMMAND --help' explains one, and 'idtally --version' prints the version.\n"
          "Exit status: 0 on success, 1 on bad input or a failure, 2 on wrong usage.\n",
          to);
}

static int run_command(int argc, char **argv) {
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcasecmp(argv[0], commands[i].name) == 0)
            return commands[i].run(argc, argv);
    cli_fail_usage("unknown command '%.*s'", (int)strcspn(argv[0], ":="), argv[0]);
}

static int run(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        print_help(stdout);
    else if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0)
        printf("idtally %s\n", idt_version());
    else
        return run_command(argc - 1, argv + 1);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    /* JSON is UTF-8 whatever the user's locale is. */
    setlocale(LC_CTYPE, "C.UTF-8");
    int status = run(argc, argv);
    cli_flush();
    return status;
}
