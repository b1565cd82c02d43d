#include <signal.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <idtally.h>

#include "support/command.h"

/* The first value that the last statement gives; -1 if it fails or gives none. */
static int64_t query(const char *path, const char *sql) {
    sqlite3 *database;
    int64_t value = -1;
    sqlite3_open(path, &database);
    sqlite3_busy_timeout(database, 30000);
    for (sqlite3_stmt *statement;
         *sql && sqlite3_prepare_v2(database, sql, -1, &statement, &sql) == SQLITE_OK;) {
        value = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : -1;
        sqlite3_finalize(statement);
    }
    sqlite3_close(database);
    return value;
}

static int64_t views_of_7(const char *path) {
    return query(path, "SELECT total FROM idtally_views WHERE item = 7");
}

static void flushes_once(void **) {
    command_add_views("views", 7, 5);
    assert_prints("idtally stats views | grep -E '^(key|flush|name)' | xargs",
                  "name: key_kind: number keys_waiting: 1 flushes: 0 flush_failures: 0\n");
    assert_prints("idtally flush views site.db && idtally flush views site.db", "");
    assert_int_equal(views_of_7("site.db"), 5);
    assert_prints("idtally stats --json views",
                  "{\"name\":\"views\",\"key_kind\":\"number\",\"keys_waiting\":0,\"bytes_waiting\":0,"
                  "\"max_bytes\":1073741824,\"oldest_age_ms\":0,\"lanes\":1,\"refused_adds\":0,\"flushes\":1,"
                  "\"flush_failures\":0,\"rejects\":0,\"last_error\":\"\"}\n");
    assert_prints("idtally stats --prometheus views | grep -c '^idtally_.*flushes.* 1$'", "1\n");
}

static void names_a_store_in_every_way(void **) {
    static const char *const scripts[] = {
        "idtally flush views sqlite:a=b.db",
        "idtally flush views SQLite://$PWD/a=b.db",
        "idtally flush views ./a=b.db",
        "export URL=' ./a=b.db'; idtally flush views env:URL",
        "printf '\\357\\273\\277./a=b.db \\r\\n\\r\\n' >url; idtally flush views @url",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        command_add_views("views", 7, 1);
        assert_prints(scripts[i], "");
        assert_int_equal(views_of_7("a=b.db"), i + 1);
    }
}

static void takes_name_and_key_kind_from_the_file(void **) {
    idt_counter *counter;
    idt_counter_options options = {
        .size = sizeof options, .path = "likes", .key_kind = IDT_KEY_TEXT, .name = "likes"};
    assert_ok(idt_counter_open(&options, &counter));
    assert_ok(idt_counter_add_key(counter, "/home", 5, 3));
    assert_runs("idtally flush likes site.db --name views", 1, "", "likes");
    assert_prints("idtally flush likes site.db", "");
    assert_int_equal(query("site.db", "SELECT total FROM idtally_likes WHERE item = '/home'"), 3);
    assert_ok(idt_counter_close(counter));
}

static void flushes_into_the_users_table(void **) {
    query("site.db",
          "CREATE TABLE article (id INTEGER PRIMARY KEY, reads INTEGER); INSERT INTO article VALUES (7, 10)");
    command_add_views("views", 7, 5);
    command_add_views("views", 8, 1);
    assert_runs("idtally flush views site.db --table article --key-column id --count-column hits", 1, "",
                "hits");
    assert_prints("idtally stats views | grep -c '^last_error:.*hits'", "1\n");
    assert_runs("idtally flush views site.db --table article --key-column id --count-column reads", 0, "",
                "could not take 1 delta,");
    assert_int_equal(query("site.db", "SELECT reads FROM article"), 15);
}

