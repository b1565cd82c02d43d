/* Clients view hot posts by one method, while an editor changes the hottest post and watches the replica.
 * Prints the figures and the totals as JSON. */
#include "views.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/deadline.h"
#include "harness/bench.h"

enum {
    MAX_CLIENTS = 100,
    EDITS = 20
};

typedef struct reader {
    alignas(128) view_client client;
    pthread_t thread;
    uint8_t *posts;
    uint64_t *latencies;
} reader;

static const view_method *method;
static reader readers[MAX_CLIENTS];
static size_t client_count, views_each;
static pthread_barrier_t start_line;
static uint64_t started;

static _Atomic size_t progress; /* of the first client */
static _Atomic uint64_t edit_sent[EDITS];
static uint64_t edit_lags[EDITS];
static atomic_int edits_sent;
static atomic_bool viewing_over, editing_over;

static void *read_posts(void *argument) {
    reader *own = argument;
    pthread_barrier_wait(&start_line);
    for (size_t i = 0; i < views_each; i++) {
        if (method->views_per_second) {
            uint64_t turn = i * client_count + (size_t)(own - readers);
            struct timespec due =
                idti_timespec(started + turn * IDTI_NS_PER_SECOND / method->views_per_second);
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        }
        own->client.post = own->posts[i];
        uint64_t before = idti_monotonic_ns();
        method->view(&own->client);
        own->latencies[i] = idti_monotonic_ns() - before;
        if (own == readers)
            atomic_store_explicit(&progress, i, memory_order_relaxed);
    }
    return NULL;
}

static void set_status(database db, int status) {
    database_runf(db, "UPDATE posts SET status = %d WHERE id = 1", status);
}

/* One edit at the start, and one after each further twentieth of the views for as long as they last. */
static void *edit(void *argument) {
    pthread_barrier_wait(&start_line);
    for (int next = 0; next == 0 || (next < EDITS && !viewing_over);) {
        if (progress * EDITS < (size_t)next * views_each) {
            idti_sleep_ns(IDTI_NS_PER_MS);
            continue;
        }
        edit_sent[next] = idti_monotonic_ns();
        edits_sent = ++next;
        set_status(*(database *)argument, next);
    }
    editing_over = true;
    return NULL;
}

/* Polls less often as a wait grows, so as not to slow the replica that it waits for. */
static void *watch_replica(void *argument) {
    for (int seen = 0; !editing_over || seen < edits_sent;) {
        uint64_t waited = 0;
        if (seen < edits_sent) {
            int64_t status = database_run(*(database *)argument, "SELECT status FROM posts WHERE id = 1");
            uint64_t now = idti_monotonic_ns();
            waited = now - edit_sent[seen];
            for (; seen < status; seen++)
                edit_lags[seen] = now - edit_sent[seen];
        }
        idti_sleep_ns(IDTI_NS_PER_MS / 2 + waited / 50);
    }
    return NULL;
}

static void create_tables(database primary) {
    database_run(primary, "DROP TABLE IF EXISTS posts, post_views, view_history");
    database_run(primary, "CREATE TABLE posts (id BIGINT PRIMARY KEY, status INT NOT NULL, "
                          "read_count BIGINT NOT NULL, title VARCHAR(120) NOT NULL, body TEXT NOT NULL)");
    database_run(primary, "INSERT INTO posts SELECT seq, -1, 0, CONCAT('Post ', seq), REPEAT('word ', 200) "
                          "FROM seq_1_to_10000");
    database_run(primary, "CREATE TABLE post_views (post BIGINT PRIMARY KEY, total BIGINT NOT NULL)");
    database_run(primary, "INSERT INTO post_views SELECT id, 0 FROM posts");
    database_run(primary,
                 "CREATE TABLE view_history (id BIGINT AUTO_INCREMENT PRIMARY KEY, post BIGINT NOT NULL, "
                 "viewed TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP)");
}

static void await_replica(database primary, database replica) {
    int64_t last = database_run(primary, "SELECT SUBSTRING_INDEX(@@gtid_binlog_pos, '-', -1)");
    bench_check(database_runf(replica, "SELECT MASTER_GTID_WAIT('0-1-%lld', 600)", (long long)last) == 0);
}

/* The post of rank r gets views in proportion to 1 / r. Every method gets the same views. */
static int choose_post(uint64_t *seed) {
    for (;;) {
        int post = 1 + (int)(bench_random(seed) % HOT_POSTS);
        if (bench_random(seed) % (uint64_t)post == 0)
            return post;
    }
}

static void connect_client(view_client *client) {
    if (method->connect)
        method->connect(client);
    if (!method->statement)
        return;
    client->db = database_open("IDT_MARIADB_URL");
    client->statement = mysql_stmt_init(client->db.mysql);
    MYSQL_BIND post = {.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = &client->post};
    bench_check(mysql_stmt_prepare(client->statement, method->statement, strlen(method->statement)) == 0 &&
                mysql_stmt_bind_param(client->statement, &post) == 0);
}

