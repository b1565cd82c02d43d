/* TypeID, and a prefix with a ULID. */
#include <regex.h>

#include "support/buffers.h"
#include "support/id_kinds.h"
#include "support/test.h"

typedef struct scheme {
    int (*make)(const char *prefix, char text[91]);
    int (*make_many)(const char *prefix, size_t count, char separator, char *text, size_t capacity,
                     size_t *length);
    int (*format)(const char *prefix, const uint8_t id[16], char text[91]);
    int (*parse)(const char *prefix, const char *text, size_t length, uint8_t id[16]);
    const char *suffix; /* of the example */
} scheme;

static const char example[] = "01890a5d-ac96-774b-bcce-b302099a8057";
static const scheme schemes[2] = {
    {idt_typeid, idt_typeid_many, idt_typeid_format, idt_typeid_parse, "01h455vb4pex5vsknk084sn02q"},
    {idt_prefixed_ulid, idt_prefixed_ulid_many, idt_prefixed_ulid_format, idt_prefixed_ulid_parse,
     "01H455VB4PEX5VSKNK084SN02Q"},
};

static int parse(const scheme *kind, const char *prefix, const char *text, uint8_t *id) {
    return kind->parse(prefix, test_guarded_text(text), strlen(text), id);
}

static void prefixes_follow_the_specifications_pattern(void **) {
    regex_t pattern;
    assert_int_equal(regcomp(&pattern, "^([a-z]([a-z_]{0,61}[a-z])?)?$", REG_EXTENDED | REG_NOSUB), 0);
    uint64_t seed = test_seed();
    for (uint64_t round = 0; round < test_scale(4000, 400000); round++) {
        const scheme *kind = &schemes[round % 2];
        size_t length = round / 2 % 67;
        char *prefix = test_guarded(0, length + 1, true), *text = test_guarded(1, 91, true), wanted[128];
        for (size_t i = 0; i < length; i++)
            prefix[i] = "abcdefghijklmnopqrstuvwxyz_____"[test_random(&seed) % 31];
        if (length && test_random(&seed) % 3 == 0)
            prefix[test_random(&seed) % length] = (char)(1 + test_random(&seed) % 255);
        prefix[length] = '\0';
        snprintf(wanted, sizeof wanted, "%s%s%s", prefix, length ? "_" : "", kind->suffix);
        bool valid = regexec(&pattern, prefix, 0, NULL, 0) == 0;

        uint8_t ids[2][16];
        assert_int_equal(kind->format(prefix, test_uuid(example), text), valid ? IDT_OK : IDT_ERR_ARGUMENT);
        assert_string_equal(text, valid ? wanted : "");
        assert_int_equal(parse(kind, prefix, wanted, ids[0]), valid ? IDT_OK : IDT_ERR_ARGUMENT);
        assert_int_equal(parse(kind, NULL, wanted, ids[1]), valid ? IDT_OK : IDT_ERR_PARSE);
        assert_true(!valid ||
                    (memcmp(ids[0], test_uuid(example), 16) == 0 && memcmp(ids[0], ids[1], 16) == 0));
        assert_int_equal(kind->make(prefix, text), valid ? IDT_OK : IDT_ERR_ARGUMENT);
        assert_int_equal(strlen(text), valid ? strlen(wanted) : 0);
    }
    regfree(&pattern);
}

