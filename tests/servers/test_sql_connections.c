/* URLs, passwords, TLS, signals and what a connection leaves behind. */
#include <arpa/inet.h>
#include <signal.h>
#include <unistd.h>

#include "base/deadline.h"
#include "store/store.h"
#include "support/proxy.h"
#include "support/sql_subjects.h"

static bool is_postgres(const sql_subject *subject) {
    return subject->family == ON_POSTGRES;
}

/* Opens a store on the URL and reads from it. */
[[gnu::format(printf, 3, 4)]] static int try_url(const sql_subject *subject, uint32_t timeout_ms,
                                                 const char *format, ...) {
    char url[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(url, sizeof url, format, arguments);
    va_end(arguments);
    idt_store *store;
    int64_t total;
    int status = subject->store.open(
        url, &(idt_store_options){sizeof(idt_store_options), .timeout_ms = timeout_ms}, &store);
    if (!status)
        status = idt_store_totals(store, (uint64_t[]){1}, 1, &total);
    assert_null(strstr(idt_last_error(), "s3cr"));
    idt_store_close(store);
    return status;
}

static const char *scheme_of(const sql_subject *subject) {
    return is_postgres(subject) ? "postgresql" : "mysql";
}

/* "host:port/database" */
static const char *place_of(const sql_subject *subject) {
    return strchr(subject->store.url, '@') + 1;
}

static void handle_nothing(int number) {
    (void)number;
}

/* First, while the client library has not been started in this process. */
static void the_hosts_signal_handling_stays_as_it_is(void **state) {
    const sql_subject *subject = *state;
    signal(SIGPIPE, handle_nothing);
    assert_ok(try_url(subject, 60000, "%s", subject->store.url));
    assert_ptr_equal(signal(SIGPIPE, SIG_DFL), handle_nothing);
}

static void no_error_shows_the_password(void **state) {
    const sql_subject *subject = *state;
    const char *scheme = scheme_of(subject), *place = place_of(subject);
    assert_ok(try_url(subject, 60000, " %s\r\n", subject->store.url));
    assert_fails(try_url(subject, 60000, "%s://idtally:s3cret@%s", scheme, place), IDT_ERR_STORE,
                 is_postgres(subject) ? "authentication failed" : "Access denied");
    assert_int_not_equal(try_url(subject, 60000, "%s://idtally:a@s3cret@%s", scheme, place), IDT_OK);
    const char *malformed[] = {"%s://idtally:s3cret/s3cret@%s", "%s://idtally:s3cret%%zz@%s",
                               "%s://idtally:s3cret@%s?tls=1", "x%s://idtally:s3cret@%s"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_fails(try_url(subject, 0, malformed[i], scheme, place), IDT_ERR_ARGUMENT, "URL");
    idt_store *store;
    assert_fails(subject->store.open(NULL, NULL, &store), IDT_ERR_ARGUMENT, "url is NULL");
}

static void certificates_are_verified_on_request(void **state) {
    const sql_subject *subject = *state;
    const char *verify =
        is_postgres(subject) ? "sslmode=verify-full&sslrootcert" : "ssl-mode=verify_identity&ssl-ca";
    assert_ok(try_url(subject, 60000, "%s?%s=%s", subject->store.url, verify, getenv("IDT_TLS_CA")));
    assert_ok(try_url(subject, 60000, "%s?%s", subject->store.url,
                      is_postgres(subject) ? "sslmode=require" : "ssl-mode=REQUIRED"));

    const char *stranger = test_path("stranger.pem");
    pid_t child = test_fork();
    if (!child) {
        execlp("openssl", "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=stranger",
               "-keyout", "/dev/null", "-out", stranger, NULL);
        _exit(1);
    }
    assert_int_equal(test_wait(child), 0);
    assert_fails(try_url(subject, 60000, "%s?%s=%s", subject->store.url, verify, stranger), IDT_ERR_STORE,
                 "certificate");
    if (!is_postgres(subject)) {
        assert_fails(try_url(subject, 0, "%s?ssl-mode=on", subject->store.url), IDT_ERR_ARGUMENT, "ssl-mode");
        assert_fails(try_url(subject, 0, "%s?ssl-mode=REQUIRED&ssl-ca=a", subject->store.url),
                     IDT_ERR_ARGUMENT, "unused");
    }
}

/* Stands in for a server up to the login. It offers no TLS and lets anyone in, or offers it and falls silent.
 */
[[noreturn]] static void greet(int listener, bool as_postgres, bool offers_tls) {
    char greeting[] = "\x4a\0\0\0\x0a"
                      "8.0.40\0\1\0\0\0saltsalt\0\xff\xf7\x2d\2\0\x0f\0\x15\0\0\0\0\0\0\0\0\0\0saltsaltsalt\0"
                      "mysql_native_password";
    greeting[26] |= offers_tls ? 0x08 : 0;
    for (char request[1024];;) {
        int client = accept(listener, NULL, NULL);
        require(client >= 0 && (as_postgres || write(client, greeting, sizeof greeting) > 0));
        if (read(client, request, sizeof request) <= 0)
            continue;
        if (as_postgres)
            send(client, offers_tls ? "S" : "N", 1, MSG_NOSIGNAL);
        else if (!offers_tls)
            send(client, "\7\0\0\2\0\0\0\2\0\0\0", 11, MSG_NOSIGNAL);
    }
}

static void tls_is_never_given_up_nor_awaited_for_ever(void **state) {
    const sql_subject *subject = *state;
    for (int offers_tls = 0; offers_tls < 2; offers_tls++) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        socklen_t size = sizeof address;
        int listener = socket(AF_INET, SOCK_STREAM, 0);
        require(listener >= 0 && !bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 4) &&
                !getsockname(listener, (struct sockaddr *)&address, &size));
        pid_t server = test_fork();
        if (!server)
            greet(listener, is_postgres(subject), offers_tls);
        uint64_t start = idti_monotonic_ns();
        int status =
            try_url(subject, offers_tls ? 300 : 60000, "%s://u:s3cret@127.0.0.1:%d/d?%s", scheme_of(subject),
                    ntohs(address.sin_port), is_postgres(subject) ? "sslmode=require" : "ssl-mode=REQUIRED");
        kill(server, SIGKILL);
        test_wait(server);
        close(listener);
        if (offers_tls)
            assert_fails(status, IDT_ERR_TIMEOUT, "no answer");
        else
            assert_fails(status, IDT_ERR_STORE, is_postgres(subject) ? "does not support SSL" : "required");
        assert_true(idti_monotonic_ns() - start < 20 * IDTI_NS_PER_SECOND);
    }
}

