/* The SQLite store, beside one prepared statement that is run for each key. */
#include <idtally/sqlite.h>

#include <sqlite3.h>

#include "store/sql_rows.h"

static sqlite3 *connection;

static void run(const char *statement) {
    bench_check(sqlite3_exec(connection, statement, NULL, NULL, NULL) == SQLITE_OK);
}

static void for_each_key(const char *text, const uint64_t *keys, size_t count) {
    sqlite3_stmt *statement;
    run("BEGIN IMMEDIATE");
    bench_check(sqlite3_prepare_v2(connection, text, -1, &statement, NULL) == SQLITE_OK);
    for (size_t i = 0; i < count; i++) {
        sqlite3_bind_int64(statement, 1, (int64_t)keys[i]);
        sqlite3_bind_int64(statement, 2, 1);
        bench_check(sqlite3_step(statement) == SQLITE_DONE);
        sqlite3_reset(statement);
    }
    sqlite3_finalize(statement);
    run("COMMIT");
}

static void update(const uint64_t *keys, size_t count) {
    for_each_key("UPDATE idtally_bench SET total = total + ?2 WHERE item = ?1", keys, count);
}

static void upsert(const uint64_t *keys, size_t count) {
    for_each_key("INSERT INTO idtally_bench VALUES (?1, ?2) ON CONFLICT DO UPDATE SET total = total + ?2",
                 keys, count);
}

static void list_rejects(void *store, uint64_t count, unsigned thread) {
    (void)thread;
    static idt_store_reject rejects[20];
    for (size_t listed; count--;)
        bench_check(idt_store_rejects(store, 0, rejects, 20, &listed) == IDT_OK && listed == 20);
}

static void reject_some(idt_store *store, uint64_t count) {
    idt_counter *counter;
    bench_check(idt_counter_open(NULL, &counter) == IDT_OK);
    for (uint64_t key = 0; key < count; key++)
        bench_check(idt_counter_add(counter, key, 1) == IDT_OK);
    bench_check(idt_counter_flush(counter, store) == IDT_OK && idt_counter_close(counter) == IDT_OK);
}

static void remove_rejects(void *store, uint64_t count, unsigned thread) {
    (void)thread;
    static idt_store_reject rejects[20];
    for (size_t listed; count--;) {
        bench_pause();
        reject_some(store, 20);
        bench_check(idt_store_rejects(store, 0, rejects, 20, &listed) == IDT_OK);
        bench_resume();
        bench_check(idt_store_remove_rejects(store, rejects, listed) == IDT_OK);
    }
}

static void measure_rejects(const char *path) {
    idt_store *store;
    idt_store_options options = {sizeof options, .table = "empty", .key_column = "id", .count_column = "n"};
    run("CREATE TABLE empty (id INTEGER PRIMARY KEY, n INTEGER)");
    bench_check(idt_sqlite_open(path, &options, &store) == IDT_OK);
    reject_some(store, 20);
    bench_measure(&(bench_row){"sqlite/rejects/20", .ours = {.run = list_rejects, .argument = store}});
    bench_measure(
        &(bench_row){"sqlite/remove_rejects/20", .ours = {.run = remove_rejects, .argument = store}});
    idt_store_close(store);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    sql_database database = {"sqlite", bench_path("store.db"), idt_sqlite_open, run, update, upsert, NULL,
                             1000000};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    bench_check(sqlite3_open_v2(database.url, &connection, flags, NULL) == SQLITE_OK);
    run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16384");
    sql_measure_apply(&database);
    sql_measure_calls(&database);
    measure_rejects(database.url);
    if (bench_scale(0, 1)) {
        database.table_rows *= 10;
        sql_measure_apply(&database);
    }
    sqlite3_close(connection);
    return bench_finish();
}