static void only_the_expected_prefix_is_accepted(void **) {
    static const char *const cases[][3] = {
        {"post", "user_", "the prefix is \"user\", not \"post\""},
        {"post", "posts_", "is \"posts\""},
        {"post", "pos_", "is \"pos\""},
        {"post", "post_x_", "is \"post_x\""},
        {"post", "", "is \"\""},
        {"", "post_", "not \"\""},
        {"post", "POST_", "character 1 of the prefix"},
        {"post", "post-", "no underscore"},
        {"post", "post_0", "wrong length"},
        {NULL, "_", "no prefix"},
        {NULL, "post__", "end with a letter"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        char text[64];
        uint8_t id[16] = {};
        snprintf(text, sizeof text, "%s%s", cases[i / 2][1], schemes[i % 2].suffix);
        assert_fails(parse(&schemes[i % 2], cases[i / 2][0], text, id), IDT_ERR_PARSE, cases[i / 2][2]);
        assert_true(idt_uuid_is_nil(id));
    }
    uint8_t id[16];
    assert_fails(parse(schemes, "post", "post_", id), IDT_ERR_PARSE, "needs 26");
    assert_fails(idt_typeid_parse("a", "a\0b_01h455vb4pex5vsknk084sn02q", 30, id), IDT_ERR_PARSE,
                 "character 2");
}

/* Short prefixes have code of their own for each length. */
static void every_byte_of_a_prefix_of_every_length_is_checked(void **) {
    for (size_t length = 1; length <= 16; length++) {
        char *prefix = test_guarded(0, length + 1, true), text[64];
        snprintf(prefix, length + 1, "%.*s", (int)length, "azbycxdwevfugths");
        snprintf(text, sizeof text, "%s_%s", prefix, schemes->suffix);
        uint8_t id[16];
        assert_ok(parse(schemes, prefix, text, id));
        assert_memory_equal(id, test_uuid(example), 16);
        for (size_t place = 0; place <= length; place++) {
            char original = text[place];
            text[place] = 'm';
            assert_int_equal(parse(schemes, prefix, text, id), IDT_ERR_PARSE);
            for (const char *bad = "`{A\xe1"; *bad && place < length; bad++) {
                text[place] = prefix[place] = *bad;
                assert_int_equal(parse(schemes, prefix, text, id), IDT_ERR_ARGUMENT);
                prefix[place] = original;
            }
            text[place] = original;
        }
        assert_int_equal(schemes->parse(prefix, text, strlen(text) - 1, id), IDT_ERR_PARSE);
        assert_int_equal(schemes->parse(prefix, text, strlen(text) + 1, id), IDT_ERR_PARSE);
        char longer[32];
        snprintf(longer, sizeof longer, "%s_x", prefix);
        assert_int_equal(parse(schemes, longer, text, id), IDT_ERR_PARSE);
    }
}

static void a_typeid_has_one_spelling_and_a_ulid_many(void **) {
    uint8_t id[16];
    static const char *const spellings[] = {"post_01H455VB4PEX5VSKNK084SN02Q",
                                            "post_olh455vb4pex5vsknk084sn02q"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_fails(parse(&schemes[0], "post", spellings[i], id), IDT_ERR_PARSE, "lower-case base32");
        assert_ok(parse(&schemes[1], "post", spellings[i], id));
        assert_memory_equal(id, test_uuid(example), 16);
        assert_fails(parse(&schemes[i], "post", "post_80000000000000000000000000", id), IDT_ERR_PARSE,
                     "maximum");
    }
}

static void batches_fill_their_buffer_exactly_with_any_prefix(void **) {
    enum {
        COUNT = 131
    };
    for (size_t round = 0; round < 128; round++) {
        const scheme *kind = &schemes[round % 2];
        char prefix[64] = "";
        for (size_t i = 0; i < round / 2; i++)
            prefix[i] = (char)('a' + i % 26);
        size_t size = *prefix ? strlen(prefix) + 28 : 27, length;
        char *text = test_guarded(0, COUNT * size, true);
        assert_fails(kind->make_many(prefix, COUNT, ' ', text, COUNT * size - 1, NULL), IDT_ERR_BUFFER,
                     "do not fit");
        assert_ok(kind->make_many(prefix, COUNT, ' ', text, COUNT * size, &length));
        assert_true(length == COUNT * size - 1 && strlen(text) == length);
        for (size_t i = 0; i < COUNT; i++, text += size) {
            uint8_t id[16];
            assert_ok(kind->parse(prefix, text, size - 1, id));
            assert_true(round % 2 || idt_uuid_version(id) == 7);
            assert_true(i == 0 || (text[-1] == ' ' && memcmp(text - size, text, size - 1) < 0));
        }
    }
}

static void the_prefix_may_lie_where_the_id_goes(void **) {
    for (int length = 1; length <= 10; length++) {
        char text[IDT_TYPEID_TEXT_SIZE], prefix[16];
        snprintf(prefix, sizeof prefix, "%.*s", length, "abcdefghij");
        snprintf(text, sizeof text, "%s", prefix);
        assert_ok(idt_typeid(text, text));
        assert_ok(idt_typeid_parse(prefix, text, strlen(text), (uint8_t[16]){}));
    }
}

static void null_is_an_error(void **) {
    uint8_t id[16] = {};
    char text[91] = "";
    for (const scheme *kind = schemes; kind < schemes + 2; kind++) {
        const int statuses[] = {kind->make(NULL, text),
                                kind->make("a", NULL),
                                kind->format(NULL, id, text),
                                kind->format("a", NULL, text),
                                kind->make_many(NULL, 1, 0, text, 91, NULL),
                                kind->parse("a", NULL, 28, id),
                                kind->parse("a", text, 28, NULL)};
        for (size_t i = 0; i < COUNT_OF(statuses); i++)
            assert_fails(statuses[i], IDT_ERR_ARGUMENT, "NULL");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prefixes_follow_the_specifications_pattern),
        cmocka_unit_test(only_the_expected_prefix_is_accepted),
        cmocka_unit_test(every_byte_of_a_prefix_of_every_length_is_checked),
        cmocka_unit_test(a_typeid_has_one_spelling_and_a_ulid_many),
        cmocka_unit_test(batches_fill_their_buffer_exactly_with_any_prefix),
        cmocka_unit_test(the_prefix_may_lie_where_the_id_goes),
        cmocka_unit_test(null_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
