/* What is particular to SQLite: files, locks and fork. */
#include <idtally/flush.h>
#include <idtally/sqlite.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/store.h"
#include "support/failing_memory.h"
#include "support/sql_subjects.h"

static sql_subject new_file(void) {
    sql_subject file;
    assert_true(sql_subject_find("sqlite", &file));
    return file;
}

static idt_store *open_views(const sql_subject *file, uint32_t timeout_ms) {
    return store_subject_open(&file->store, (idt_store_options){.name = "views", .timeout_ms = timeout_ms});
}

static void bad_arguments_are_refused_at_once(void **) {
    idt_store *store;
    assert_fails(idt_sqlite_open(NULL, NULL, &store), IDT_ERR_ARGUMENT, "path is NULL");
    assert_fails(idt_sqlite_open("", NULL, &store), IDT_ERR_ARGUMENT, "empty");
    assert_fails(idt_sqlite_open("file::memory:", NULL, &store), IDT_ERR_ARGUMENT, "URI");
    assert_fails(idt_sqlite_open("a.db", NULL, NULL), IDT_ERR_ARGUMENT, "store is NULL");
    struct {
        idt_store_options options;
        const char *cause;
    } cases[] = {{{.table = "t"}, "needs a key_column"},
                 {{.key_column = "id"}, "need a table"},
                 {{.table = "t", .key_column = "n", .count_column = "N"}, "the same column"},
                 {{.table = "s.", .key_column = "id", .count_column = "n"}, "name of the table"},
                 {{.part_keys = 1000001}, "part_keys"},
                 {{.name = "a;b"}, "the name"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cases[i].options.size = sizeof(idt_store_options);
        assert_fails(idt_sqlite_open("a.db", &cases[i].options, &store), IDT_ERR_ARGUMENT, cases[i].cause);
        assert_null(store);
    }
}

static void a_failed_write_loses_nothing(void **) {
    const char *folder = test_path("later");
    char path[512];
    snprintf(path, sizeof path, "%s/a.db", folder);
    idt_store *store;
    idt_counter *counter;
    assert_ok(idt_sqlite_open(path, NULL, &store));
    assert_ok(idt_counter_open(NULL, &counter));
    assert_ok(idt_counter_add(counter, 1, 5));
    assert_fails(idt_counter_flush(counter, store), IDT_ERR_STORE, "later/a.db");
    assert_ok(idt_counter_add(counter, 1, 2));
    assert_int_equal(mkdir(folder, 0700), 0);
    assert_ok(idt_counter_flush(counter, store));
    assert_int_equal(test_total(store, 1), 7);
    assert_ok(idt_counter_close(counter));
    idt_store_close(store);
}

static void a_relative_path_stays_put_and_memory_is_private(void **) {
    const char *folder = test_path("here");
    char *before = getcwd(NULL, 0);
    require(before);
    idt_store *file, *memory, *other;
    assert_int_equal(mkdir(folder, 0700) | chdir(folder), 0);
    assert_ok(idt_sqlite_open("a.db", NULL, &file));
    assert_int_equal(chdir(".."), 0);
    assert_ok(test_apply_one(file, 1, 1));
    assert_int_equal(chdir(folder) | access("a.db", F_OK) | chdir(before), 0);
    assert_ok(idt_sqlite_open(":memory:", NULL, &memory));
    assert_ok(idt_sqlite_open(":memory:", NULL, &other));
    assert_ok(test_apply_one(memory, 1, 3));
    assert_int_equal(test_total(memory, 1), 3);
    assert_int_equal(test_total(other, 1), 0);
    idt_store_close(file);
    idt_store_close(memory);
    idt_store_close(other);
    free(before);
}

static void foreign_files_and_encodings_are_refused(void **) {
    sql_subject file = new_file();
    FILE *foreign = fopen(file.store.url, "w");
    require(foreign);
    assert_int_equal(fprintf(foreign, "%200s", "notes"), 200);
    fclose(foreign);
    idt_store *store = open_views(&file, 0);
    assert_fails(test_apply_one(store, 1, 1), IDT_ERR_STORE, "not a database");
    idt_store_close(store);

    file = new_file();
    sql_session *admin = sql_session_open(&file);
    sql_ask(admin, "PRAGMA encoding = 'UTF-16'; CREATE TABLE t (a)");
    store = store_subject_open(&file.store, (idt_store_options){.key_kind = IDT_KEY_TEXT});
    assert_fails(test_apply_one(store, 1, 1), IDT_ERR_STORE, "UTF-16");
    idt_store_close(store);
    sql_session_close(admin);
}

static void a_writer_blocks_flushes_but_not_reads(void **) {
    sql_subject file = new_file();
    idt_store *store = open_views(&file, 0), *hasty = open_views(&file, 50);
    assert_ok(test_apply_one(store, 1, 1));
    sql_session *editor = sql_session_open(&file);
    assert_string_equal(sql_ask(editor, "PRAGMA journal_mode"), "wal");
    sql_ask(editor, "BEGIN IMMEDIATE");
    assert_fails(test_apply_one(hasty, 1, 10), IDT_ERR_TIMEOUT, "locked");
    assert_int_equal(test_total(store, 1), 1);
    sql_session_close(editor);
    idt_store_close(hasty);
    idt_store_close(store);
}

static void a_commit_that_readers_block_is_undone_and_tried_again(void **) {
    sql_subject file = new_file();
    sql_session *reader = sql_session_open(&file);
    sql_ask(reader, "CREATE TABLE t (a)");
    idt_store *store = open_views(&file, 0), *hasty = open_views(&file, 50);
    assert_ok(test_apply_one(store, 1, 1));
    assert_string_equal(sql_ask(reader, "PRAGMA journal_mode"), "delete");
    sql_ask(reader, "BEGIN; SELECT * FROM t");
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 1, 10);
    assert_fails(idt_store_apply(hasty, batch), IDT_ERR_TIMEOUT, "locked");
    assert_int_equal(test_total(store, 1), 1);
    sql_session_close(reader);
    assert_ok(idt_store_apply(hasty, batch));
    assert_int_equal(test_total(store, 1), 11);
    idt_batch_free(batch);
    idt_store_close(hasty);
    idt_store_close(store);
}

