#include "support/test.h"

#include <ftw.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void test_expect(int got, int wanted, const char *cause, const char *call, const char *file, int line) {
    if (got == wanted && strstr(idt_last_error(), cause))
        return;
    print_error("%s\n  returned %d (%s), last error \"%s\"\n  expected %d (%s) \"%s\"\n", call, got,
                idt_strerror(got), idt_last_error(), wanted, idt_strerror(wanted), cause);
    _fail(file, line);
}

void test_abort(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: %s is false; last error: %s\n", file, line, condition, idt_last_error());
    _exit(99);
}

uint64_t test_scale(uint64_t quick, uint64_t full) {
    return getenv("IDT_TEST_SOAK") ? full : quick;
}

uint64_t test_seed(void) {
    const char *seed = getenv("IDT_TEST_SEED");
    return seed ? strtoull(seed, NULL, 0) : 20270102;
}

uint64_t test_random(uint64_t *state) {
    *state += 0x9e3779b97f4a7c15;
    __uint128_t product = (__uint128_t)*state * (*state ^ 0xd1b54a32d192ed03);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static char scratch[256];
static pid_t scratch_owner;

typedef struct path_node {
    struct path_node *next;
    char text[512];
} path_node;
static path_node *paths;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch(void) {
    if (getpid() == scratch_owner)
        nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *test_path(const char *name) {
    static unsigned serial;
    if (!scratch_owner) {
        const char *folder = getenv("TMPDIR");
        snprintf(scratch, sizeof scratch, "%s/idtally-test-XXXXXX", folder ? folder : "/tmp");
        require(mkdtemp(scratch));
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    path_node *node = malloc(sizeof *node);
    require(node);
    node->next = paths;
    paths = node;
    snprintf(node->text, sizeof node->text, "%s/%u-%s", scratch, serial++, name);
    return node->text;
}

pid_t test_fork(void) {
    fflush(NULL);
    pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* cmocka's handlers would make a crashed child run the remaining tests. */
        static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
        for (size_t i = 0; i < COUNT_OF(crashes); i++)
            signal(crashes[i], SIG_DFL);
    }
    return child;
}

int test_wait(pid_t child) {
    int status;
    require(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

typedef struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    void (*body)(void *context, size_t index);
    void *context;
    size_t index;
} worker;

static void *run_worker(void *argument) {
    worker *self = argument;
    pthread_barrier_wait(self->start);
    self->body(self->context, self->index);
    return NULL;
}

void test_threads(size_t count, void (*body)(void *context, size_t index), void *context) {
    pthread_barrier_t start;
    worker *workers = calloc(count, sizeof *workers);
    require(workers && pthread_barrier_init(&start, NULL, (unsigned)count) == 0);
    for (size_t i = 0; i < count; i++) {
        workers[i] = (worker){.start = &start, .body = body, .context = context, .index = i};
        require(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) == 0);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&start);
    free(workers);
}

void test_sleep_us(uint64_t microseconds) {
    struct timespec left = {(time_t)(microseconds / 1000000), (long)(microseconds % 1000000) * 1000};
    while (nanosleep(&left, &left) != 0)
        continue;
}
