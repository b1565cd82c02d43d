#include "support/test.h"

#include <idtally/hashids.h>
#include <idtally/sqids.h>

#include "support/short_ids.h"

#define OPTIONS(...) (&(idt_hashids_options){.size = sizeof(idt_hashids_options), __VA_ARGS__})

static const char faces[] = "😀😁😂🤣😃😄😅😆😉😊😋😎😍😘🥰😗éß€abcdefgjklmnopqrvw";

static idt_hashids *open_hashids(const idt_hashids_options *options) {
    idt_hashids *hashids;
    assert_ok(idt_hashids_open(options, &hashids));
    return hashids;
}

static void expect_id(const idt_hashids_options *options, const char *id) {
    idt_hashids *hashids = open_hashids(options);
    const uint64_t numbers[] = {1, 23456, UINT64_MAX};
    uint64_t back[3];
    char text[256];
    size_t count;
    assert_ok(idt_hashids_encode(hashids, numbers, 3, text, strlen(id) + 1, NULL));
    assert_string_equal(text, id);
    assert_fails(idt_hashids_encode(hashids, numbers, 3, text, strlen(id), NULL), IDT_ERR_BUFFER, "bytes");
    assert_ok(idt_hashids_decode(hashids, id, strlen(id), back, 3, &count));
    assert_int_equal(count, 3);
    assert_memory_equal(back, numbers, sizeof numbers);
    idt_hashids_close(hashids);
}

static void ids_are_those_of_hashids_js(void **) {
    expect_id(NULL, "YEf56kuz6Q2PJG2p35z");
    expect_id(OPTIONS(.salt = "pepper", .min_length = 30), "6ol2VQAdHae6C9yJR1pZRrWe9bepJG");
    expect_id(OPTIONS(.salt = "소금 sél 🧂"), "enF7PpHje10A5Y0Rvzj");
    expect_id(OPTIONS(.alphabet = faces), "😗ofjdék😁b🥰😗mm😍oanéj🥰jo");
    expect_id(OPTIONS(.separators = "xyz"), "57yVN8zAFK3MZELZLwX");
}

/* So no fallback from one to the other can be right: old links need a route of their own. */
static void sqids_read_a_hashid_as_another_number(void **) {
    idt_hashids *hashids = open_hashids(NULL);
    idt_sqids *sqids;
    assert_ok(idt_sqids_open(NULL, &sqids));
    uint64_t number;
    size_t count;
    assert_ok(idt_hashids_decode_one(hashids, "qjr", 3, &number));
    assert_int_equal(number, 108);
    assert_ok(idt_sqids_decode(sqids, "qjr", 3, &number, 1, &count));
    assert_int_equal(number, 2025);
    assert_ok(idt_sqids_decode_one(sqids, "qjr", 3, &number));
    idt_sqids_close(sqids);
    idt_hashids_close(hashids);
}

static void round_trip(const idt_hashids *hashids, size_t min_length, uint64_t *seed) {
    uint64_t numbers[80], back[81];
    size_t count = 1 + test_random(seed) % (*seed % 16 ? 3 : 80), length, found;
    for (size_t i = 0; i < count; i++)
        numbers[i] = random_number(seed, 44);
    char text[80 * 65 * 4 + 1], again[sizeof text];
    assert_ok(
        idt_hashids_encode(hashids, numbers, count, text, idt_hashids_capacity(hashids, count), &length));
    assert_true(length == strlen(text) && length >= min_length);
    assert_ok(idt_hashids_decode(hashids, text, length, back, count, &found));
    assert_int_equal(found, count);
    assert_memory_equal(back, numbers, count * sizeof *back);

    /* A changed ID is refused, unless it is the ID of other numbers. */
    text[test_random(seed) % length] = text[test_random(seed) % length];
    if (idt_hashids_decode(hashids, text, length, back, COUNT_OF(back), &found) == IDT_OK) {
        assert_ok(idt_hashids_encode(hashids, back, found, again, sizeof again, NULL));
        assert_string_equal(again, text);
    }
}

static void random_options_round_trip(void **) {
    uint64_t seed = test_seed();
    for (uint64_t round = test_scale(200, 10000); round--;) {
        char alphabet[128], salt[128];
        random_alphabet(&seed, 16 + test_random(&seed) % 112, alphabet);
        random_alphabet(&seed, test_random(&seed) % 60, salt);
        uint32_t min_length = test_random(&seed) % 600 >> round % 8;
        idt_hashids *hashids = open_hashids(
            OPTIONS(.salt = salt, .alphabet = round % 9 ? alphabet : faces, .min_length = min_length));
        for (int i = 0; i < 30; i++)
            round_trip(hashids, min_length, &seed);
        idt_hashids_close(hashids);
    }
}