static void many_totals_take_one_request(void **state) {
    store_subject subject = ((const sql_subject *)*state)->store;
    test_proxy *proxy = test_proxy_open(subject.plain_url);
    subject.url = test_proxy_url(proxy);
    idt_store *store = store_subject_open(&subject, (idt_store_options){});
    assert_int_equal(test_total(store, 1), 0);
    test_proxy_cut(proxy, TEST_CUT_BEFORE, "SELECT", 1);
    assert_int_equal(test_totals_other_than(store, 1000, 0), 0);
    assert_int_equal(test_proxy_cuts(proxy), 0);
    assert_int_equal(test_total(store, 1), 0);
    assert_int_equal(test_proxy_cuts(proxy), 1);
    idt_store_close(store);
    test_proxy_close(proxy);
}

static void more_keys_than_a_packet_holds_go_in_and_out(void **state) {
    const sql_subject *subject = *state;
    enum {
        COUNT = 3000
    };
    static char bytes[COUNT][IDT_KEY_MAX];
    static const void *keys[COUNT];
    static size_t lengths[COUNT];
    static int64_t deltas[COUNT], totals[COUNT];
    for (int i = 0; i < COUNT; i++) {
        snprintf(bytes[i] + 1000, 24, "%05d", i);
        keys[i] = bytes[i];
        lengths[i] = IDT_KEY_MAX;
        deltas[i] = i;
    }
    sql_session *admin = sql_session_open(subject);
    if (!is_postgres(subject))
        sql_ask(admin, "SET GLOBAL max_allowed_packet = 262144");
    idt_store *store = store_subject_open(&subject->store, (idt_store_options){.key_kind = IDT_KEY_TEXT});
    int status = test_apply_keys(store, keys, lengths, deltas, COUNT);
    if (!status)
        status = idt_store_totals_keys(store, keys, lengths, COUNT, totals);
    if (!is_postgres(subject))
        sql_ask(admin, "SET GLOBAL max_allowed_packet = DEFAULT");
    assert_ok(status);
    assert_memory_equal(totals, deltas, sizeof totals);
    idt_store_close(store);
    sql_session_close(admin);
}

