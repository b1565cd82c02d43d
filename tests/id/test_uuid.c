#include <ctype.h>
#include <uuid/uuid.h>

#include "support/buffers.h"
#include "support/id_kinds.h"
#include "support/test.h"

static const char example[] = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f";

static int parse(const char *text, uint8_t *id) {
    return idt_uuid_parse(test_guarded_text(text), strlen(text), id);
}

static void text_agrees_with_libuuid(void **) {
    uint64_t seed = test_seed();
    for (uint64_t round = test_scale(5000, 2000000); round--;) {
        uuid_t id, ours, theirs;
        char text[37], wanted[37];
        test_fill(id, 16, &seed);
        uuid_unparse_lower(id, wanted);
        idt_uuid_format(id, text);
        assert_string_equal(text, wanted);
        for (size_t i = 0; i < 36; i++)
            text[i] = (char)(test_random(&seed) % 2 ? toupper(text[i]) : text[i]);
        if (round % 2)
            text[test_random(&seed) % 36] = (char)(1 + test_random(&seed) % 255);
        bool valid = uuid_parse(text, theirs) == 0;
        assert_int_equal(parse(text, ours), valid ? IDT_OK : IDT_ERR_PARSE);
        assert_true(!valid || memcmp(ours, theirs, 16) == 0);
    }
}

static void uuids_are_read_as_people_paste_them(void **) {
    static const char *const bodies[] = {example, "017F22E2-79B0-7CC3-98C4-DC0C0C07398F",
                                         "017f22e279b07cc398c4dc0c0c07398f",
                                         "017F22E279B07CC398C4dc0c0c07398F"};
    static const char *const wrappers[][2] = {{"", ""}, {"{", "}"}, {"urn:uuid:", ""}, {"URN:UUID:", ""}};
    for (size_t i = 0; i < COUNT_OF(bodies) * COUNT_OF(wrappers); i++) {
        char text[64];
        uint8_t id[16] = {};
        size_t length = (size_t)snprintf(text, sizeof text, "%s%s%s", wrappers[i % 4][0], bodies[i / 4],
                                         wrappers[i % 4][1]);
        assert_ok(parse(text, id));
        assert_memory_equal(id, test_uuid(example), 16);
        while (length--) {
            text[length] = '\0';
            assert_int_equal(parse(text, id), IDT_ERR_PARSE);
        }
    }
}

static void everything_else_is_refused_with_its_cause(void **) {
    static const char *const cases[][2] = {
        {"017f22e2-79b0-7cc3-98c4-dc0c0c07398g", "character 36 of the ID is 'g'"},
        {"017f22e2-79b0-7cc3-98c4\ndc0c0c07398f", "character 24 of the ID is the byte 0x0a, not a hyphen"},
        {"017f22e279b0-7cc3-98c4-dc0c-0c07398f", "not a hyphen"},
        {"017f22e2-79b0-7cc3-98c4-dc0c0c07", "only hex digits"},
        {"0x7f22e279b07cc398c4dc0c0c07398f", "only hex digits"},
        {"017f22e2-79b0-7cc3-98c4-dc0c0c07398f\n", "not 37"},
        {"(017f22e2-79b0-7cc3-98c4-dc0c0c07398f)", "not 38"},
        {"{017f22e2-79b0-7cc3-98c4-dc0c0c07398f{", "not 38"},
        {"{urn:uuid:017f22e2-79b0-7cc3-98c4-dc0c0c07398f}", "not 45"},
        {"urn:guid:017f22e2-79b0-7cc3-98c4-dc0c0c07398f", "not 45"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t id[16] = {};
        assert_fails(parse(cases[i][0], id), IDT_ERR_PARSE, cases[i][1]);
        assert_true(idt_uuid_is_nil(id));
    }
}

static void generated_uuids_have_their_version_and_variant(void **) {
    enum {
        COUNT = 1500
    }; /* more than a pool of random bytes makes */
    static uint8_t ids[2][COUNT][16];
    assert_true(idt_uuid4(ids[0][0]) == IDT_OK && idt_uuid4_many(ids[0][1], COUNT - 1) == IDT_OK);
    assert_true(idt_uuid7(ids[1][0]) == IDT_OK && idt_uuid7_many(ids[1][1], COUNT - 1) == IDT_OK);
    uint8_t varied[16] = {};
    for (size_t i = 0; i < COUNT; i++) {
        assert_true(uuid_type(ids[0][i]) == 4 && uuid_variant(ids[0][i]) == UUID_VARIANT_DCE);
        assert_true(uuid_type(ids[1][i]) == 7 && uuid_variant(ids[1][i]) == UUID_VARIANT_DCE);
        for (size_t byte = 0; byte < 16; byte++)
            varied[byte] |= ids[0][i][byte] ^ ids[0][0][byte];
    }
    assert_memory_equal(varied, test_uuid("ffffffff-ffff-0fff-3fff-ffffffffffff"), 16);

    char text[37];
    assert_true(idt_uuid4_text(text) == IDT_OK && uuid_type(test_uuid(text)) == 4);
    assert_true(idt_uuid7_text(text) == IDT_OK && uuid_type(test_uuid(text)) == 7);
}

static void batches_of_text_fill_their_buffer_exactly(void **) {
    static const size_t counts[] = {1, 2, 128, 129, 1000};
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++) {
        size_t count = counts[i / 2], size = count * 37, length, parsed;
        int (*make)(size_t, char, char *, size_t, size_t *) =
            i % 2 ? idt_uuid7_text_many : idt_uuid4_text_many;
        char *text = test_guarded(0, size, true), *again = test_guarded(1, size, true);
        uint8_t *ids = test_guarded(2, count * 16, true);
        assert_fails(make(count, '\n', text, size - 1, &length), IDT_ERR_BUFFER, "do not fit");
        assert_true(length == 0 && *text == '\0');
        assert_ok(make(count, '\n', text, size, &length));
        assert_true(length == size - 1 && strlen(text) == length && (count == 1 || text[36] == '\n'));
        assert_ok(idt_uuid_parse_many(text, 37, count, ids, &parsed));
        assert_true(parsed == count && idt_uuid_version(ids + 16 * (count - 1)) == (i % 2 ? 7 : 4));
        assert_ok(idt_uuid_format_many(ids, count, '\n', again, size, NULL));
        assert_string_equal(again, text);
        text[size - 2] = 'x';
        assert_fails(idt_uuid_parse_many(text, 37, count, ids, &parsed), IDT_ERR_PARSE, ": character 36");
        assert_int_equal(parsed, count - 1);
    }
    char text[37] = "?";
    assert_true(idt_uuid7_text_many(0, ',', text, 1, NULL) == IDT_OK && *text == '\0');
    assert_fails(idt_uuid7_text_many(SIZE_MAX / 37 + 1, ',', text, SIZE_MAX, NULL), IDT_ERR_BUFFER,
                 "do not fit");
    assert_fails(idt_uuid_parse_many(example, 32, 1, (uint8_t[16]){}, NULL), IDT_ERR_ARGUMENT, "stride");
}