static void a_full_disk_stops_a_batch_half_way_and_it_goes_on(void **) {
    sql_subject file = new_file();
    idt_store *store = store_subject_open(&file.store, (idt_store_options){.part_keys = 1000});
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 20000, 1);
    struct rlimit before, small;
    getrlimit(RLIMIT_FSIZE, &before);
    small = (struct rlimit){200000, before.rlim_max};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    int status = idt_store_apply(store, batch);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_not_equal(status, IDT_OK);
    assert_in_range(test_totals_other_than(store, 20000, 1), 1, 19999);
    idt_store *resumer = store_subject_open(
        &file.store, (idt_store_options){.name = idt_store_name(store), .part_keys = 7777});
    assert_ok(idt_store_apply(resumer, batch));
    assert_int_equal(test_totals_other_than(store, 20000, 1), 0);
    idt_batch_free(batch);
    idt_store_close(resumer);
    idt_store_close(store);
}

static int ignore_totals(void *argument, const idt_store_keys *keys, const int64_t *totals) {
    (void)argument, (void)keys, (void)totals;
    return IDT_OK;
}

static void each_allocation_may_fail(void **) {
    sql_subject file = new_file();
    sql_session *admin = sql_session_open(&file);
    sql_ask(admin, "PRAGMA journal_mode = WAL; CREATE TABLE t (id TEXT, n); "
                   "INSERT INTO t VALUES ('/post/00000000000000000001', 0)");
    idt_store_options options = {sizeof options, "views", "t", "id", "n", IDT_KEY_TEXT, 60000, 0, 0};
    int status = IDT_ERR_MEMORY;
    size_t rounds = 0;
    for (; status; rounds++) {
        idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_TEXT, 2, 1);
        idt_store *store = NULL;
        allocations_left = (long)rounds;
        status = idt_sqlite_open(file.store.url, &options, &store);
        if (!status)
            status = idt_store_apply(store, batch);
        if (!status)
            status = idt_store_scan(store, ignore_totals, NULL);
        allocations_left = -1;
        assert_true(status == IDT_OK || status == IDT_ERR_MEMORY);
        if (!store)
            assert_ok(idt_sqlite_open(file.store.url, &options, &store));
        assert_ok(idt_store_apply(store, batch));
        assert_int_equal(test_total(store, 1), rounds + 1);
        assert_int_equal(test_count_rejects(store, IDT_REJECT_NO_ROW), rounds + 1);
        idt_batch_free(batch);
        idt_store_close(store);
    }
    assert_true(rounds > 10);
    sql_session_close(admin);
}