static void disconnect_client(view_client *client) {
    if (client->statement)
        mysql_stmt_close(client->statement);
    database_close(client->db);
    redisFree(client->redis);
}

/* Returns the seconds from the first view until the database has all of them. */
static double run(database primary, database editor, database replica) {
    pthread_t editing, watching;
    pthread_barrier_init(&start_line, NULL, (unsigned)client_count + 2);
    for (size_t i = 0; i < client_count; i++)
        bench_check(pthread_create(&readers[i].thread, NULL, read_posts, &readers[i]) == 0);
    bench_check(pthread_create(&editing, NULL, edit, &editor) == 0);
    bench_check(pthread_create(&watching, NULL, watch_replica, &replica) == 0);
    started = idti_monotonic_ns();
    pthread_barrier_wait(&start_line);
    for (size_t i = 0; i < client_count; i++)
        pthread_join(readers[i].thread, NULL);
    if (method->finish)
        method->finish(primary);
    double seconds = (double)(idti_monotonic_ns() - started) / 1e9;
    viewing_over = true;
    pthread_join(editing, NULL);
    pthread_join(watching, NULL);
    return seconds;
}

static int ascending(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static json_t *summary_ms(uint64_t *samples, size_t count) {
    qsort(samples, count, sizeof *samples, ascending);
    size_t median = count / 2, p99 = count * 99 / 100;
    return json_pack("{sI sf sf sf}", "samples", (json_int_t)count, "p50", (double)samples[median] / 1e6,
                     "p99", (double)samples[p99] / 1e6, "max", (double)samples[count - 1] / 1e6);
}

static json_t *checked_totals(database primary, database replica, const int64_t *expected) {
    await_replica(primary, replica);
    json_t *totals = json_array();
    for (int post = 1; post <= HOT_POSTS; post++) {
        int64_t total = database_runf(primary, "%s %d", method->recount, post);
        bench_check(total == expected[post] &&
                    total == database_runf(replica, "%s %d", method->recount, post));
        json_array_append_new(totals, json_integer(total));
    }
    return totals;
}

int main(int argc, char **argv) {
    if (argc != 4 || !(method = view_method_named(argv[1])) || !(client_count = strtoul(argv[2], NULL, 10)) ||
        client_count > MAX_CLIENTS || !(views_each = strtoul(argv[3], NULL, 10)))
        errx(2, "usage: views METHOD CLIENTS (up to %d) VIEWS_EACH", MAX_CLIENTS);
    database primary = database_open("IDT_MARIADB_URL"), replica = database_open("IDT_REPLICA_URL");
    database_run(replica, "SET GLOBAL innodb_flush_log_at_trx_commit = 2");
    database editor = database_open("IDT_MARIADB_URL");
    create_tables(primary);
    if (method->start)
        method->start();

    size_t views = client_count * views_each;
    uint8_t *posts = malloc(views);
    uint64_t *latencies = malloc(views * sizeof *latencies), seed = 1;
    bench_check(posts && latencies);
    int64_t expected[HOT_POSTS + 1] = {};
    for (size_t i = 0; i < views; i++) {
        expected[posts[i] = (uint8_t)choose_post(&seed)]++;
        latencies[i] = 1;
    }
    for (size_t i = 0; i < client_count; i++) {
        readers[i].posts = posts + i * views_each;
        readers[i].latencies = latencies + i * views_each;
        connect_client(&readers[i].client);
    }

    /* The editor's statements and log are no part of a method's cost, nor is asking for the counters. */
    int64_t edit_bytes = -database_status(primary, "BINLOG_BYTES_WRITTEN");
    set_status(primary, 0);
    await_replica(primary, replica);
    int64_t log_before = database_status(primary, "BINLOG_BYTES_WRITTEN");
    edit_bytes += log_before;
    int64_t statements_before = database_status(primary, "QUESTIONS");
    double seconds = run(primary, editor, replica);
    json_int_t statements = database_status(primary, "QUESTIONS") - statements_before - edits_sent - 1,
               log_bytes =
                   database_status(primary, "BINLOG_BYTES_WRITTEN") - log_before - edits_sent * edit_bytes;

    print_result(json_pack("{sI sI sf so sI sI so so}", "clients", (json_int_t)client_count, "views",
                           (json_int_t)views, "seconds", seconds, "view_ms", summary_ms(latencies, views),
                           "statements", statements, "log_bytes", log_bytes, "edit_ms",
                           summary_ms(edit_lags, (size_t)edits_sent), "totals",
                           checked_totals(primary, replica, expected)));
    for (size_t i = 0; i < client_count; i++)
        disconnect_client(&readers[i].client);
    database_close(primary);
    database_close(editor);
    database_close(replica);
    free(posts);
    free(latencies);
    return bench_finish();
}