static void mistakes_lose_nothing_and_show_no_password(void **) {
    static const char *const scripts[] = {
        "idtally flush views postgre://me:secret@127.0.0.1/site",
        "idtally flush views 'dbname=site password=secret'",
        "idtally flush views me:secret@127.0.0.1",
        "idtally flush mysql://me:secret@127.0.0.1/site views",
        "idtally flush views env:redis://:secret@127.0.0.1",
        "idtally flush views env:NO_SUCH_VARIABLE",
        "idtally flush views sqlite::memory:",
        "idtally flush views ''",
        "idtally flush views '$DATABASE_URL'",
        "idtally flush views site.db --interval 5",
        "idtally flush absent site.db --follow --table article",
        "idtally stats --json --prometheus views",
    };
    command_add_views("views", 7, 5);
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        assert_runs(scripts[i], 2, "", "--help");
        assert_null(strstr(command_file("last.err"), "secret"));
    }
    assert_runs("idtally flush views no/such/folder.db", 1, "", "the counts stay in views");
    assert_runs("idtally flush views no/such/folder.db 2>&-", 1, "", "");
    assert_runs("idtally flush absent site.db", 1, "", "absent");
    assert_runs("idtally stats absent", 1, "", "absent");
    assert_runs("seq 9999 >foreign; idtally stats foreign", 1, "", "foreign");
    assert_prints("ls | grep -v '^last\\|^views'; idtally flush views site.db", "foreign\n");
    assert_int_equal(views_of_7("site.db"), 5);
}

static void follows_until_a_signal_and_flushes_last(void **) {
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        command_add_views("views", 7, 1);
        pid_t sidecar = command_start("sidecar", "become flush views site.db --follow --interval 20");
        assert_eventually(views_of_7("site.db") == (int64_t)(10 * i + 1));
        command_add_views("views", 7, 9);
        kill(sidecar, signals[i]);
        assert_int_equal(test_wait(sidecar), 0);
        assert_int_equal(views_of_7("site.db"), 10 * i + 10);
        assert_string_equal(command_file("sidecar.err"), "");
    }
}

static void follow_outlasts_a_missing_file_and_store(void **) {
    pid_t sidecar = command_start("sidecar", "become flush views data/site.db -f --interval 20");
    assert_eventually(strstr(command_file("sidecar.err"), "waiting for views"));
    command_add_views("views", 7, 5);
    assert_eventually(strstr(command_file("sidecar.err"), "trying again"));
    assert_int_equal(mkdir("data", 0700), 0);
    assert_eventually(strstr(command_file("sidecar.err"), "works again"));
    assert_int_equal(views_of_7("data/site.db"), 5);

    kill(sidecar, SIGSTOP);
    assert_int_equal(waitpid(sidecar, NULL, WUNTRACED), sidecar);
    command_add_views("views", 7, 1);
    assert_int_equal(unlink("views"), 0);
    command_add_views("views", 7, 2);
    kill(sidecar, SIGCONT);
    assert_eventually(views_of_7("data/site.db") == 8);
    kill(sidecar, SIGTERM);
    assert_int_equal(test_wait(sidecar), 0);
}

static void follow_fails_if_counts_stay_behind(void **) {
    command_add_views("views", 7, 5);
    pid_t sidecar = command_start("sidecar", "become flush views data/site.db -f --interval 20");
    assert_eventually(strstr(command_file("sidecar.err"), "trying again"));
    kill(sidecar, SIGTERM);
    assert_int_equal(test_wait(sidecar), 1);
    assert_prints("idtally flush views site.db", "");
    assert_int_equal(views_of_7("site.db"), 5);
}

static void finds_its_second_program(void **) {
    if (getenv("RUNNER"))
        skip();
    command_add_views("views", 7, 5);
    assert_prints(
        "mkdir bin; ln -s \"$BUILD/idtally\" bin/alias7; PATH=bin:$PATH; alias7 flush views site.db", "");
    assert_int_equal(views_of_7("site.db"), 5);
    assert_runs("cp \"$BUILD/idtally\" .; ./idtally flush views site.db", 1, "", "idtally-stores");
}

#define in_new_folder(test) cmocka_unit_test_setup(test, command_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        in_new_folder(flushes_once),
        in_new_folder(names_a_store_in_every_way),
        in_new_folder(takes_name_and_key_kind_from_the_file),
        in_new_folder(flushes_into_the_users_table),
        in_new_folder(mistakes_lose_nothing_and_show_no_password),
        in_new_folder(follows_until_a_signal_and_flushes_last),
        in_new_folder(follow_outlasts_a_missing_file_and_store),
        in_new_folder(follow_fails_if_counts_stay_behind),
        in_new_folder(finds_its_second_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
