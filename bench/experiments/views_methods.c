#include <err.h>
#include <inttypes.h>
#include <string.h>

#include <idtally.h>
#include <idtally/mysql.h>

#include "harness/bench.h"
#include "views.h"

static void execute(view_client *client) {
    if (mysql_stmt_execute(client->statement) != 0)
        errx(1, "%s", mysql_stmt_error(client->statement));
}

static redisContext *write_back_connection;

static void redis_start(void) {
    write_back_connection = redis_open("IDT_REDIS_URL");
}

static void redis_connect(view_client *client) {
    client->redis = redis_open("IDT_REDIS_URL");
}

static void redis_view(view_client *client) {
    redis_run(client->redis, "INCR views:%d", (int)client->post);
}

static void redis_write_back(database db) {
    database_run(db, "BEGIN");
    for (int post = 1; post <= HOT_POSTS; post++)
        database_runf(db, "UPDATE posts SET read_count = read_count + %" PRId64 " WHERE id = %d",
                      redis_run(write_back_connection, "GETDEL views:%d", post), post);
    database_run(db, "COMMIT");
    redisFree(write_back_connection);
}

static idt_counter *counter;
static idt_store *store;
static idt_flusher *flusher;

static void expect_ok(int status) {
    if (status != IDT_OK)
        errx(1, "%s", idt_last_error());
}

static void idtally_start(void) {
    idt_counter_options in_file = {.size = sizeof in_file, .path = bench_path("views")};
    idt_store_options column = {
        .size = sizeof column, .table = "posts", .key_column = "id", .count_column = "read_count"};
    expect_ok(idt_counter_open(&in_file, &counter));
    expect_ok(idt_mysql_open(server_url("IDT_MARIADB_URL"), &column, &store));
    /* Connects and creates the ledger beforehand, as the other methods connect and prepare. */
    expect_ok(idt_counter_add(counter, HOT_POSTS + 1, 1));
    expect_ok(idt_counter_flush(counter, store));
    expect_ok(idt_flusher_start(counter, store, NULL, &flusher));
}

static void idtally_view(view_client *client) {
    expect_ok(idt_counter_add(counter, (uint64_t)client->post, 1));
}

static void idtally_finish(database db) {
    (void)db;
    expect_ok(idt_flusher_stop(flusher));
    expect_ok(idt_counter_close(counter));
    idt_store_close(store);
}

static const char read_count[] = "SELECT read_count FROM posts WHERE id =";

static const view_method methods[] = {
    {"update", "UPDATE posts SET read_count = read_count + 1 WHERE id = ?", read_count, .view = execute},
    {"table", "UPDATE post_views SET total = total + 1 WHERE post = ?",
     "SELECT total FROM post_views WHERE post =", .view = execute},
    {"history", "INSERT INTO view_history (post) VALUES (?)",
     "SELECT COUNT(*) FROM view_history WHERE post =", .view = execute},
    {"redis", NULL, read_count, redis_view, redis_start, redis_connect, .finish = redis_write_back},
    {"idtally", NULL, read_count, idtally_view, idtally_start, .finish = idtally_finish},
    {"paced", NULL, read_count, idtally_view, idtally_start, .finish = idtally_finish,
     .views_per_second = 4000},
};

const view_method *view_method_named(const char *name) {
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++)
        if (strcmp(name, methods[i].name) == 0)
            return &methods[i];
    return NULL;
}
