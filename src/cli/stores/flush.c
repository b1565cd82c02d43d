#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "../counter_file.h"
#include "stores.h"

enum {
    WATCH_MS = 200
};

static const char *path, *interval;
static char *url;
static idt_counter *counter;
static idt_store *store;
static idt_counter_stats reported;

static void open_both(void) {
    counter = open_counter_file(path);
    idt_store_options options =
        chosen_store_options(idt_counter_name(counter), idt_counter_key_kind(counter));
    store = open_store(url, &options);
    reported = stats_of(counter);
}

/* `status` is that of the last flush. */
static void close_both(int status) {
    if (status != IDT_OK)
        cli_warn("%s; the counts stay in %s", idt_last_error(), path);
    warn_of_rejects(stats_of(counter).rejects - reported.rejects);
    idt_store_close(store);
    cli_check(idt_counter_close(counter));
    if (status != IDT_OK)
        exit(EXIT_FAILURE);
}

static void report_changes(void) {
    static bool failing;
    idt_counter_stats now = stats_of(counter);
    if (now.flush_failures != reported.flush_failures) {
        cli_warn("%s; trying again", now.last_error);
        failing = true;
    } else if (failing && now.flushes != reported.flushes) {
        cli_warn("flushing works again");
        failing = false;
    }
    warn_of_rejects(now.rejects - reported.rejects);
    reported = now;
}

/* A sidecar may start before the program that creates the file. False if we are stopped first. */
static bool await_file(struct stat *file) {
    for (bool told = false; stat(path, file) != 0; told = true) {
        if (errno != ENOENT)
            cli_fail("cannot open %s: %s", path, strerror(errno));
        if (!told)
            cli_warn("waiting for %s to appear", path);
        if (stop_requested(WATCH_MS))
            return false;
    }
    return true;
}

/* While a removed file has no successor, its writers may still be at work, so it does not count. */
static bool is_replaced(const struct stat *file) {
    struct stat now;
    return stat(path, &now) == 0 && (now.st_ino != file->st_ino || now.st_dev != file->st_dev);
}

/* Wrong usage should show at once, not when the file appears. Opening a store connects to nothing. */
static void check_store_options(void) {
    idt_store_options options = chosen_store_options("", IDT_KEY_TEXT);
    idt_store_close(open_store(url, &options));
}

static void follow(void) {
    idt_flusher_options options = {.size = sizeof options,
                                   .interval_ms = (uint32_t)cli_number(&interval, 1, 86400000, 0),
                                   .stop_timeout_ms = chosen_store_options("", 0).timeout_ms};
    defer_stop_signals();
    check_store_options();
    struct stat file;
    do {
        if (!await_file(&file))
            return;
        open_both();
        idt_flusher *flusher;
        cli_check(idt_flusher_start(counter, store, &options, &flusher));
        while (!stop_requested(WATCH_MS) && !is_replaced(&file))
            report_changes();
        close_both(idt_flusher_stop(flusher));
    } while (!stop_requested(0));
}

int run_flush(int argc, char **argv) {
    static const char *following;
    static const cli_option options[] = {
        {"follow", NULL, "go on until SIGTERM or SIGINT, then flush once more", &following, 'f'},
        {"interval", "MS", "the time between those flushes; default 1000", &interval, 0},
        {0}};
    static const cli_syntax syntax = {
        "FILE STORE",
        "Move the counts that wait in the counter FILE to STORE, exactly once.\n\n" URL_HELP,
        2,
        2,
        {options, store_options}};
    char **operands = cli_parse(argc, argv, &syntax);
    path = operands[0];
    if (strstr(path, "://"))
        cli_fail_usage("the counter file comes first, and then the store");
    if (interval && !following)
        cli_fail_usage("--interval needs --follow");
    url = resolve_url(operands[1]);
    if (following) {
        follow();
    } else {
        open_both();
        close_both(idt_counter_flush(counter, store));
    }
    free(url);
    return EXIT_SUCCESS;
}
