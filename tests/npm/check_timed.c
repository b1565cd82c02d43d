/* The TypeID and ULID cases that cases.js writes. An empty `hex` means that the package refuses the text. */
#include "support/test.h"

#include <idtally/typeid.h>
#include <idtally/ulid.h>
#include <idtally/uuid.h>

#include "support/vectors.h"

/* Whether the text is valid; if so, the parser gave the package's bytes. */
static bool expect_parsed(const vector_row *row, int status, const uint8_t id[16]) {
    const char *hex = vector_text(row, "hex");
    assert_int_equal(status, *hex ? IDT_OK : IDT_ERR_PARSE);
    if (!*hex)
        return false;
    uint8_t wanted[16];
    assert_ok(idt_uuid_parse(hex, strlen(hex), wanted));
    assert_memory_equal(id, wanted, 16);
    return true;
}

static void check_typeid(const vector_row *row) {
    const char *given = vector_text(row, "text");
    uint8_t id[16];
    char text[IDT_TYPEID_TEXT_SIZE];
    if (!expect_parsed(row, idt_typeid_parse(NULL, given, strlen(given), id), id))
        return;
    assert_ok(idt_typeid_parse(vector_text(row, "prefix"), given, strlen(given), id));
    assert_ok(idt_typeid_format(vector_text(row, "prefix"), id, text));
    assert_string_equal(text, given);
}

static void check_ulid(const vector_row *row) {
    const char *given = vector_text(row, "text");
    uint8_t id[16];
    char text[IDT_ULID_TEXT_SIZE];
    uint64_t unix_ms;
    if (!expect_parsed(row, idt_ulid_parse(given, strlen(given), id), id))
        return;
    idt_ulid_format(id, text);
    assert_string_equal(text, vector_text(row, "canonical"));
    assert_ok(idt_ulid_time(id, &unix_ms));
    assert_int_equal(unix_ms, vector_number(row, "unix_ms"));
}

static void typeid_cases(void **) {
    vectors_each("typeid-cases.tsv", check_typeid);
}

static void ulid_cases(void **) {
    vectors_each("ulid-cases.tsv", check_ulid);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(typeid_cases), cmocka_unit_test(ulid_cases)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
