/* Mints IDs for posts, replays views of them through the counter into SQLite, and shows what that cost. */
#include <ctype.h>
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <idtally.h>
#include <idtally/sqlite.h>

#include "trace.h"

enum {
    POSTS = 1000,
    POSTS_SHOWN = 3,
    GENERATED_VIEWS = 4000000,
    THREADS = 4,
    TOP = 5
};

static void check(int status) {
    if (status != IDT_OK)
        errx(1, "%s", idt_last_error());
}

/* Each post's address is /p/ and the Sqids of its number. */
static void mint_posts(const char *paths[POSTS]) {
    static char addresses[POSTS][24];
    idt_snowflake *snowflakes;
    idt_sqids *sqids;
    check(idt_snowflake_open(1, NULL, &snowflakes));
    check(idt_sqids_open(&(idt_sqids_options){.size = sizeof(idt_sqids_options), .min_length = 6}, &sqids));
    for (uint64_t post = 1; post <= POSTS; post++) {
        char sqid[16], uuid[37], ulid[27], typeid[91];
        uint64_t snowflake;
        check(idt_sqids_encode(sqids, &post, 1, sqid, sizeof sqid, NULL));
        snprintf(addresses[post - 1], sizeof addresses[0], "/p/%s", sqid);
        paths[post - 1] = addresses[post - 1];
        if (post > POSTS_SHOWN)
            continue;
        check(idt_snowflake_next(snowflakes, &snowflake));
        check(idt_uuid7_text(uuid));
        check(idt_ulid_text(ulid));
        check(idt_typeid("post", typeid));
        printf("Post %" PRIu64 "  Snowflake  %" PRIu64 "\n        UUID v7    %s\n        ULID       %s\n"
               "        Sqids      %s\n        TypeID     %s\n",
               post, snowflake, uuid, ulid, sqid, typeid);
    }
    idt_sqids_close(sqids);
    idt_snowflake_close(snowflakes);
}

/* In the order of the trace, because which view of a pair counts depends on it. */
static void drop_repeats(trace *all, uint64_t window_ms) {
    idt_dedupe_options options = {.size = sizeof options,
                                  .window_ms = window_ms,
                                  .capacity = all->count + 10000,
                                  .key_kind = IDT_KEY_TEXT};
    idt_dedupe *filter;
    check(idt_dedupe_open(&options, &filter));
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        view seen = all->views[i];
        int first;
        check(idt_dedupe_check_key_at(filter, seen.path, seen.path_length, seen.viewer, seen.viewer_length,
                                      seen.unix_ms, &first));
        if (first)
            all->views[kept++] = seen;
    }
    idt_dedupe_close(filter);
    printf("\n%zu of %zu views are repeats within %" PRIu64 " s, and are not counted.\n", all->count - kept,
           all->count, window_ms / 1000);
    all->count = kept;
}

/* A store that passes each batch on, and counts what that writes. */
typedef struct meter {
    idt_store *database;
    size_t batches, rows;
} meter;

static int apply_metered(void *context, const idt_store_part *part, uint64_t *rejects) {
    meter *writes = context;
    int status = idt_store_apply_part(writes->database, part, rejects);
    if (status != IDT_OK)
        return status;
    writes->batches++;
    writes->rows += part->keys.count;
    return IDT_STORE_DONE;
}

typedef struct reader {
    pthread_t thread;
    idt_counter *counter;
    const trace *all;
    size_t start, end;
} reader;

