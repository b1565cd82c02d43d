#include "support/buffers.h"
#include "support/id_kinds.h"
#include "support/test.h"

static int parse(const char *text, uint8_t *id) {
    return idt_ulid_parse(test_guarded_text(text), strlen(text), id);
}

static void assert_text(const uint8_t *id, const char *wanted) {
    char *text = test_guarded(0, 27, true);
    idt_ulid_format(id, text);
    assert_string_equal(text, wanted);
}

static void ulids_are_read_as_people_type_them(void **) {
    uint8_t id[16];
    uint64_t ms;
    assert_ok(parse("01bx73kc0tnh409rtfd1jxkmO0", id));
    assert_text(id, "01BX73KC0TNH409RTFD1JXKM00");
    assert_true(idt_ulid_time(id, &ms) == IDT_OK && ms == 1508845924378);
    assert_ok(parse("oIiLlOoIiLlOoIiLlOoIiLlOoI", id));
    assert_text(id, "01111001111001111001111001");
}

static void everything_else_is_refused_with_its_cause(void **) {
    static const char *const cases[][2] = {
        {"80000000000000000000000000", "above the maximum"},
        {"ZZZZZZZZZZZZZZZZZZZZZZZZZZ", "above the maximum"},
        {"01BX73KC0TNH409RTFD1JXKM0U", "character 26 of the ID is 'U'"},
        {"01BX73KC0T-H409RTFD1JXKM00", "character 11 of the ID is '-'"},
        {"01BX73KC0T-NH409RTFD1JXKM00", "no hyphens; this text has 27"},
        {"01BX73KC0TNH409RTFD1JXKM0", "has 25"},
        {"", "has 0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t id[16] = {};
        assert_fails(parse(cases[i][0], id), IDT_ERR_PARSE, cases[i][1]);
        assert_true(idt_uuid_is_nil(id));
    }
}

static void ids_for_a_time_leave_the_generator_alone(void **) {
    const uint64_t last_ms = (UINT64_C(1) << 48) - 1;
    uint8_t id[16], other[16];
    uint64_t ms;
    assert_ok(idt_ulid_floor(1469922850259, id));
    assert_text(id, "01ARZ3NDEK0000000000000000");
    assert_ok(idt_ulid_ceiling(last_ms, id));
    assert_text(id, "7ZZZZZZZZZZZZZZZZZZZZZZZZZ");
    assert_true(idt_ulid_at(0, id) == IDT_OK && idt_ulid_at(0, other) == IDT_OK &&
                memcmp(id, other, 16) != 0);
    assert_true(idt_ulid_time(id, &ms) == IDT_OK && ms == 0);
    assert_ok(idt_ulid_at(last_ms, id));
    assert_fails(idt_ulid_at(last_ms + 1, id), IDT_ERR_RANGE, "2^48");

    char text[27];
    uint64_t before = test_wall_ms();
    assert_true(idt_ulid_text(text) == IDT_OK && parse(text, id) == IDT_OK &&
                idt_ulid_time(id, &ms) == IDT_OK);
    assert_in_range(ms, before, test_wall_ms());
    assert_text(id, text);
}

static void a_batch_of_text_can_be_an_array_of_strings(void **) {
    enum {
        COUNT = 300
    };
    char (*texts)[27] = test_guarded(1, (size_t)COUNT * 27, true), again[COUNT][27];
    uint8_t ids[COUNT][16];
    size_t length, parsed;
    assert_ok(idt_ulid_text_many(COUNT, '\0', (char *)texts, sizeof again, &length));
    assert_ok(idt_ulid_parse_many((char *)texts, 27, COUNT, (uint8_t *)ids, &parsed));
    assert_true(length == sizeof again - 1 && parsed == COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        assert_text(ids[i], texts[i]);
        assert_true(i == 0 || strcmp(texts[i - 1], texts[i]) < 0);
    }
    assert_ok(idt_ulid_format_many((uint8_t *)ids, COUNT, '\0', (char *)again, sizeof again, NULL));
    assert_memory_equal(again, texts, sizeof again);
    texts[200][0] = '8';
    assert_fails(idt_ulid_parse_many((char *)texts, 27, COUNT, (uint8_t *)ids, &parsed), IDT_ERR_PARSE,
                 "at index 200: the ID is above");
    assert_int_equal(parsed, 200);
}

static void null_is_an_error_or_does_nothing(void **) {
    uint8_t id[16] = {};
    char text[27] = "";
    const int statuses[] = {idt_ulid(NULL),
                            idt_ulid_many(NULL, 1),
                            idt_ulid_text(NULL),
                            idt_ulid_at(0, NULL),
                            idt_ulid_time(id, NULL),
                            idt_ulid_parse(NULL, 26, id),
                            idt_ulid_parse(text, 26, NULL)};
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        assert_fails(statuses[i], IDT_ERR_ARGUMENT, "NULL");
    idt_ulid_format(NULL, text);
    idt_ulid_format(id, NULL);
    assert_string_equal(text, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ulids_are_read_as_people_type_them),
        cmocka_unit_test(everything_else_is_refused_with_its_cause),
        cmocka_unit_test(ids_for_a_time_leave_the_generator_alone),
        cmocka_unit_test(a_batch_of_text_can_be_an_array_of_strings),
        cmocka_unit_test(null_is_an_error_or_does_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
