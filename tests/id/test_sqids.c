#include "support/test.h"

#include <ctype.h>

#include <idtally/sqids.h>

#include "support/short_ids.h"
#include "support/sqids_model.h"

#define OPTIONS(...) (&(idt_sqids_options){.size = sizeof(idt_sqids_options), __VA_ARGS__})
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char letters_and_digits[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
static const char *const default_words[] = {
#include "sqids_blocklist.inc"
    NULL};

static idt_sqids *open_sqids(const idt_sqids_options *options) {
    idt_sqids *sqids;
    assert_ok(idt_sqids_open(options, &sqids));
    return sqids;
}

static void expect_id(const idt_sqids_options *options, uint64_t number, const char *id) {
    idt_sqids *sqids = open_sqids(options);
    char text[IDT_SQIDS_SIZE];
    uint64_t back;
    assert_ok(idt_sqids_encode_one(sqids, number, text, sizeof text, NULL));
    assert_string_equal(text, id);
    assert_ok(idt_sqids_decode_one(sqids, id, strlen(id), &back));
    assert_int_equal(back, number);
    idt_sqids_close(sqids);
}

static void the_default_blocklist_applies_unless_replaced(void **) {
    assert_int_equal(COUNT_OF(default_words), 560 + 1);
    expect_id(NULL, 4572721, "JExTR");
    expect_id(OPTIONS(.blocklist = (const char *[]){NULL}), 4572721, "aho1e");
    expect_id(OPTIONS(.blocklist = WORDS("other", "", "ah", "ah\xc3\xb6le")), 4572721, "aho1e");
    expect_id(OPTIONS(.blocklist = WORDS("AHO1")), 4572721, "JExTR");
    /* Some other ports block these two. */
    expect_id(NULL, 4608, "PcUM");
    expect_id(OPTIONS(.min_length = 10), 13821, "lz1ZiGAYKI");
}

static void a_word_inside_the_start_of_another_is_found(void **) {
    idt_sqids *sqids = open_sqids(OPTIONS(.blocklist = WORDS("ikvoxhz", "kvox")));
    assert_fails(idt_sqids_decode_one(sqids, "eIkvoXH40Lmd", 12, &(uint64_t){0}), IDT_ERR_PARSE, "options");
    idt_sqids_close(sqids);
}

static void overflow_is_an_error(void **) {
    expect_id(NULL, UINT64_MAX, "eIkvoXH40Lmd");
    idt_sqids *sqids = open_sqids(NULL);
    uint64_t number;
    size_t count = 9;
    assert_fails(idt_sqids_decode(sqids, "0J4AEXRN106Z0", 13, &number, 1, &count), IDT_ERR_RANGE, "64 bits");
    assert_int_equal(count, 0);
    assert_fails(idt_sqids_decode_one(sqids, "0J4AEXRN106Z0", 13, &number), IDT_ERR_RANGE, "64 bits");
    assert_ok(idt_sqids_decode(sqids, "0J4AEXRN106Z0*", 14, &number, 1, &count));
    assert_int_equal(count, 0);
    idt_sqids_close(sqids);
}

static void decode_one_refuses_every_alias(void **) {
    idt_sqids *sqids = open_sqids(NULL);
    uint64_t numbers[4], number;
    size_t count;
    assert_ok(idt_sqids_decode(sqids, "86Rf07xd", 8, numbers, 4, &count));
    assert_int_equal(count, 3);
    assert_memory_equal(numbers, ((uint64_t[]){1, 2, 3}), 3 * sizeof *numbers);
    for (const char *const *text = WORDS("86Rf07xd", "86Rf07", "aho1e", "", "U", "Uk ", "U\xff"); *text;
         text++)
        assert_fails(idt_sqids_decode_one(sqids, *text, strlen(*text), &number), IDT_ERR_PARSE, "ID");

    /* Of all texts of up to three characters, one is accepted for each number that has such an ID. */
    size_t accepted = 0, short_ids = 0, length;
    char text[IDT_SQIDS_SIZE];
    for (size_t i = 0; i < (size_t)62 * 62 * 63; i++) {
        char id[4] = {letters_and_digits[i % 62], letters_and_digits[i / 62 % 62],
                      letters_and_digits[i / 3844]};
        if (idt_sqids_decode_one(sqids, id, strlen(id), &number) != IDT_OK)
            continue;
        assert_ok(idt_sqids_encode_one(sqids, number, text, sizeof text, NULL));
        assert_string_equal(text, id);
        accepted++;
    }
    while (idt_sqids_encode_one(sqids, short_ids, text, sizeof text, &length) == IDT_OK && length <= 3)
        short_ids++;
    assert_int_equal(accepted, short_ids);
    assert_int_equal(accepted, 61 * 61);
    idt_sqids_close(sqids);
}

enum {
    MOST_NUMBERS = 100, /* beyond the alphabets that a handle keeps */
    LONGEST = MOST_NUMBERS * 65 + 1
};

static void compare_decoding(const idt_sqids *sqids, const idt_sqids_options *options, const char *text,
                             size_t length) {
    static uint64_t ours[LONGEST], wanted[LONGEST];
    size_t count, wanted_count;
    int status = idt_sqids_decode(sqids, text, length, ours, length / 2, &count);
    if (!sqids_model_decode(options, text, length, wanted, &wanted_count)) {
        assert_int_equal(status, IDT_ERR_RANGE);
        return;
    }
    assert_ok(status);
    assert_int_equal(count, wanted_count);
    assert_memory_equal(ours, wanted, count * sizeof *ours);
}

static void compare_with_the_model(const idt_sqids *sqids, const idt_sqids_options *options, uint64_t *seed) {
    uint64_t numbers[MOST_NUMBERS], choice = test_random(seed) % 64;
    size_t count = choice < 32 ? 1 : choice < 63 ? choice % 5 : test_random(seed) % MOST_NUMBERS, length;
    for (size_t i = 0; i < count; i++)
        numbers[i] = random_number(seed, strlen(options->alphabet) - 1);
    char ours[LONGEST], wanted[LONGEST];
    int status = idt_sqids_encode(sqids, numbers, count, ours, idt_sqids_capacity(sqids, count), &length);
    if (!sqids_model_encode(options, numbers, count, wanted)) {
        assert_fails(status, IDT_ERR_RANGE, "blocklist");
        assert_string_equal(ours, "");
        return;
    }
    assert_ok(status);
    assert_string_equal(ours, wanted);
    assert_int_equal(length, strlen(wanted));
    compare_decoding(sqids, options, ours, length);
    if (count == 1) {
        assert_ok(idt_sqids_decode_one(sqids, ours, length, &choice));
        assert_int_equal(choice, numbers[0]);
    }
    if (length) {
        ours[test_random(seed) % length] =
            options->alphabet[test_random(seed) % (strlen(options->alphabet) + 1)];
        compare_decoding(sqids, options, ours, length - test_random(seed) % 2);
    }
}

static void random_options_agree_with_the_model(void **) {
    static const char *const small_alphabets[] = {"abc", "aAbB1", "xyz01", "0123456789abcdef"};
    uint64_t seed = test_seed();
    for (uint64_t round = test_scale(200, 10000); round--;) {
        char alphabet[128], words[12][8];
        random_alphabet(&seed, 3 + test_random(&seed) % 125, alphabet);
        /* Words over a small alphabet overlap, and block many IDs. */
        const char *list[COUNT_OF(words) + 1] = {NULL},
                                           *chosen = round % 2 ? small_alphabets[round / 2 % 4] : alphabet;
        for (size_t i = 0, count = test_random(&seed) % (COUNT_OF(words) + 1); i < count; i++) {
            size_t length = 2 + test_random(&seed) % 6;
            for (size_t j = 0; j < length; j++)
                words[i][j] = (char)toupper(chosen[test_random(&seed) % strlen(chosen)]);
            words[i][length] = '\0';
            list[i] = words[i];
        }
        idt_sqids_options *options =
            OPTIONS(.alphabet = chosen, .blocklist = list,
                    .min_length = round % 3 ? 0 : test_random(&seed) % 256 >> round % 5);
        idt_sqids *sqids = open_sqids(options);
        for (int i = 0; i < 50; i++)
            compare_with_the_model(sqids, options, &seed);
        idt_sqids_close(sqids);
    }
}

/* Each word at the start, in the middle and at the end of a text whose numbers may encode to it again. */
static void every_default_word_is_blocked_as_specified(void **) {
    idt_sqids *sqids = open_sqids(NULL);
    idt_sqids_options *options = OPTIONS(.alphabet = letters_and_digits, .blocklist = default_words);
    idt_sqids *unblocked = open_sqids(OPTIONS(.blocklist = (const char *[]){NULL}));
    size_t avoided = 0;
    for (const char *const *word = default_words; *word; word++) {
        for (size_t i = 0; i < (size_t)3 * 62; i++) {
            char text[32], ours[64], wanted[64], other = letters_and_digits[i / 3];
            snprintf(text, sizeof text, "%.*s%s%.*s", i % 3 != 0, &other, *word, i % 3 != 2, &other);
            uint64_t number;
            if (idt_sqids_decode_one(unblocked, text, strlen(text), &number) != IDT_OK)
                continue;
            assert_ok(idt_sqids_encode_one(sqids, number, ours, sizeof ours, NULL));
            assert_true(sqids_model_encode(options, &number, 1, wanted));
            assert_string_equal(ours, wanted);
            avoided += strcmp(ours, text) != 0;
        }
    }
    assert_true(avoided > 500);
    idt_sqids_close(unblocked);
    idt_sqids_close(sqids);
}

static void round_trip(void *sqids, size_t thread) {
    uint64_t numbers[70], back[70], seed = thread;
    char text[1024];
    for (size_t count = 1; count <= COUNT_OF(numbers); count++) {
        size_t length, found;
        numbers[count - 1] = test_random(&seed);
        require(idt_sqids_encode(sqids, numbers, count, text, sizeof text, &length) == IDT_OK);
        require(idt_sqids_decode(sqids, text, length, back, count, &found) == IDT_OK);
        require(found == count && memcmp(back, numbers, count * sizeof *back) == 0);
    }
}

static void threads_share_a_new_handle(void **) {
    for (int round = 0; round < 10; round++) {
        idt_sqids *sqids = open_sqids(NULL);
        test_threads(4, round_trip, sqids);
        idt_sqids_close(sqids);
    }
}

static void batches_match_single_calls(void **) {
    idt_sqids *sqids = open_sqids(NULL);
    const uint64_t numbers[] = {0, 4572721, UINT64_MAX};
    uint64_t back[3];
    char text[64];
    size_t length, count;
    assert_ok(idt_sqids_encode_many(sqids, numbers, 3, '\n', text, 22, &length));
    assert_string_equal(text, "bM\nJExTR\neIkvoXH40Lmd");
    assert_ok(idt_sqids_decode_many(sqids, text, length, '\n', back, 3, &count));
    assert_int_equal(count, 3);
    assert_memory_equal(back, numbers, sizeof numbers);
    assert_fails(idt_sqids_decode_many(sqids, text, length, '\n', back, 2, &count), IDT_ERR_BUFFER, "2");
    assert_fails(idt_sqids_decode_many(sqids, "bM,aho1e", 8, ',', back, 3, &count), IDT_ERR_PARSE, "index 1");
    assert_int_equal(count, 1);
    assert_fails(idt_sqids_decode_many(sqids, "bM,", 3, ',', back, 3, &count), IDT_ERR_PARSE, "empty");
    assert_fails(idt_sqids_encode_many(sqids, numbers, 3, ',', text, 21, NULL), IDT_ERR_BUFFER, "2 of the 3");
    assert_fails(idt_sqids_encode_many(sqids, numbers, 3, 'a', text, 64, NULL), IDT_ERR_ARGUMENT,
                 "separator");
    assert_ok(idt_sqids_encode_many(sqids, NULL, 0, '\0', text, 1, &length));
    assert_ok(idt_sqids_decode_many(sqids, text, length, '\0', NULL, 0, &count));
    assert_int_equal(count, 0);
    idt_sqids_close(sqids);
}

static int ascending(const void *a, const void *b) {
    return *(const char *)a - *(const char *)b;
}

static void a_secret_orders_the_alphabet_for_good(void **) {
    char one[IDT_SQIDS_ALPHABET_SIZE], other[IDT_SQIDS_ALPHABET_SIZE];
    assert_ok(idt_sqids_shuffle_alphabet(NULL, "secret", 6, one));
    assert_string_equal(one, "KmFHPy6quAn28ZzGwcEf4ObxilCU53JtQ9IoaYVesTdhRMXkv17LjBS0DgNWrp");
    assert_ok(idt_sqids_shuffle_alphabet("0123456789abcdef", "secret", 6, one));
    assert_ok(idt_sqids_shuffle_alphabet("0123456789abcdef", "secret", 7, other));
    assert_string_not_equal(one, other);
    qsort(other, strlen(other), 1, ascending);
    assert_string_equal(other, "0123456789abcdef");
    assert_fails(idt_sqids_shuffle_alphabet(NULL, "", 0, one), IDT_ERR_ARGUMENT, "secret");
    assert_fails(idt_sqids_shuffle_alphabet("abca", "x", 1, one), IDT_ERR_ARGUMENT, "repeats 'a'");
}

static void bad_arguments_name_their_cause(void **) {
    idt_sqids *sqids;
    assert_fails(idt_sqids_open(NULL, NULL), IDT_ERR_ARGUMENT, "sqids is NULL");
    assert_fails(idt_sqids_open(OPTIONS(.alphabet = "ab"), &sqids), IDT_ERR_ARGUMENT, "at least 3");
    assert_fails(idt_sqids_open(OPTIONS(.alphabet = "abc\xc3\xab"), &sqids), IDT_ERR_ARGUMENT, "not ASCII");
    assert_fails(idt_sqids_open(OPTIONS(.min_length = 256), &sqids), IDT_ERR_ARGUMENT, "255");
    static char huge[(4 << 20) + 1];
    memset(huge, 'a', sizeof huge - 1);
    assert_fails(idt_sqids_open(OPTIONS(.blocklist = WORDS(huge)), &sqids), IDT_ERR_RANGE, "blocklist");
    assert_null(sqids);
    idt_sqids_close(NULL);

    sqids = open_sqids(NULL);
    uint64_t numbers[3] = {1, 2, 3};
    char text[8];
    size_t count;
    assert_fails(idt_sqids_encode(NULL, numbers, 1, text, 8, NULL), IDT_ERR_ARGUMENT, "sqids is NULL");
    assert_fails(idt_sqids_encode(sqids, NULL, 1, text, 8, NULL), IDT_ERR_ARGUMENT, "numbers is NULL");
    assert_fails(idt_sqids_encode(sqids, numbers, 3, NULL, 8, NULL), IDT_ERR_ARGUMENT, "text is NULL");
    assert_fails(idt_sqids_encode(sqids, numbers, 3, text, 6, NULL), IDT_ERR_BUFFER, "needs 7 bytes");
    assert_fails(idt_sqids_encode(sqids, NULL, 0, text, 0, NULL), IDT_ERR_BUFFER, "needs 1 byte");
    assert_fails(idt_sqids_decode(sqids, NULL, 1, numbers, 3, &count), IDT_ERR_ARGUMENT, "text is NULL");
    assert_fails(idt_sqids_decode(sqids, "86Rf07", 6, numbers, 2, &count), IDT_ERR_BUFFER, "more numbers");
    assert_fails(idt_sqids_decode_one(sqids, "Uk", 2, NULL), IDT_ERR_ARGUMENT, "number is NULL");
    assert_int_equal(idt_sqids_capacity(sqids, SIZE_MAX), SIZE_MAX);
    assert_int_equal(idt_sqids_capacity(NULL, 1), 0);
    idt_sqids_close(sqids);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_blocklist_applies_unless_replaced),
        cmocka_unit_test(a_word_inside_the_start_of_another_is_found),
        cmocka_unit_test(overflow_is_an_error),
        cmocka_unit_test(decode_one_refuses_every_alias),
        cmocka_unit_test(random_options_agree_with_the_model),
        cmocka_unit_test(every_default_word_is_blocked_as_specified),
        cmocka_unit_test(threads_share_a_new_handle),
        cmocka_unit_test(batches_match_single_calls),
        cmocka_unit_test(a_secret_orders_the_alphabet_for_good),
        cmocka_unit_test(bad_arguments_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
