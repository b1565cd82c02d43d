#include "base/fork.h"

#include <pthread.h>

#include "base/status.h"

uint64_t idti_forks;
static int handler_error;

static void count_fork(void) {
    idti_forks++;
}

static void install_handler(void) {
    handler_error = pthread_atfork(NULL, NULL, count_fork);
}

int idti_forks_watch(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    return handler_error ? idti_fail_memory() : IDT_OK;
}
