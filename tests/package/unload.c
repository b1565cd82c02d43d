/* unload LIBRARY: threads use a library that was loaded with dlopen, and outlive its dlclose. Their exit
 * handlers, the fork handlers and a flusher's thread must not run into unmapped code. LIBRARY is the SQLite
 * adaptor, or a module that holds the archives. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <idtally.h>
#include <idtally/sqlite.h>

#define require(condition) ((condition) ? (void)0 : fail(#condition))
#define LOADED(function) ((typeof(function) *)find(#function))

enum {
    THREADS = 4,
    ROUNDS = 3,
    VIEWS = 1000
};

static void *library;
static idt_counter *counter;
static pthread_barrier_t step;

[[noreturn]] static void fail(const char *what) {
    fprintf(stderr, "unload: failed: %s\n", what);
    exit(1);
}

static void *find(const char *name) {
    void *function = dlsym(library, name);
    if (!function)
        fail(name);
    return function;
}

static void load(const char *path) {
    library = dlopen(path, RTLD_NOW);
    if (!library)
        fail(dlerror());
}

static void *use_library(void *unused) {
    pthread_barrier_wait(&step);
    uint8_t before[16] = {}, id[16];
    for (int i = 0; i < VIEWS; i++) {
        require(LOADED(idt_uuid7)(id) == IDT_OK && memcmp(before, id, sizeof id) < 0);
        memcpy(before, id, sizeof id);
        require(LOADED(idt_counter_add)(counter, 7, 1) == IDT_OK);
    }
    require(LOADED(idt_uuid_parse)("?", 1, id) == IDT_ERR_PARSE && *LOADED(idt_last_error)());
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return unused;
}

static void run_round(const char *path) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, use_library, NULL) == 0);

    idt_store *store;
    idt_flusher *flusher;
    const idt_flusher_options often = {.size = sizeof often, .interval_ms = 1};
    load(path);
    require(LOADED(idt_counter_open)(NULL, &counter) == IDT_OK);
    require(LOADED(idt_sqlite_open)(":memory:", NULL, &store) == IDT_OK);
    require(LOADED(idt_flusher_start)(counter, store, &often, &flusher) == IDT_OK);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    require(dlclose(library) == 0);

    pthread_barrier_wait(&step);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    require(waitpid(child, &status, 0) == child && status == 0);

    int64_t total;
    load(path);
    require(LOADED(idt_flusher_stop)(flusher) == IDT_OK);
    require(LOADED(idt_store_totals)(store, &(uint64_t){7}, 1, &total) == IDT_OK);
    require(total == (int64_t)THREADS * VIEWS);
    LOADED(idt_store_close)(store);
    require(LOADED(idt_counter_close)(counter) == IDT_OK && dlclose(library) == 0);
}

int main(int argc, char **argv) {
    require(argc == 2 && pthread_barrier_init(&step, NULL, THREADS + 1) == 0);
    for (int round = 0; round < ROUNDS; round++)
        run_round(argv[1]);
    printf("ok    dlopen and dlclose of %s\n", strrchr(argv[1], '/') ? strrchr(argv[1], '/') + 1 : argv[1]);
    return 0;
}
