#include <unistd.h>

#include "adaptors/common/pool.h"
#include "adaptors/common/url.h"
#include "adaptors/common/wait.h"
#include "support/test.h"

static const char *const known[] = {"socket", "ssl-mode", NULL};

static void urls_are_read_as_people_write_them(void **) {
    idti_url url;
    assert_ok(
        idti_url_parse(" MySQL://a%20b:p@s:s%2F@[::1]:3307/d%3Fb?SSL-Mode=x%26y&socket=/s\r\n", known, &url));
    assert_string_equal(url.scheme, "mysql");
    assert_string_equal(url.user, "a b");
    assert_string_equal(url.password, "p@s:s/");
    assert_string_equal(url.host, "::1");
    assert_int_equal(url.port, 3307);
    assert_string_equal(url.path, "d?b");
    assert_string_equal(idti_url_parameter(&url, "ssl-mode"), "x&y");
    assert_string_equal(idti_url_parameter(&url, "socket"), "/s");
    idti_url_free(&url);
    assert_ok(idti_url_parse("redis://", known, &url));
    assert_true(!url.user && !url.password && !url.host && !url.port && !url.path);
    assert_null(idti_url_parameter(&url, "socket"));
    idti_url_free(&url);
}

static void bad_urls_are_refused_without_their_password(void **) {
    const char *const cases[][2] = {{"u:secret@h", "scheme"},
                                    {"x://u:secret/1@h", "%2F"},
                                    {"x://u:1?secret=@h", "%3F"},
                                    {"x://u:secret%@h", "%25"},
                                    {"x://u:secret%00@h", "%25"},
                                    {"x://u:secret", "port"},
                                    {"x://h:65536", "port"},
                                    {"x://[::1", "IPv6"},
                                    {"x://h?password=secret", "unknown parameter \"password\""},
                                    {"x://h?secret", "name=value"},
                                    {"x://h?socket=a&socket=secret", "twice"},
                                    {NULL, "NULL"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        idti_url url;
        assert_fails(idti_url_parse(cases[i][0], known, &url), IDT_ERR_ARGUMENT, cases[i][1]);
        assert_null(strstr(idt_last_error(), "secret"));
    }
}

static void a_broken_pipe_raises_no_signal_and_steals_none(void **) {
    pid_t child = test_fork();
    if (!child) {
        int ends[2];
        idti_sigpipe saved;
        sigset_t set;
        signal(SIGPIPE, SIG_DFL);
        require(pipe(ends) == 0 && close(ends[0]) == 0);
        idti_sigpipe_block(&saved);
        require(write(ends[1], "x", 1) < 0);
        idti_sigpipe_restore(&saved);
        require(!sigprocmask(SIG_BLOCK, NULL, &set) && !sigismember(&set, SIGPIPE));

        sigaddset(&set, SIGPIPE);
        require(!sigprocmask(SIG_BLOCK, &set, NULL) && !raise(SIGPIPE));
        idti_sigpipe_block(&saved);
        idti_sigpipe_restore(&saved);
        _exit(sigpending(&set) || !sigismember(&set, SIGPIPE));
    }
    assert_int_equal(test_wait(child), 0);
}

static void a_pool_hands_each_slot_to_one_taker(void **) {
    idti_pool pool;
    void **first, **second, **third;
    idti_pool_init(&pool, 2);
    assert_ok(idti_pool_take(&pool, 0, &first));
    assert_ok(idti_pool_take(&pool, 0, &second));
    assert_ptr_not_equal(first, second);
    assert_fails(idti_pool_take(&pool, idti_deadline_in(5), &third), IDT_ERR_TIMEOUT, "behind other calls");
    idti_pool_give(&pool, second);
    assert_ok(idti_pool_take(&pool, 0, &third));
    assert_ptr_equal(third, second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_read_as_people_write_them),
        cmocka_unit_test(bad_urls_are_refused_without_their_password),
        cmocka_unit_test(a_broken_pipe_raises_no_signal_and_steals_none),
        cmocka_unit_test(a_pool_hands_each_slot_to_one_taker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