static void an_id_for_a_time_has_that_time_and_lies_between_its_bounds(void **) {
    uint8_t id[16], other[16], floor[16], ceiling[16];
    char text[37];
    assert_ok(idt_uuid7_at(1718150400000, id));
    idt_uuid_format(id, text);
    assert_memory_equal(text, "019009be-8800-7", 15);
    assert_true(idt_uuid7_floor(1645557742000, floor) == IDT_OK &&
                idt_uuid7_ceiling(1645557742000, ceiling) == IDT_OK);
    assert_memory_equal(floor, test_uuid("017f22e2-79b0-7000-8000-000000000000"), 16);
    assert_memory_equal(ceiling, test_uuid("017f22e2-79b0-7fff-bfff-ffffffffffff"), 16);

    uint64_t seed = test_seed(), found;
    for (int round = 0; round < 1000; round++) {
        uint64_t ms = round == 0 ? 0 : round == 1 ? (UINT64_C(1) << 48) - 1 : test_random(&seed) >> 16;
        assert_true(idt_uuid7_at(ms, id) == IDT_OK && idt_uuid7_at(ms, other) == IDT_OK &&
                    memcmp(id, other, 16) != 0);
        assert_true(idt_uuid7_floor(ms, floor) == IDT_OK && idt_uuid7_ceiling(ms, ceiling) == IDT_OK);
        assert_true(idt_uuid_time(id, &found) == IDT_OK && found == ms);
        assert_true(memcmp(floor, id, 16) < 0 && memcmp(id, ceiling, 16) < 0);
    }
    assert_fails(idt_uuid7_at(UINT64_C(1) << 48, id), IDT_ERR_RANGE, "2^48");

    uint64_t before = test_wall_ms();
    assert_true(idt_uuid7(id) == IDT_OK && idt_uuid_time(id, &found) == IDT_OK);
    assert_in_range(found, before, test_wall_ms());
}

