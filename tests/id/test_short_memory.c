/* The short IDs with buffers against guard pages, and with allocations that fail. */
#include "support/test.h"

#include <idtally.h>

#include "support/buffers.h"
#include "support/failing_memory.h"
#include "support/short_ids.h"

enum {
    LONGEST = 1024,
    COUNT = 3
};

typedef enum scheme {
    SQIDS,
    SQIDS_ONE,
    SQIDS_MANY,
    DATED,
    HASHIDS,
    HASHIDS_WIDE,
    HASHIDS_HEX,
    SEALED,
    SCHEMES
} scheme;

typedef struct handles {
    idt_sqids *sqids;
    idt_hashids *hashids, *wide;
    idt_sealer *sealer;
} handles;

static int open_all(uint32_t min_length, handles *all) {
    *all = (handles){};
    idt_sqids_options sqids = {sizeof sqids, NULL, (const char *[]){"word", NULL}, min_length % 256};
    idt_hashids_options plain = {sizeof plain, "salt", NULL, NULL, min_length}, wide = plain;
    wide.alphabet = "0123456789éß€😀ab";
    wide.min_length %= 100;
    int status = idt_sqids_open(&sqids, &all->sqids);
    status = status ? status : idt_hashids_open(&plain, &all->hashids);
    status = status ? status : idt_hashids_open(&wide, &all->wide);
    return status ? status : idt_sealer_open("a", (uint8_t[IDT_SEALER_KEY_SIZE]){1}, 1, &all->sealer);
}

static void close_all(handles *all) {
    idt_sqids_close(all->sqids);
    idt_hashids_close(all->hashids);
    idt_hashids_close(all->wide);
    idt_sealer_close(all->sealer);
}

static int write_id(const handles *all, scheme which, const uint64_t *numbers, char *text, size_t capacity) {
    switch (which) {
    case SQIDS:
    case SQIDS_ONE:
        return idt_sqids_encode(all->sqids, numbers, which == SQIDS ? COUNT : 1, text, capacity, NULL);
    case SQIDS_MANY:
        return idt_sqids_encode_many(all->sqids, numbers, COUNT, ',', text, capacity, NULL);
    case DATED:
        return idt_dated_format(all->sqids, "fb", 202609, numbers[0], text, capacity, NULL);
    case HASHIDS:
    case HASHIDS_WIDE:
        return idt_hashids_encode(which == HASHIDS ? all->hashids : all->wide, numbers, COUNT, text, capacity,
                                  NULL);
    case HASHIDS_HEX:
        return idt_hashids_encode_hex(all->hashids, test_guarded_text("0123456789abcde"), 15, text, capacity,
                                      NULL);
    default:
        return capacity < sizeof "a_" + 26 ? IDT_ERR_BUFFER : idt_seal(all->sealer, numbers[0], text);
    }
}

static int read_id(const handles *all, scheme which, const char *text, size_t length) {
    size_t count = which == SQIDS_ONE || which == DATED || which == SEALED ? 1 : COUNT;
    uint64_t *numbers = test_guarded(2, count * sizeof *numbers, true);
    switch (which) {
    case SQIDS:
        return idt_sqids_decode(all->sqids, text, length, numbers, COUNT, &count);
    case SQIDS_ONE:
        return idt_sqids_decode_one(all->sqids, text, length, numbers);
    case SQIDS_MANY:
        return idt_sqids_decode_many(all->sqids, text, length, ',', numbers, COUNT, &count);
    case DATED:
        return idt_dated_parse(all->sqids, "fb", text, length, NULL, numbers);
    case HASHIDS:
    case HASHIDS_WIDE:
        return idt_hashids_decode(which == HASHIDS ? all->hashids : all->wide, text, length, numbers, COUNT,
                                  &count);
    case HASHIDS_HEX:
        return idt_hashids_decode_hex(all->hashids, text, length, test_guarded(2, 16, true), 16, NULL);
    default:
        return idt_unseal(all->sealer, text, length, numbers, NULL);
    }
}

/* Every capacity up to the one that fits, and every beginning of the ID. */
static void check_bounds(const handles *all, scheme which, const uint64_t *numbers, bool at_end) {
    char id[LONGEST];
    assert_ok(write_id(all, which, numbers, id, sizeof id));
    size_t length = strlen(id);
    for (size_t size = 0; size <= length; size++) {
        assert_int_equal(write_id(all, which, numbers, test_guarded(0, size, at_end), size), IDT_ERR_BUFFER);
        int status = read_id(all, which, memcpy(test_guarded(1, size, at_end), id, size), size);
        assert_true(status == IDT_OK ||
                    (size < length && (status == IDT_ERR_PARSE || status == IDT_ERR_RANGE)));
    }
    char *exact = test_guarded(0, length + 1, at_end);
    assert_ok(write_id(all, which, numbers, exact, length + 1));
    assert_string_equal(exact, id);
}

static void no_call_leaves_its_buffers(void **) {
    uint64_t seed = test_seed();
    for (uint32_t min_length = 0; min_length < 256; min_length += min_length < 50 ? 1 : 41) {
        handles all;
        assert_ok(open_all(min_length, &all));
        for (scheme which = 0; which < SCHEMES; which++) {
            uint64_t numbers[COUNT] = {random_number(&seed, 61), random_number(&seed, 44),
                                       test_random(&seed)};
            check_bounds(&all, which, numbers, true);
            check_bounds(&all, which, numbers, false);
        }
        close_all(&all);
    }
}

static void without_memory_ids_stay_the_same_or_the_call_fails(void **) {
    const uint32_t beyond_the_stack = 600;
    const uint64_t numbers[COUNT] = {1, 23456, UINT64_MAX};
    char wanted[SCHEMES][LONGEST], id[LONGEST];
    handles all;
    assert_ok(open_all(beyond_the_stack, &all));
    for (scheme which = 0; which < SCHEMES; which++)
        assert_ok(write_id(&all, which, numbers, wanted[which], LONGEST));
    close_all(&all);

    long allowed = 0;
    for (bool exhausted = true; exhausted; allowed++) {
        allocations_left = allowed;
        int status = open_all(beyond_the_stack, &all);
        for (scheme which = 0; status == IDT_OK && which < SCHEMES; which++) {
            require(write_id(&all, which, numbers, id, sizeof id) == IDT_OK &&
                    strcmp(id, wanted[which]) == 0);
            status = read_id(&all, which, id, strlen(id));
        }
        exhausted = allocations_left == 0;
        allocations_left = -1;
        assert_true(status == IDT_OK || (exhausted && status == IDT_ERR_MEMORY));
        close_all(&all);
    }
    assert_true(allowed > 15);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_call_leaves_its_buffers),
        cmocka_unit_test(without_memory_ids_stay_the_same_or_the_call_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
