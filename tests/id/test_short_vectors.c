/* The public vectors of Sqids and Hashids. tests/npm writes random cases in the same form. */
#include "support/test.h"

#include <idtally/hashids.h>
#include <idtally/sqids.h>

#include "support/vectors.h"

enum {
    MOST = 256,
    LONGEST = 8192
};

typedef struct number_list {
    size_t count;
    uint64_t at[MOST];
} number_list;

static number_list read_numbers(const char *text) {
    number_list list = {};
    for (char *end; *text; text = end + (*end == ',')) {
        require(list.count < MOST);
        list.at[list.count++] = strtoull(text, &end, 10);
    }
    return list;
}

static void expect_numbers(const number_list *found, const number_list *wanted) {
    assert_int_equal(found->count, wanted->count);
    assert_memory_equal(found->at, wanted->at, wanted->count * sizeof wanted->at[0]);
}

static bool is_kind(const vector_row *row, const char *kind) {
    return strcmp(vector_text(row, "kind"), kind) == 0;
}

static void check_sqids(const vector_row *row) {
    char words[LONGEST], text[LONGEST];
    const char *list[MOST] = {NULL}, *id = vector_text(row, "id");
    snprintf(words, sizeof words, "%s", vector_text(row, "blocklist"));
    char *rest = *words ? words : NULL;
    for (size_t i = 0; rest && i + 1 < MOST; i++)
        list[i] = strsep(&rest, ",");
    idt_sqids_options options = {sizeof options, vector_text(row, "alphabet"),
                                 strcmp(words, "@default") == 0 ? NULL : list,
                                 (uint32_t)vector_number(row, "min_length")};
    idt_sqids *sqids;
    int status = idt_sqids_open(&options, &sqids);
    assert_int_equal(status, is_kind(row, "config_error") ? IDT_ERR_ARGUMENT : IDT_OK);
    if (status != IDT_OK)
        return;

    number_list wanted = read_numbers(vector_text(row, "numbers")), found;
    status = idt_sqids_encode(sqids, wanted.at, wanted.count, text, sizeof text, NULL);
    if (is_kind(row, "encode_error")) {
        assert_fails(status, IDT_ERR_RANGE, "blocklist");
    } else {
        assert_ok(idt_sqids_decode(sqids, id, strlen(id), found.at, MOST, &found.count));
        expect_numbers(&found, &wanted);
        if (is_kind(row, "both"))
            assert_string_equal(text, id);
        assert_int_equal(idt_sqids_decode_one(sqids, id, strlen(id), found.at) == IDT_OK,
                         wanted.count == 1 && strcmp(text, id) == 0);
    }
    idt_sqids_close(sqids);
}

static void check_hashids(const vector_row *row) {
    idt_hashids_options options = {sizeof options, vector_text(row, "salt"), vector_text(row, "alphabet"),
                                   NULL, (uint32_t)vector_number(row, "min_length")};
    idt_hashids *hashids;
    int status = idt_hashids_open(&options, &hashids);
    assert_int_equal(status, is_kind(row, "config_error") ? IDT_ERR_ARGUMENT : IDT_OK);
    if (status != IDT_OK)
        return;

    const char *input = vector_text(row, "input"), *id = vector_text(row, "id");
    char text[LONGEST];
    number_list found;
    status = idt_hashids_decode(hashids, id, strlen(id), found.at, MOST, &found.count);
    if (is_kind(row, "decode_error")) {
        assert_true(status == IDT_ERR_PARSE || status == IDT_ERR_RANGE);
    } else if (is_kind(row, "hex")) {
        assert_ok(idt_hashids_encode_hex(hashids, input, strlen(input), text, sizeof text, NULL));
        assert_string_equal(text, id);
        assert_ok(idt_hashids_decode_hex(hashids, id, strlen(id), text, sizeof text, NULL));
        assert_true(strcasecmp(text, input) == 0 && !strpbrk(text, "ABCDEF"));
    } else {
        assert_ok(status);
        number_list wanted = read_numbers(input);
        expect_numbers(&found, &wanted);
        assert_ok(idt_hashids_encode(hashids, wanted.at, wanted.count, text, sizeof text, NULL));
        assert_string_equal(text, id);
    }
    idt_hashids_close(hashids);
}

static void sqids_vectors(void **) {
    vectors_each("sqids.tsv", check_sqids);
}

static void hashids_vectors(void **) {
    vectors_each("hashids.tsv", check_hashids);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sqids_vectors), cmocka_unit_test(hashids_vectors)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
