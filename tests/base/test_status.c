#include "support/test.h"

#include "base/options.h"

static void every_status_has_its_own_text(void **) {
    for (int status = IDT_OK; status >= IDT_ERR_UNFLUSHED; status--)
        for (int other = status - 1; other >= IDT_ERR_UNFLUSHED - 1; other--)
            assert_string_not_equal(idt_strerror(status), idt_strerror(other));
    assert_string_equal(idt_strerror(INT32_MIN), "unknown status");
    assert_string_equal(idt_strerror(1), "unknown status");
    assert_string_equal(idt_version(), IDT_VERSION);
}

static void fail_elsewhere(void *context, size_t index) {
    (void)context, (void)index;
    require(*idt_last_error() == '\0');
    idt_set_error(IDT_ERR_STORE, "theirs");
}

static void the_last_error_belongs_to_its_thread(void **) {
    assert_fails(idt_set_error(IDT_ERR_BUSY, "ours"), IDT_ERR_BUSY, "ours");
    test_threads(1, fail_elsewhere, NULL);
    assert_fails(idti_fail(IDT_ERR_STORE, "flush: %s", idt_last_error()), IDT_ERR_STORE, "flush: ours");
    assert_fails(idt_set_error(IDT_ERR_TIMEOUT, NULL), IDT_ERR_TIMEOUT, "timed out");
}

static void options_may_be_older_or_newer_than_the_library(void **) {
    size_t ours[3], given[4] = {2 * sizeof(size_t), 7, 8, 0};
    assert_ok(idti_options_read(ours, sizeof ours, given));
    assert_true(ours[1] == 7 && ours[2] == 0);
    given[0] = sizeof given;
    assert_ok(idti_options_read(ours, sizeof ours, given));
    assert_int_equal(ours[2], 8);
    given[3] = 1;
    assert_fails(idti_options_read(ours, sizeof ours, given), IDT_ERR_ARGUMENT, "unknown option");
    given[0] = 0;
    assert_fails(idti_options_read(ours, sizeof ours, given), IDT_ERR_ARGUMENT, "size is 0");
    assert_ok(idti_options_read(ours, sizeof ours, (size_t[3]){}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_status_has_its_own_text),
        cmocka_unit_test(the_last_error_belongs_to_its_thread),
        cmocka_unit_test(options_may_be_older_or_newer_than_the_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
