/* flush and relay against real servers. */
#include <signal.h>

#include <idtally.h>
#include <idtally/mysql.h>
#include <idtally/postgres.h>
#include <idtally/redis.h>
#include <idtally/sqlite.h>

#include "support/command.h"
#include "support/servers.h"

typedef int store_opener(const char *url, const idt_store_options *options, idt_store **store);

/* Puts the server's URL in $URL, and in $NAME a name that no earlier run has used. */
static void use_server(const char *server) {
    const char *url = test_server_url(server);
    char name[IDT_TYPEID_TEXT_SIZE];
    assert_ok(idt_typeid("command", name));
    setenv("NAME", name, 1);
    if (url)
        setenv("URL", url, 1);
    else
        skip();
}

static int64_t total_of_7(store_opener *open, const char *url) {
    idt_store *store;
    int64_t total;
    assert_ok(
        open(url, &(idt_store_options){.size = sizeof(idt_store_options), .name = getenv("NAME")}, &store));
    assert_ok(idt_store_totals(store, &(uint64_t){7}, 1, &total));
    idt_store_close(store);
    return total;
}

static void flush_to(const char *server, store_opener *open) {
    use_server(server);
    command_add_views("views", 7, 5);
    assert_runs("idtally flush views --name $NAME --timeout 2000 \"$(echo \"$URL\" | sed 's/@/secret@/')\"",
                1, "", "the counts stay");
    assert_null(strstr(command_file("last.err"), "secret"));
    assert_prints("idtally flush views env:URL --name $NAME && idtally flush views env:URL", "");
    assert_int_equal(total_of_7(open, test_server_url(server)), 5);
}

static void flushes_to_postgres(void **) {
    flush_to("postgres", idt_postgres_open);
}

static void flushes_to_mariadb(void **) {
    flush_to("mariadb", idt_mysql_open);
}

static void flushes_to_redis(void **) {
    flush_to("redis", idt_redis_open);
}

static void stops_in_time_while_the_store_hangs(void **) {
    use_server("redis");
    command_add_views("views", 7, 5);
    test_server("freeze", "redis");
    pid_t sidecar =
        command_start("sidecar", "become flush views env:URL --name $NAME -f --interval 20 --timeout 300");
    assert_eventually(strstr(command_file("sidecar.err"), "trying again"));
    kill(sidecar, SIGTERM);
    int status = test_wait(sidecar);
    test_server("thaw", "redis");
    assert_int_equal(status, 1);
    assert_prints("idtally flush views env:URL --name $NAME", "");
    assert_int_equal(total_of_7(idt_redis_open, test_server_url("redis")), 5);
}

static void relays_until_stopped(void **) {
    use_server("rabbitmq");
    command_add_views("views", 7, 5);
    assert_prints("idtally flush views env:URL --name $NAME", "");
    assert_runs("idtally relay env:URL no/site.db --name $NAME --drain", 1, "", "stay in the queue");
    assert_runs("idtally relay site.db env:URL", 2, "", "the queue comes first");
    assert_prints("idtally relay env:URL site.db --name $NAME --drain", "");
    assert_int_equal(total_of_7(idt_sqlite_open, "site.db"), 5);

    pid_t relay = command_start("relay", "become relay env:URL site.db --name $NAME --prefetch 1");
    command_add_views("views", 7, 2);
    assert_prints("idtally flush views env:URL", "");
    assert_eventually(total_of_7(idt_sqlite_open, "site.db") == 7);
    kill(relay, SIGTERM);
    assert_int_equal(test_wait(relay), 0);
    assert_string_equal(command_file("relay.err"), "");

    command_add_views("views", 7, 1);
    assert_runs(
        "idtally flush views env:URL && idtally relay env:URL other.db --name $NAME --key-kind Text --drain",
        1, "", "set aside");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(flushes_to_postgres, command_folder),
        cmocka_unit_test_setup(flushes_to_mariadb, command_folder),
        cmocka_unit_test_setup(flushes_to_redis, command_folder),
        cmocka_unit_test_setup(stops_in_time_while_the_store_hangs, command_folder),
        cmocka_unit_test_setup(relays_until_stopped, command_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
