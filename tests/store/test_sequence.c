/* Sequences on SQLite: what every store must do, and what does not depend on the store. */
#include "support/lease_suite.h"

#include <unistd.h>

#include <idtally/sqlite.h>

static lease_subject sqlite = {.name = "SQLite", .open = idt_sqlite_open};
static store_link route;

static idt_sequence *open_over_link(uint64_t block) {
    idt_store *store = store_link_open(&route, lease_subject_open(&sqlite));
    idt_sequence *sequence;
    assert_ok(idt_sequence_open(store, fresh_label(),
                                &(idt_sequence_options){sizeof(idt_sequence_options), .block = block},
                                &sequence));
    idt_store_close(store);
    return sequence;
}

static void bad_arguments_are_refused_with_their_cause(void **) {
    idt_store *store = lease_subject_open(&sqlite);
    idt_sequence *sequence;
    uint64_t number;
    char long_name[257] = "";
    memset(long_name, 'x', 256);
    assert_fails(idt_sequence_open(NULL, "a", NULL, &sequence), IDT_ERR_ARGUMENT, "store is NULL");
    assert_fails(idt_sequence_open(store, NULL, NULL, &sequence), IDT_ERR_ARGUMENT, "name is NULL");
    assert_fails(idt_sequence_open(store, "a", NULL, NULL), IDT_ERR_ARGUMENT, "sequence is NULL");
    assert_fails(idt_sequence_open(store, "", NULL, &sequence), IDT_ERR_ARGUMENT, "1 to 255 bytes");
    assert_fails(idt_sequence_open(store, long_name, NULL, &sequence), IDT_ERR_ARGUMENT, "1 to 255 bytes");
    idt_sequence_options high = {sizeof high, .floor = INT64_MAX}, wide = {sizeof wide, .block = UINT64_MAX};
    assert_fails(idt_sequence_open(store, "a", &high, &sequence), IDT_ERR_RANGE, "2^63 - 1");
    assert_fails(idt_sequence_open(store, "a", &wide, &sequence), IDT_ERR_RANGE, "2^63 - 1");
    assert_ok(idt_sequence_open(store, "a", NULL, &sequence));
    assert_fails(idt_sequence_next(NULL, &number), IDT_ERR_ARGUMENT, "sequence is NULL");
    assert_fails(idt_sequence_next(sequence, NULL), IDT_ERR_ARGUMENT, "number is NULL");
    assert_fails(idt_sequence_reserve(NULL, 1, &number), IDT_ERR_ARGUMENT, "sequence is NULL");
    assert_fails(idt_sequence_reserve(sequence, 1, NULL), IDT_ERR_ARGUMENT, "first is NULL");
    assert_fails(idt_sequence_reserve(sequence, 0, &number), IDT_ERR_ARGUMENT, "0 numbers");
    assert_fails(idt_sequence_reserve(sequence, UINT64_MAX, &number), IDT_ERR_RANGE, "2^63 - 1");
    idt_sequence_close(sequence);
    idt_sequence_close(NULL);
    idt_store_close(store);
}

static void a_forked_child_cannot_draw_from_its_parent_s_block(void **) {
    idt_sequence *sequence = open_over_link(100);
    uint64_t number;
    assert_ok(idt_sequence_next(sequence, &number));
    pid_t child = test_fork();
    if (!child) {
        require(idt_sequence_next(sequence, &number) == IDT_ERR_FORKED);
        require(idt_sequence_reserve(sequence, 5, &number) == IDT_ERR_FORKED);
        idt_sequence_close(sequence);
        _exit(0);
    }
    assert_int_equal(test_wait(child), 0);
    assert_ok(idt_sequence_next(sequence, &number));
    assert_int_equal(number, 2);
    idt_sequence_close(sequence);
}

static void a_handle_repeats_nothing_when_the_store_forgets(void **) {
    idt_sequence *sequence = open_over_link(1);
    uint64_t number;
    assert_ok(idt_sequence_reserve(sequence, 40, &number));
    idt_store_close(route.real);
    assert_ok(idt_sqlite_open(test_path("empty.db"), NULL, &route.real));
    assert_ok(idt_sequence_next(sequence, &number));
    assert_int_equal(number, 41);
    idt_sequence_close(sequence);
}

enum {
    THREADS = 8,
    EACH = 20000
};
static uint64_t drawn[THREADS][EACH];

static void draw(void *sequence, size_t thread) {
    for (size_t i = 0; i < EACH; i++)
        require(idt_sequence_next(sequence, &drawn[thread][i]) == IDT_OK);
}

static void racing_threads_use_up_each_block_exactly(void **) {
    idt_sequence *sequence = open_over_link(1000);
    test_threads(THREADS, draw, sequence);
    assert_no_repeats(drawn[0], sizeof drawn / sizeof(uint64_t));
    assert_int_equal(drawn[THREADS - 1][EACH - 1], THREADS * EACH);
    assert_int_equal(route.calls, THREADS * EACH / 1000);
    idt_sequence_close(sequence);
}

static void wait_out_an_outage(void *sequence, size_t thread) {
    uint64_t number;
    if (thread) {
        require(idt_sequence_next(sequence, &number) == IDT_ERR_STORE && strstr(idt_last_error(), "is down"));
    } else {
        test_sleep_us(200000);
        route.state = LINK_DOWN;
    }
}

static void callers_behind_a_failed_refill_share_its_failure(void **) {
    idt_sequence *sequence = open_over_link(10);
    route.state = LINK_HUNG;
    test_threads(THREADS + 1, wait_out_an_outage, sequence);
    assert_in_range(route.calls, 1, THREADS - 1);
    idt_sequence_close(sequence);
}

int main(void) {
    sqlite.url = test_path("sequences.db");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_are_refused_with_their_cause),
        cmocka_unit_test(a_forked_child_cannot_draw_from_its_parent_s_block),
        cmocka_unit_test(a_handle_repeats_nothing_when_the_store_forgets),
        cmocka_unit_test(racing_threads_use_up_each_block_exactly),
        cmocka_unit_test(callers_behind_a_failed_refill_share_its_failure),
    };
    int failed = sequence_suite_run(&sqlite);
    return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
