// A peer in another language: a child process that reads lines of "<routine> <count>", does that many
// operations, and answers each with a line. It writes a first line when it is ready.
#ifndef IDT_BENCH_COPROCESS_HPP
#define IDT_BENCH_COPROCESS_HPP

#include <cinttypes>
#include <cstdio>
#include <list>
#include <string>

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/bench.h"

class coprocess {
  public:
    explicit coprocess(const char *const *arguments) {
        int down[2], up[2];
        bench_check(pipe2(down, O_CLOEXEC) == 0 && pipe2(up, O_CLOEXEC) == 0);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, down[0], STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, up[1], STDOUT_FILENO);
        if (posix_spawnp(&child, arguments[0], &actions, nullptr, const_cast<char **>(arguments), environ) !=
            0)
            child = 0;
        posix_spawn_file_actions_destroy(&actions);
        close(down[0]);
        close(up[1]);
        requests = fdopen(down[1], "w");
        answers = fdopen(up[0], "r");
        bench_check(requests && answers);
        ready = answered();
        greeting = line;
    }

    coprocess(const coprocess &) = delete;

    ~coprocess() {
        fclose(requests);
        fclose(answers);
        if (child)
            waitpid(child, nullptr, 0);
    }

    // False if the program or one of its packages is missing.
    bool ready;
    std::string greeting; // its first line

    bench_subject subject(const char *name, const char *routine) {
        return {.name = name,
                .run = run,
                .open = nullptr,
                .close = nullptr,
                .argument = &calls.emplace_back(call{this, routine})};
    }

    // A shared host slows each processor by up to half, and at different times. So both sides of a ratio get
    // the same one. The child's other threads, such as its garbage collector's, keep all of them.
    void share_processor() const {
        cpu_set_t chosen;
        CPU_ZERO(&chosen);
        CPU_SET(sched_getcpu(), &chosen);
        for (pid_t thread : {0, child})
            bench_check(sched_setaffinity(thread, sizeof chosen, &chosen) == 0);
    }

  private:
    struct call {
        coprocess *process;
        const char *routine;
    };

    pid_t child = 0;
    FILE *requests, *answers;
    std::list<call> calls;
    char line[1024] = "";

    bool answered() {
        // NOLINTNEXTLINE(clang-analyzer-unix.Stream): the destructor closes it
        return fgets(line, sizeof line, answers) != nullptr;
    }

    static void run(void *state, uint64_t count, unsigned) {
        auto [process, routine] = *static_cast<call *>(state);
        fprintf(process->requests, "%s %" PRIu64 "\n", routine, count);
        bench_check(fflush(process->requests) == 0 && process->answered());
    }
};

#endif
