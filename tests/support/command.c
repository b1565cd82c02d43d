#include "support/command.h"

#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

int command_folder(void **state) {
    static char build[PATH_MAX], root[PATH_MAX];
    (void)state;
    if (!*build) {
        const char *given = getenv("BUILD");
        require(realpath(given ? given : "build", build) && getcwd(root, sizeof root));
        setenv("BUILD", build, 1);
        setenv("SOURCES", root, 1);
    }
    const char *folder = test_path("command");
    return mkdir(folder, 0700) || chdir(folder);
}

pid_t command_start(const char *name, const char *script) {
    /* An emulator does not follow exec, so under one the second program is started directly. */
    static const char prelude[] = "become() {\n"
                                  "  case ${RUNNER:+$1} in flush | relay) part=-stores ;; *) part= ;; esac\n"
                                  "  exec $RUNNER \"$BUILD/idtally$part\" \"$@\"\n"
                                  "}\n"
                                  "idtally() (become \"$@\")\n"
                                  "exec </dev/null >\"$0.out\" 2>\"$0.err\"\n"
                                  "eval \"$1\"";
    pid_t child = test_fork();
    if (child == 0) {
        signal(SIGINT, SIG_DFL);
        signal(SIGHUP, SIG_DFL);
        signal(SIGPIPE, SIG_DFL);
        execl("/bin/sh", "sh", "-c", prelude, name, script, NULL);
        _exit(127);
    }
    return child;
}

const char *command_file(const char *path) {
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return text;
}

void command_expect(const char *script, int status, const char *output, const char *errors, const char *file,
                    int line) {
    int got = test_wait(command_start("last", script));
    const char *complaints = command_file("last.err");
    bool as_expected = got == status && (*errors ? strstr(complaints, errors) != NULL : !*complaints);
    if (as_expected && (!output || strcmp(command_file("last.out"), output) == 0))
        return;
    print_error("%s\n  exit status %d, expected %d\n", script, got, status);
    print_error("  output:\n%s\n  expected:\n%s\n", command_file("last.out"), output ? output : "(any)");
    print_error("  errors:\n%s\n  expected:\n%s\n", command_file("last.err"), errors);
    _fail(file, line);
}

void command_add_views(const char *path, uint64_t key, int64_t delta) {
    idt_counter *counter;
    assert_ok(idt_counter_open(&(idt_counter_options){.size = sizeof(idt_counter_options), .path = path},
                               &counter));
    assert_ok(idt_counter_add(counter, key, delta));
    assert_ok(idt_counter_close(counter));
}
