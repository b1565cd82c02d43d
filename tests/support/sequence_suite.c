#include "support/lease_suite.h"

#include <unistd.h>

static const lease_subject *subject;

/* The sequence keeps the store open. */
static idt_sequence *open_on(idt_store *store, const char *name, uint64_t floor, uint64_t block) {
    idt_sequence *sequence;
    idt_sequence_options options = {sizeof options, floor, block};
    require(idt_sequence_open(store, name, &options, &sequence) == IDT_OK);
    idt_store_close(store);
    return sequence;
}

static uint64_t next(idt_sequence *sequence) {
    uint64_t number;
    assert_ok(idt_sequence_next(sequence, &number));
    return number;
}

static uint64_t next_of(const char *name, uint64_t floor) {
    idt_sequence *sequence = open_on(lease_subject_open(subject), name, floor, 0);
    uint64_t number = next(sequence);
    idt_sequence_close(sequence);
    return number;
}

static void numbers_start_at_one_and_a_floor_only_raises_them(void **) {
    const char *name = fresh_label();
    assert_int_equal(next_of(name, 0), 1);
    assert_int_equal(next_of(name, 0), 2);
    assert_int_equal(next_of(name, 5000), 5001);
    assert_int_equal(next_of(name, 5000), 5002);
    assert_int_equal(next_of(name, 10), 5003);
    assert_int_equal(next_of(fresh_label(), 77), 78);
}

static void names_are_compared_exactly(void **) {
    static const char *const endings[] = {"a", "A", "a ", "\xc3\xa1", "'; --\\", "{x}\xff"};
    const char *label = fresh_label();
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char name[256];
        snprintf(name, sizeof name, "%-249s%s", label, endings[i]);
        assert_int_equal(next_of(name, 0), 1);
    }
}

static void numbers_are_exact_up_to_the_limit_and_then_refused(void **) {
    const char *name = fresh_label();
    uint64_t beyond_doubles = UINT64_C(1) << 53, first;
    assert_int_equal(next_of(name, beyond_doubles), beyond_doubles + 1);
    assert_int_equal(next_of(name, beyond_doubles + 2), beyond_doubles + 3);
    assert_int_equal(next_of(name, INT64_MAX - 3), INT64_MAX - 2);
    idt_sequence *sequence = open_on(lease_subject_open(subject), name, 0, 0);
    assert_fails(idt_sequence_reserve(sequence, 3, &first), IDT_ERR_RANGE, "");
    assert_ok(idt_sequence_reserve(sequence, 2, &first));
    assert_int_equal(first, INT64_MAX - 1);
    assert_fails(idt_sequence_next(sequence, &first), IDT_ERR_RANGE, "");
    idt_sequence_close(sequence);
}

static void a_block_is_one_round_trip_and_a_lost_one_is_a_gap(void **) {
    store_link link;
    const char *name = fresh_label();
    idt_sequence *sequence = open_on(store_link_open(&link, lease_subject_open(subject)), name, 0, 10);
    uint64_t number;
    assert_int_equal(next(sequence), 1);
    assert_int_equal(next_of(name, 0), 11);
    link.state = LINK_LOSES_REPLIES;
    for (uint64_t expected = 2; expected <= 10; expected++)
        assert_int_equal(next(sequence), expected);
    assert_int_equal(link.calls, 1);
    assert_fails(idt_sequence_next(sequence, &number), IDT_ERR_STORE, "the reply was lost");
    link.state = LINK_UP;
    assert_int_equal(next(sequence), 22);
    idt_sequence_close(sequence);
}

enum {
    PROCESSES = 4,
    THREADS = 3
};

typedef struct drawing {
    idt_sequence *sequence;
    uint64_t *numbers;
    size_t each;
} drawing;

static void draw(void *context, size_t thread) {
    const drawing *job = context;
    uint64_t *numbers = job->numbers + thread * job->each;
    for (size_t i = 0; i < job->each; i++)
        require(idt_sequence_next(job->sequence, &numbers[i]) == IDT_OK &&
                (!i || numbers[i] > numbers[i - 1]));
}

static void processes_and_threads_get_every_number_once(void **) {
    const char *name = fresh_label();
    size_t each = test_scale(20, 300), total = each * PROCESSES * THREADS;
    uint64_t *numbers = shared_memory(total * sizeof *numbers);
    pid_t children[PROCESSES];
    for (size_t i = 0; i < PROCESSES; i++)
        if (!(children[i] = test_fork())) {
            drawing job = {open_on(lease_subject_open(subject), name, 0, i), numbers + i * THREADS * each,
                           each};
            test_threads(THREADS, draw, &job);
            idt_sequence_close(job.sequence);
            _exit(0);
        }
    for (size_t i = 0; i < PROCESSES; i++)
        assert_int_equal(test_wait(children[i]), 0);
    assert_no_repeats(numbers, total);
    assert_true(numbers[0] == 1 && numbers[total - 1] == total);
}

int sequence_suite_run(const lease_subject *given) {
    subject = given;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_start_at_one_and_a_floor_only_raises_them),
        cmocka_unit_test(names_are_compared_exactly),
        cmocka_unit_test(numbers_are_exact_up_to_the_limit_and_then_refused),
        cmocka_unit_test(a_block_is_one_round_trip_and_a_lost_one_is_a_gap),
        cmocka_unit_test(processes_and_threads_get_every_number_once),
    };
    print_message("Sequences from %s\n", subject->name);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
