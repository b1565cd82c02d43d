#include "support/test.h"

#include <time.h>

#include <idtally/dated.h>

#include "support/short_ids.h"

static int open_default(void **state) {
    return idt_sqids_open(NULL, (idt_sqids **)state);
}

static int close_default(void **state) {
    idt_sqids_close(*state);
    return 0;
}

static void the_form_is_prefix_month_and_sqids(void **state) {
    char text[IDT_DATED_SIZE];
    size_t length;
    uint32_t month;
    uint64_t number;
    assert_ok(idt_dated_format(*state, "fb", 202609, 4572721, text, 16, &length));
    assert_string_equal(text, "fb_202609_JExTR");
    assert_ok(idt_dated_parse(*state, "fb", text, length, &month, &number));
    assert_true(month == 202609 && number == 4572721);
    assert_ok(idt_dated_parse(*state, NULL, text, length, NULL, &number));
    assert_ok(idt_dated_format(*state, "", 101, 1, text, sizeof text, NULL));
    assert_string_equal(text, "000101_Uk");
    assert_ok(idt_dated_parse(*state, "", text, 9, &month, &number));
    assert_true(month == 101 && number == 1);
}

static void any_prefix_and_alphabet_round_trip(void **) {
    uint64_t seed = test_seed();
    for (uint32_t prefix_length = 0; prefix_length <= 63; prefix_length++) {
        idt_sqids_options options = {sizeof options, "_019az", NULL, prefix_length % 3 ? 0 : 255};
        idt_sqids *sqids;
        assert_ok(idt_sqids_open(&options, &sqids));
        char prefix[64] = "", text[IDT_DATED_SIZE];
        for (size_t i = 0; i < prefix_length; i++)
            prefix[i] = "z_"[i % 2 && i + 1 < prefix_length];
        for (uint32_t month = 202601, month_back; month <= 202612; month++) {
            uint64_t number = random_number(&seed, 5), back;
            size_t length;
            assert_ok(idt_dated_format(sqids, prefix, month, number, text, sizeof text, &length));
            assert_ok(idt_dated_parse(sqids, month % 2 ? prefix : NULL, text, length, &month_back, &back));
            assert_true(month_back == month && back == number);
        }
        idt_sqids_close(sqids);
    }
}

static void months_are_those_of_the_calendar(void **) {
    uint32_t month;
    const uint64_t day_ms = 86400000, last_ms = 253402300799999;
    for (uint64_t day = 0; day * day_ms < last_ms; day += day < 160000 ? 1 : test_scale(97, 1)) {
        struct tm date;
        assert_non_null(gmtime_r(&(time_t){(time_t)day * 86400}, &date));
        assert_ok(idt_dated_month(day * day_ms + day % 2 * (day_ms - 1), &month));
        assert_int_equal(month, (date.tm_year + 1900) * 100 + date.tm_mon + 1);
    }
    assert_ok(idt_dated_month(last_ms, &month));
    assert_int_equal(month, 999912);
    assert_fails(idt_dated_month(last_ms + 1, &month), IDT_ERR_RANGE, "9999");
}

static void malformed_ids_name_their_cause(void **state) {
    static const char *const cases[][2] = {
        {"", "month"},
        {"fb_202609", "month"},
        {"fb_20269_Uk", "month"},
        {"fb_2026091_Uk", "month"},
        {"fb_202613_Uk", "month"},
        {"fb_202600_Uk", "month"},
        {"fb_000009_Uk", "month"},
        {"fb202609_Uk", "prefix"},
        {"fbx_202609_Uk", "prefix"},
        {"202609_Uk", "prefix"},
        {"fb_202609_", "empty"},
        {"fb_202609_U-", "character"},
        {"fb_202609_86Rf07", "one number"},
    };
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(idt_dated_parse(*state, "fb", cases[i][0], strlen(cases[i][0]), NULL, &number),
                     IDT_ERR_PARSE, cases[i][1]);
    assert_fails(idt_dated_parse(*state, NULL, "_202609_Uk", 10, NULL, &number), IDT_ERR_PARSE, "prefix");
    assert_fails(idt_dated_parse(*state, NULL, "Fb_202609_Uk", 12, NULL, &number), IDT_ERR_PARSE, "prefix");
}

static void bad_arguments_name_their_cause(void **state) {
    char text[16] = "?";
    assert_fails(idt_dated_format(*state, "fb", 202609, 1, text, 12, NULL), IDT_ERR_BUFFER, "needs 13");
    assert_string_equal(text, "");
    assert_fails(idt_dated_format(*state, "fb", 2609, 1, NULL, 16, NULL), IDT_ERR_ARGUMENT, "text is NULL");
    assert_fails(idt_dated_format(*state, "fb", 202613, 1, text, 16, NULL), IDT_ERR_RANGE, "YYYYMM");
    assert_fails(idt_dated_format(*state, "f1", 202609, 1, text, 16, NULL), IDT_ERR_ARGUMENT, "prefix");
    assert_fails(idt_dated_format(NULL, "fb", 202609, 1, text, 16, NULL), IDT_ERR_ARGUMENT, "sqids is NULL");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_form_is_prefix_month_and_sqids),
        cmocka_unit_test(any_prefix_and_alphabet_round_trip),
        cmocka_unit_test(months_are_those_of_the_calendar),
        cmocka_unit_test(malformed_ids_name_their_cause),
        cmocka_unit_test(bad_arguments_name_their_cause),
    };
    return cmocka_run_group_tests(tests, open_default, close_default);
}