static void the_time_inside_agrees_with_libuuid(void **) {
    uint64_t seed = test_seed(), found;
    for (int round = 0; round < 1000; round++) {
        uuid_t id;
        test_fill(id, 16, &seed);
        id[6] = 0x12; /* version 1, in the years 2039 to 2268 */
        id[8] = 0x80;
        struct timeval time;
        uuid_time(id, &time);
        assert_ok(idt_uuid_time(id, &found));
        assert_int_equal(found, (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_usec / 1000);
    }
    assert_true(idt_uuid_time(test_uuid("1EC9414C-232A-6B00-B3C8-9F6BDECED846"), &found) == IDT_OK &&
                found == 1645557742000);
    assert_true(idt_uuid_time(test_uuid("13814000-1dd2-11b2-8000-000000000000"), &found) == IDT_OK &&
                found == 0);
    assert_fails(idt_uuid_time(test_uuid("13813fff-1dd2-11b2-8000-000000000000"), &found), IDT_ERR_RANGE,
                 "before 1970");
    assert_fails(idt_uuid_time(test_uuid("919108f7-52d1-4320-9bac-f847db4148a8"), &found), IDT_ERR_ARGUMENT,
                 "version 1, 6 and 7");
}

static void names_map_to_the_same_uuid_everywhere(void **) {
    uint8_t dns[16], id[16];
    assert_ok(idt_uuid_namespace("DNS", dns));
    assert_ok(idt_uuid5(dns, test_guarded_text("www.example.com"), 15, id));
    assert_memory_equal(id, test_uuid("2ed6657d-e927-568b-95e1-2665a8aea6a2"), 16);
    assert_ok(idt_uuid5(dns, NULL, 0, id));
    assert_memory_equal(id, test_uuid("4ebd0208-8328-5d69-8c44-ec50939c0967"), 16);
    assert_fails(idt_uuid5(dns, "", (size_t)IDT_UUID_NAME_MAX + 1, id), IDT_ERR_RANGE, "longer");
    assert_ok(idt_uuid3(dns, "www.example.com", 15, dns));
    assert_memory_equal(dns, test_uuid("5df41881-3aed-3515-88a7-2f4a814cf09e"), 16);
    assert_ok(idt_uuid_namespace("x500", id));
    assert_memory_equal(id, test_uuid("6ba7b814-9dad-11d1-80b4-00c04fd430c8"), 16);
    assert_fails(idt_uuid_namespace("ldap", id), IDT_ERR_ARGUMENT, "dns, url");
}

static void nil_max_and_other_variants_have_no_version(void **) {
    uint8_t id[16];
    for (size_t byte = 0; byte < 16; byte++) {
        idt_uuid_nil(id);
        assert_true(uuid_is_null(id) && idt_uuid_is_nil(id) && !idt_uuid_is_max(id) && !idt_uuid_version(id));
        id[byte] = 1;
        assert_false(idt_uuid_is_nil(id));
        idt_uuid_max(id);
        assert_true(idt_uuid_is_max(id) && !idt_uuid_is_nil(id) && !idt_uuid_version(id) && id[byte] == 0xff);
        id[byte] = 0xfe;
        assert_false(idt_uuid_is_max(id));
    }
    assert_int_equal(idt_uuid_version(test_uuid("0110c853-1d09-52d8-d73e-1194e95b5f19")), 0);
}

static void guid_bytes_reverse_the_first_three_groups(void **) {
    uint8_t guid[16];
    idt_uuid_to_guid(test_uuid(example), guid);
    assert_memory_equal(guid, test_uuid("e2227f01-b079-c37c-98c4-dc0c0c07398f"), 16);
    idt_uuid_from_guid(guid, guid);
    assert_memory_equal(guid, test_uuid(example), 16);
}

static void null_is_an_error_or_does_nothing(void **) {
    uint8_t id[16] = {};
    char text[37] = "";
    uint64_t ms;
    const int statuses[] = {idt_uuid4(NULL),
                            idt_uuid4_many(NULL, 1),
                            idt_uuid4_text(NULL),
                            idt_uuid7(NULL),
                            idt_uuid7_many(NULL, 1),
                            idt_uuid7_text(NULL),
                            idt_uuid7_text_many(1, 0, NULL, 37, NULL),
                            idt_uuid7_floor(0, NULL),
                            idt_uuid5(NULL, "", 0, id),
                            idt_uuid5(id, NULL, 1, id),
                            idt_uuid3(id, "", 0, NULL),
                            idt_uuid_namespace(NULL, id),
                            idt_uuid_format_many(NULL, 1, 0, text, 37, NULL),
                            idt_uuid_parse(NULL, 36, id),
                            idt_uuid_parse(example, 36, NULL),
                            idt_uuid_parse_many(NULL, 36, 1, id, NULL),
                            idt_uuid_time(NULL, &ms),
                            idt_uuid_time(id, NULL)};
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        assert_fails(statuses[i], IDT_ERR_ARGUMENT, "NULL");
    idt_uuid_format(NULL, text);
    idt_uuid_format(id, NULL);
    idt_uuid_nil(NULL);
    idt_uuid_max(NULL);
    idt_uuid_to_guid(NULL, id);
    assert_false(*text || idt_uuid_version(NULL) || idt_uuid_is_nil(NULL) || idt_uuid_is_max(NULL));
    assert_true(idt_uuid7_many(NULL, 0) == IDT_OK && idt_uuid_parse_many(NULL, 36, 0, NULL, NULL) == IDT_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_agrees_with_libuuid),
        cmocka_unit_test(uuids_are_read_as_people_paste_them),
        cmocka_unit_test(everything_else_is_refused_with_its_cause),
        cmocka_unit_test(generated_uuids_have_their_version_and_variant),
        cmocka_unit_test(batches_of_text_fill_their_buffer_exactly),
        cmocka_unit_test(an_id_for_a_time_has_that_time_and_lies_between_its_bounds),
        cmocka_unit_test(the_time_inside_agrees_with_libuuid),
        cmocka_unit_test(names_map_to_the_same_uuid_everywhere),
        cmocka_unit_test(nil_max_and_other_variants_have_no_version),
        cmocka_unit_test(guid_bytes_reverse_the_first_three_groups),
        cmocka_unit_test(null_is_an_error_or_does_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
