/* The command as users run it: a new process each time, start-up included, its output read from a pipe. */
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <idtally.h>

#include "harness/bench.h"

#define ARGUMENTS(...) ((const char *[]){COMMAND, __VA_ARGS__, NULL})

/* Returns the number of bytes printed. `input` may be NULL. */
static uint64_t run(const char *const *arguments, const char *input) {
    static char chunk[1 << 17];
    int ends[2], status;
    pid_t child;
    posix_spawn_file_actions_t actions;
    bench_check(pipe2(ends, O_CLOEXEC) == 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input ? input : "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    bench_check(posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    uint64_t bytes = 0;
    for (ssize_t got; (got = read(ends[0], chunk, sizeof chunk)) > 0;)
        bytes += (uint64_t)got;
    close(ends[0]);
    bench_check(waitpid(child, &status, 0) == child && status == 0);
    return bytes;
}

/* The median of three runs, in ns for each of `lines`, which print `least_bytes` each or more. */
static double time_per_line(const char *const *arguments, const char *input, uint64_t lines,
                            uint64_t least_bytes) {
    uint64_t sum = 0, least = UINT64_MAX, most = 0;
    for (int round = 0; round < 3; round++) {
        uint64_t start = bench_now_ns();
        bench_check(run(arguments, input) >= lines * least_bytes);
        uint64_t took = bench_now_ns() - start;
        sum += took;
        least = took < least ? took : least;
        most = took > most ? took : most;
    }
    return (double)(sum - least - most) / (double)lines;
}

static void time_minting(void) {
    uint64_t lines = bench_scale(20000, 10000000);
    char count[32];
    snprintf(count, sizeof count, "-n%" PRIu64, lines);
    const struct {
        const char *row;
        const char *const *arguments;
        uint64_t line_bytes;
        double target;
    } rows[] = {
        {"command/uuid7/10M lines", ARGUMENTS("uuid7", count), 37, 1},
        {"command/uuid4/10M lines", ARGUMENTS("uuid4", count), 37, 0},
        {"command/ulid/10M lines", ARGUMENTS("ulid", count), 27, 0},
        {"command/typeid/10M lines", ARGUMENTS("typeid", "post", count), 32, 0},
    };
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++)
        if (bench_wanted(rows[i].row))
            bench_report(rows[i].row, "ns", time_per_line(rows[i].arguments, NULL, lines, rows[i].line_bytes),
                         rows[i].target > 0 ? "30M lines a second" : NULL, 1000.0 / 30, rows[i].target);
}

static void time_filter(const char *row, const char *const *arguments, const char *line,
                        uint64_t least_bytes) {
    if (!bench_wanted(row))
        return;
    uint64_t lines = bench_scale(2000, 500000);
    const char *path = bench_path("input");
    FILE *input = fopen(path, "w");
    bench_check(input);
    for (uint64_t i = 0; i < lines; i++)
        fprintf(input, line, 100000 + i);
    bench_check(fclose(input) == 0);
    bench_report(row, "ns", time_per_line(arguments, path, lines, least_bytes), NULL, 0, 0);
}

static void start(void *arguments, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t i = 0; i < count; i++)
        bench_check(run(arguments, NULL) > 0);
}

static void time_start(const char *row, const char **arguments) {
    bench_measure(
        &(bench_row){.name = row,
                     .ours = {.run = start, .argument = arguments},
                     .peers = {{.name = "echo", .run = start, .argument = (const char *[]){"echo", NULL}}}});
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    time_minting();
    time_filter("command/sqids/encode", ARGUMENTS("sqids", "encode"), "%" PRIu64 "\n", 5);
    time_filter("command/hashids/encode", ARGUMENTS("hashids", "encode"), "%" PRIu64 "\n", 5);
    time_filter("command/inspect/uuid7", ARGUMENTS("inspect", "--json"),
                "017f22e2-79b0-7cc3-98c4-dc0c0c%" PRIu64 "\n", 200);
    time_start("command/uuid7/start", ARGUMENTS("uuid7"));
    time_start("command/inspect/start", ARGUMENTS("inspect", "86Rf07"));
    return bench_finish();
}