/* Had the child inherited a connection, its own would lack the lock that keeps the parent from deleting the
 * write-ahead log, and its second delta would go into a deleted file. */
static void a_childs_store_outlives_the_parents(void **) {
    sql_subject file = new_file();
    idt_store *store = open_views(&file, 0);
    assert_ok(test_apply_one(store, 1, 1));
    int to_child[2], to_parent[2];
    char signal_byte;
    assert_int_equal(pipe(to_child) | pipe(to_parent), 0);
    pid_t child = test_fork();
    if (!child) {
        idt_store *own = open_views(&file, 0);
        require(test_apply_one(own, 1, 2) == IDT_OK);
        require(write(to_parent[1], "", 1) == 1 && read(to_child[0], &signal_byte, 1) == 1);
        _exit(test_apply_one(own, 1, 4) != IDT_OK);
    }
    close(to_parent[1]);
    assert_int_equal(read(to_parent[0], &signal_byte, 1), 1);
    idt_store_close(store);
    assert_int_equal(write(to_child[1], "", 1), 1);
    assert_int_equal(test_wait(child), 0);
    store = open_views(&file, 0);
    assert_int_equal(test_total(store, 1), 7);
    idt_store_close(store);
}

typedef struct busy_parent {
    idt_store *store;
    atomic_bool stop;
    int64_t applied;
} busy_parent;

static void *keep_applying(void *argument) {
    busy_parent *self = argument;
    for (; !self->stop; self->applied++) {
        require(test_apply_one(self->store, 1, 1) == IDT_OK);
        test_sleep_us(2000);
    }
    return NULL;
}

/* A sanitizer's allocator may be left locked in a child that was forked beside a running thread. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
static const int64_t child_delta = 0;
#else
static const int64_t child_delta = 1;
#endif

static void a_parent_may_fork_in_mid_flush(void **) {
    sql_subject file = new_file();
    busy_parent parent = {.store = open_views(&file, 0)};
    assert_int_equal(test_total(parent.store, 1), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_applying, &parent), 0);
    int64_t forks = (int64_t)test_scale(20, 1000);
    for (int64_t i = 0; i < forks; i++) {
        pid_t child = test_fork();
        if (!child)
            _exit(child_delta && test_apply_one(open_views(&file, 0), 1, child_delta) != IDT_OK);
        assert_int_equal(test_wait(child), 0);
    }
    parent.stop = true;
    pthread_join(thread, NULL);
    assert_int_equal(test_total(parent.store, 1), parent.applied + forks * child_delta);
    idt_store_close(parent.store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_are_refused_at_once),
        cmocka_unit_test(a_failed_write_loses_nothing),
        cmocka_unit_test(a_relative_path_stays_put_and_memory_is_private),
        cmocka_unit_test(foreign_files_and_encodings_are_refused),
        cmocka_unit_test(a_writer_blocks_flushes_but_not_reads),
        cmocka_unit_test(a_commit_that_readers_block_is_undone_and_tried_again),
        cmocka_unit_test(a_full_disk_stops_a_batch_half_way_and_it_goes_on),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(a_childs_store_outlives_the_parents),
        cmocka_unit_test(a_parent_may_fork_in_mid_flush),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