static void hex_keeps_its_zeros_and_loses_its_case(void **) {
    idt_hashids *hashids = open_hashids(NULL);
    char hex[1001], text[2048], back[1001];
    size_t length, back_length;
    assert_ok(idt_hashids_encode_hex(hashids, "507F1f77bcf86cd799439011", 24, text, sizeof text, &length));
    assert_string_equal(text, "y42LW46J9luq3Xq9XMly");
    assert_ok(idt_hashids_decode_hex(hashids, text, length, back, 25, NULL));
    assert_string_equal(back, "507f1f77bcf86cd799439011");
    assert_fails(idt_hashids_decode_hex(hashids, text, length, back, 24, NULL), IDT_ERR_BUFFER, "needs 25");
    for (size_t digits = 1; digits < sizeof hex; digits += 1 + digits / 30) {
        for (size_t i = 0; i < digits; i++)
            hex[i] = "0000123456789abcdef"[i * digits % 19];
        assert_ok(idt_hashids_encode_hex(hashids, hex, digits, text, sizeof text, &length));
        assert_ok(idt_hashids_decode_hex(hashids, text, length, back, sizeof back, &back_length));
        assert_int_equal(back_length, digits);
        assert_memory_equal(back, hex, digits);
    }
    assert_fails(idt_hashids_encode_hex(hashids, "12g", 3, text, 9, NULL), IDT_ERR_PARSE, "character 3");
    assert_fails(idt_hashids_decode_hex(hashids, "qjr", 3, back, 9, NULL), IDT_ERR_PARSE, "not hex");
    idt_hashids_close(hashids);
}

static void malformed_ids_name_their_cause(void **) {
    idt_hashids *hashids = open_hashids(NULL);
    uint64_t numbers[3];
    size_t count;
    assert_fails(idt_hashids_decode(hashids, "", 0, numbers, 3, &count), IDT_ERR_PARSE, "empty");
    assert_fails(idt_hashids_decode(hashids, "qj-", 3, numbers, 3, &count), IDT_ERR_PARSE, "character");
    assert_fails(idt_hashids_decode(hashids, "qjj", 3, numbers, 3, &count), IDT_ERR_PARSE, "salt");
    assert_fails(idt_hashids_decode(hashids, "o2fXhV", 6, numbers, 2, &count), IDT_ERR_BUFFER,
                 "more numbers");
    assert_fails(idt_hashids_decode_one(hashids, "o2fXhV", 6, numbers), IDT_ERR_PARSE, "one number");
    assert_fails(idt_hashids_decode_one(hashids, "BEpR8m5g8V6WX", 13, numbers), IDT_ERR_RANGE, "64 bits");
    assert_fails(idt_hashids_decode(hashids, NULL, 1, numbers, 3, &count), IDT_ERR_ARGUMENT, "text is NULL");
    assert_fails(idt_hashids_encode(NULL, numbers, 1, (char[9]){}, 9, NULL), IDT_ERR_ARGUMENT, "is NULL");
    assert_int_equal(idt_hashids_capacity(NULL, 1), 0);
    idt_hashids_close(hashids);
}

static void bad_options_name_their_cause(void **) {
    static const char hex[] = "0123456789abcdef";
    idt_hashids *hashids;
    assert_fails(idt_hashids_open(OPTIONS(.alphabet = "0123456789abcdee"), &hashids), IDT_ERR_ARGUMENT, "16");
    assert_fails(idt_hashids_open(OPTIONS(.alphabet = "abc\xe2\x82"), &hashids), IDT_ERR_ARGUMENT, "UTF-8");
    assert_fails(idt_hashids_open(OPTIONS(.salt = "s\xe9l"), &hashids), IDT_ERR_ARGUMENT,
                 "salt is not UTF-8");
    assert_fails(idt_hashids_open(OPTIONS(.salt = "\xc0\x80"), &hashids), IDT_ERR_ARGUMENT, "UTF-8");
    assert_fails(idt_hashids_open(OPTIONS(.min_length = 65536), &hashids), IDT_ERR_ARGUMENT, "min_length");
    assert_fails(idt_hashids_open(OPTIONS(.separators = "cc"), &hashids), IDT_ERR_ARGUMENT, "repeat");
    assert_fails(idt_hashids_open(OPTIONS(.alphabet = hex, .separators = hex + 1), &hashids),
                 IDT_ERR_ARGUMENT, "fewer than 2");
    char large[140];
    random_alphabet(&(uint64_t){1}, 127, large);
    memcpy(large + 127, "éß", sizeof "éß");
    assert_fails(idt_hashids_open(OPTIONS(.alphabet = large), &hashids), IDT_ERR_ARGUMENT, "more than 128");
    assert_null(hashids);
    idt_hashids_close(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_are_those_of_hashids_js),
        cmocka_unit_test(sqids_read_a_hashid_as_another_number),
        cmocka_unit_test(random_options_round_trip),
        cmocka_unit_test(hex_keeps_its_zeros_and_loses_its_case),
        cmocka_unit_test(malformed_ids_name_their_cause),
        cmocka_unit_test(bad_options_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
