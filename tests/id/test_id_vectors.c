/* The public vectors of UUID, ULID, TypeID and Snowflake. */
#include <strings.h>

#include "support/buffers.h"
#include "support/id_kinds.h"
#include "support/test.h"
#include "support/vectors.h"

static void check_uuid(const vector_row *row) {
    const char *given = vector_text(row, "uuid"), *name = vector_text(row, "name"),
               *source = vector_text(row, "source");
    uint64_t version = vector_number(row, "version"), ms;
    uint8_t id[16], made[16];
    char text[37];
    assert_ok(idt_uuid_parse(test_guarded_text(given), strlen(given), id));
    idt_uuid_format(id, text);
    assert_int_equal(strcasecmp(text, given), 0);
    assert_int_equal(idt_uuid_version(id), version);
    assert_int_equal(idt_uuid_is_nil(id), strcmp(source, "nil") == 0);
    assert_int_equal(idt_uuid_is_max(id), strcmp(source, "max") == 0);
    if (*vector_text(row, "unix_ms"))
        assert_true(idt_uuid_time(id, &ms) == IDT_OK && ms == vector_number(row, "unix_ms"));
    if (version == 3 || version == 5)
        assert_ok((version == 3 ? idt_uuid3 : idt_uuid5)(test_uuid(vector_text(row, "namespace")), name,
                                                         strlen(name), made));
    else if (strncmp(source, "namespace-", 10) == 0)
        assert_ok(idt_uuid_namespace(source + 10, made));
    else
        return;
    assert_memory_equal(made, id, 16);
}

static void check_ulid(const vector_row *row) {
    const char *given = vector_text(row, "ulid"), *kind = vector_text(row, "kind");
    uint8_t id[16];
    uint64_t ms;
    char text[27];
    bool valid = strcmp(kind, "invalid") != 0 && !strchr(given, '-'); /* of the aliases, we refuse hyphens */
    assert_int_equal(idt_ulid_parse(test_guarded_text(given), strlen(given), id),
                     valid ? IDT_OK : IDT_ERR_PARSE);
    if (!valid)
        return;
    assert_memory_equal(id, test_uuid(vector_text(row, "uuid")), 16);
    assert_true(idt_ulid_time(id, &ms) == IDT_OK && ms == vector_number(row, "unix_ms"));
    idt_ulid_format(id, text);
    assert_int_equal(strcasecmp(text, given) == 0, strcmp(kind, "valid") == 0);
}

static void check_valid_typeid(const vector_row *row) {
    const char *given = vector_text(row, "typeid"), *prefix = vector_text(row, "prefix");
    uint8_t id[16];
    char text[91];
    assert_ok(idt_typeid_parse(NULL, test_guarded_text(given), strlen(given), id));
    assert_ok(idt_typeid_parse(prefix, test_guarded_text(given), strlen(given), id));
    assert_memory_equal(id, test_uuid(vector_text(row, "uuid")), 16);
    assert_ok(idt_typeid_format(prefix, id, text));
    assert_string_equal(text, given);
}

static void check_invalid_typeid(const vector_row *row) {
    const char *given = vector_text(row, "typeid"), *const prefixes[] = {NULL, "", "prefix"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        assert_int_equal(
            idt_typeid_parse(prefixes[i], test_guarded_text(given), strlen(given), (uint8_t[16]){}),
            IDT_ERR_PARSE);
}

static void check_snowflake(const vector_row *row) {
    const char *given = vector_text(row, "id");
    idt_snowflake_layout layout = {.size = sizeof layout};
    uint64_t id, ms, again;
    uint32_t worker, sequence;
    char text[21];
    assert_ok(idt_snowflake_preset(vector_text(row, "layout"), &layout));
    assert_ok(idt_snowflake_parse(test_guarded_text(given), strlen(given), &id));
    assert_ok(idt_snowflake_decompose(&layout, id, &ms, &worker, &sequence));
    assert_int_equal(ms, vector_number(row, "unix_ms"));
    assert_int_equal(worker, vector_number(row, "node"));
    assert_int_equal(sequence, vector_number(row, "sequence"));
    assert_ok(idt_snowflake_compose(&layout, ms, worker, sequence, &again));
    idt_snowflake_format(again, text);
    assert_string_equal(text, given);
}

static void uuid_vectors(void **) {
    vectors_each("uuid.tsv", check_uuid);
}

static void ulid_vectors(void **) {
    vectors_each("ulid.tsv", check_ulid);
}

static void typeid_vectors(void **) {
    vectors_each("typeid-valid.tsv", check_valid_typeid);
    vectors_each("typeid-invalid.tsv", check_invalid_typeid);
}

static void snowflake_vectors(void **) {
    vectors_each("snowflake.tsv", check_snowflake);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uuid_vectors),
        cmocka_unit_test(ulid_vectors),
        cmocka_unit_test(typeid_vectors),
        cmocka_unit_test(snowflake_vectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
