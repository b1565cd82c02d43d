/* idtally-stores: the commands that need database clients. idtally runs it. */
#include <inttypes.h>
#include <signal.h>
#include <strings.h>

#include "stores.h"

static sigset_t stop_signals;

void defer_stop_signals(void) {
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    sigemptyset(&stop_signals);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        /* A blocked signal arrives even if it is ignored, which would undo nohup. */
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&stop_signals, signals[i]);
    }
    sigprocmask(SIG_BLOCK, &stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);
}

bool stop_requested(uint32_t wait_ms) {
    static bool requested;
    struct timespec wait = {wait_ms / 1000, (long)(wait_ms % 1000) * 1000000};
    requested = requested || sigtimedwait(&stop_signals, NULL, &wait) > 0;
    return requested;
}

void warn_of_rejects(uint64_t count) {
    if (count)
        cli_warn("the store could not take %" PRIu64 " %s among its rejects", count,
                 count == 1 ? "delta, and keeps it" : "deltas, and keeps them");
}

int main(int argc, char **argv) {
    if (argc > 1 && strcasecmp(argv[1], "flush") == 0)
        return run_flush(argc - 1, argv + 1);
    if (argc > 1 && strcasecmp(argv[1], "relay") == 0)
        return run_relay(argc - 1, argv + 1);
    cli_fail_usage("this program serves 'idtally flush' and 'idtally relay'");
}