static void commits_are_synchronous_and_sessions_keep_nothing(void **state) {
    const sql_subject *subject = *state;
    if (!is_postgres(subject))
        return;
    sql_session *admin = sql_session_open(subject);
    char table[32];
    snprintf(table, sizeof table, "%s", test_new_name());
    sql_ask(admin,
            "CREATE TABLE %s (id int PRIMARY KEY, n int CHECK (n = 0 OR "
            "current_setting('synchronous_commit') = 'on')); INSERT INTO %s VALUES (1, 0), (2, 0)",
            table, table);
    sql_ask(admin, "ALTER ROLE idtally SET synchronous_commit = off");
    idt_store *store = store_subject_open(
        &subject->store, (idt_store_options){.table = table, .key_column = "id", .count_column = "n"});
    int status = test_apply(store, (uint64_t[]){1, 2}, (int64_t[]){1, 1}, 2);
    sql_ask(admin, "ALTER ROLE idtally RESET synchronous_commit");
    assert_ok(status);
    assert_int_equal(test_totals_other_than(store, 2, 1), 0);
    for (int i = 0; i < 20; i++) /* a pooler goes round its sessions */
        assert_string_equal(sql_ask(admin, "SELECT count(*) FROM pg_settings WHERE source = 'session' AND "
                                           "(name LIKE '%%timeout' OR name LIKE 'enable%%' OR name = 'jit')"),
                            "0");
    idt_store_close(store);
    sql_session_close(admin);
}

static void an_account_that_cannot_create_tables_will_do(void **state) {
    const sql_subject *subject = *state;
    if (strcmp(subject->store.name, "pgbouncer") == 0) /* it knows one account */
        return;
    idt_store *owner = store_subject_open(&subject->store, (idt_store_options){});
    const char *name = idt_store_name(owner);
    assert_ok(test_apply_one(owner, 1, INT64_MAX));
    sql_session *admin = sql_session_open(subject);
    if (is_postgres(subject))
        sql_ask(admin,
                "CREATE USER %s PASSWORD 'pw'; "
                "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO %s",
                name, name);
    else
        sql_ask(admin,
                "CREATE USER %s IDENTIFIED BY 'pw'; GRANT SELECT, INSERT, UPDATE, DELETE ON idtally.* TO %s",
                name, name);
    char url[256];
    snprintf(url, sizeof url, "%s://%s:pw@%s", scheme_of(subject), name, place_of(subject));
    store_subject limited = {.url = url, .open = subject->store.open};
    idt_store *store = store_subject_open(&limited, (idt_store_options){.name = name});
    assert_ok(test_apply(store, (uint64_t[]){1, 2}, (int64_t[]){1, 1}, 2));
    assert_int_equal(test_total(store, 2), 1);
    assert_int_equal(test_count_rejects(store, IDT_REJECT_RANGE), 1);
    idt_store_close(store);
    idt_store_close(owner);
    sql_session_close(admin);
}

static void a_host_that_stops_in_mid_transaction_loses_its_locks(void **state) {
    const sql_subject *subject = *state;
    idt_store *store = store_subject_open(&subject->store, (idt_store_options){});
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 2, 1);
    assert_ok(test_apply_one(store, 2, 0));
    sql_session *blocker = sql_session_open(subject);
    sql_ask(blocker, "BEGIN; UPDATE idtally_%s SET total = 0 WHERE item = 2", idt_store_name(store));
    pid_t host = test_fork();
    if (!host) {
        idt_store_options options = {.name = idt_store_name(store), .timeout_ms = 1000};
        for (idt_store *own = store_subject_open(&subject->store, options); idt_store_apply(own, batch);)
            continue;
        _exit(0);
    }
    test_sleep_us(400000);
    kill(host, SIGSTOP);
    sql_ask(blocker, "COMMIT");
    assert_ok(idt_store_apply(store, batch));
    kill(host, SIGCONT);
    assert_int_equal(test_wait(host), 0);
    assert_int_equal(test_totals_other_than(store, 2, 1), 0);
    idt_batch_free(batch);
    idt_store_close(store);
    sql_session_close(blocker);
}

static int run(const sql_subject *subject) {
    const struct CMUnitTest tests[] = {
        subject_test(the_hosts_signal_handling_stays_as_it_is),
        subject_test(no_error_shows_the_password),
        subject_test(certificates_are_verified_on_request),
        subject_test(tls_is_never_given_up_nor_awaited_for_ever),
        subject_test(many_totals_take_one_request),
        subject_test(more_keys_than_a_packet_holds_go_in_and_out),
        subject_test(commits_are_synchronous_and_sessions_keep_nothing),
        subject_test(an_account_that_cannot_create_tables_will_do),
        subject_test(a_host_that_stops_in_mid_transaction_loses_its_locks),
    };
    return cmocka_run_group_tests_name(subject->store.name, tests, NULL, NULL);
}

int main(void) {
    return sql_for_each_server(run);
}