static void *serve_views(void *argument) {
    const reader *self = argument;
    for (size_t i = self->start; i < self->end; i++)
        check(
            idt_counter_add_key(self->counter, self->all->views[i].path, self->all->views[i].path_length, 1));
    return NULL;
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void replay(const trace *all, idt_store *database) {
    meter writes = {.database = database};
    idt_store_functions functions = {.size = sizeof functions, .apply = apply_metered};
    idt_store_options store_options = {.size = sizeof store_options, .key_kind = IDT_KEY_TEXT};
    idt_counter_options counter_options = {.size = sizeof counter_options, .key_kind = IDT_KEY_TEXT};
    idt_flusher_options flusher_options = {.size = sizeof flusher_options, .stop_timeout_ms = 600000};
    idt_store *store;
    idt_counter *counter;
    idt_flusher *flusher;
    check(idt_store_open(&functions, &writes, &store_options, &store));
    check(idt_counter_open(&counter_options, &counter));
    check(idt_flusher_start(counter, store, &flusher_options, &flusher));

    double began = seconds_now();
    reader readers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        readers[i] = (reader){.counter = counter,
                              .all = all,
                              .start = all->count * i / THREADS,
                              .end = all->count * (i + 1) / THREADS};
        if (pthread_create(&readers[i].thread, NULL, serve_views, &readers[i]) != 0)
            errx(1, "cannot start a thread");
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(readers[i].thread, NULL);
    check(idt_flusher_stop(flusher));
    double seconds = seconds_now() - began;

    printf("\nCounted %zu views from %d threads in %.3f s, stored: %.0f views a second.\n", all->count,
           THREADS, seconds, (double)all->count / seconds);
    printf("Database writes: %zu rows in %zu %s, against %zu at one per view.\n", writes.rows, writes.batches,
           writes.batches == 1 ? "flush" : "flushes", all->count);
    check(idt_counter_close(counter));
    idt_store_close(store);
}

static void print_top(idt_store *database, const char *file) {
    idt_ranking_options options = {.size = sizeof options, .key_kind = IDT_KEY_TEXT};
    idt_ranking *ranking;
    char paths[TOP * IDT_KEY_MAX];
    size_t lengths[TOP], count;
    int64_t totals[TOP];
    check(idt_ranking_open(&options, &ranking));
    check(idt_ranking_load(ranking, database));
    check(idt_ranking_page_keys(ranking, 0, TOP, paths, sizeof paths, lengths, totals, &count));
    printf("\nTop posts in idtally_views of %s:\n", file);
    for (size_t i = 0, at = 0; i < count; i++) {
        printf("%10" PRId64 "  ", totals[i]);
        for (size_t end = at + lengths[i]; at < end; at++)
            putchar(iscntrl((unsigned char)paths[at]) ? '?' : paths[at]); /* a log may hold escape codes */
        putchar('\n');
    }
    idt_ranking_close(ranking);
}

static uint64_t window_ms_of(const char *seconds) {
    size_t digits = strspn(seconds, "0123456789");
    if (digits == 0 || digits > 9 || seconds[digits])
        errx(2, "the window is a whole number of seconds, not '%s'", seconds);
    return strtoull(seconds, NULL, 10) * 1000;
}

int main(int argc, char **argv) {
    const char *trace_file = NULL, *database_file = NULL;
    uint64_t window_ms = 0;
    int option;
    while ((option = getopt(argc, argv, "t:d:w:")) != -1 && option != '?') {
        if (option == 't')
            trace_file = optarg;
        else if (option == 'd')
            database_file = optarg;
        else
            window_ms = window_ms_of(optarg);
    }
    if (option == '?' || !database_file || optind < argc)
        errx(2, "usage: demo -d DATABASE [-t TRACE] [-w WINDOW_SECONDS]");

    trace all = trace_file ? trace_read(trace_file) : (trace){};
    const char *paths[POSTS];
    mint_posts(paths);
    if (!trace_file)
        all = trace_generate(paths, POSTS, GENERATED_VIEWS);
    if (window_ms)
        drop_repeats(&all, window_ms);

    idt_store_options options = {.size = sizeof options, .key_kind = IDT_KEY_TEXT};
    idt_store *database;
    check(idt_sqlite_open(database_file, &options, &database));
    replay(&all, database);
    print_top(database, database_file);
    idt_store_close(database);
    trace_free(&all);
    return 0;
}
