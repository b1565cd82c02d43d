/* Views that are run an instruction at a time, while others come between. */
#include "support/dedupe_model.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WINDOW = 1000,
    REUSABLE = WINDOW + WINDOW / 8,
    NO_TRACING = 77
};

static pid_t start_stopped(idt_dedupe *filter, uint64_t pair, uint64_t unix_ms, atomic_int *firsts) {
    pid_t child = test_fork();
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
            _exit(NO_TRACING);
        kill(getpid(), SIGSTOP);
        *firsts += is_first(filter, pair, unix_ms);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (!WIFSTOPPED(status))
        skip();
    return child;
}

/* False once it has ended. */
static bool step(pid_t child) {
    int status;
    assert_int_equal(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSTOPPED(status) || status == 0);
    return WIFSTOPPED(status);
}

static idt_dedupe *open_one_home(void) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* most steps would be the sanitizer's */
#endif
    return open_filter(NULL, WINDOW, 1, IDT_KEY_NUMBER);
}

static void fill_home(idt_dedupe *filter, uint64_t unix_ms) {
    for (uint64_t pair = 0; pair < IDTI_DEDUPE_SLOTS; pair++)
        assert_true(is_first(filter, pair, unix_ms));
}

/* The home bucket's entries become reusable between the two times, so one view may pass it as another takes a
 * slot in it. Short turns keep the racers close together. */
static void of_three_in_a_random_order_exactly_one_is_first(void **) {
    atomic_int *firsts = shared_memory(sizeof *firsts);
    uint64_t random = test_seed();
    for (uint64_t round = 0; round < test_scale(60, 3000); round++) {
        idt_dedupe *filter = open_one_home();
        fill_home(filter, START);
        filter->file->forgotten = round % 2 ? START + WINDOW : 0; /* which opens the way with one CAS */
        uint64_t pair = round % 9 ? 100 : 3; /* a new one, or one whose entry has expired */
        uint64_t longest_turn = round % 4 < 2 ? 40 : 400;
        *firsts = 0;
        pid_t racers[] = {start_stopped(filter, pair, START + REUSABLE - (round % 5 > 0), firsts),
                          start_stopped(filter, pair, START + REUSABLE - (round % 7 == 0), firsts),
                          start_stopped(filter, pair, START + REUSABLE - round % 3 / 2, firsts)};
        for (unsigned turn = 0; racers[0] || racers[1] || racers[2]; turn = (turn + 1) % 3)
            for (uint64_t steps = test_random(&random) % longest_turn; racers[turn] && steps > 0; steps--)
                racers[turn] = step(racers[turn]) ? racers[turn] : 0;
        assert_int_equal(*firsts, 1);
        assert_false(is_first(filter, pair, START + REUSABLE + WINDOW - 2));
        assert_true(is_first(filter, pair, START + REUSABLE + WINDOW));
        idt_dedupe_close(filter);
    }
    munmap(firsts, sizeof *firsts);
}

static pid_t start_with_one_free_slot(idt_dedupe *filter, size_t chosen, atomic_int *firsts) {
    for (size_t i = 0; i < IDTI_DEDUPE_SLOTS; i++)
        filter->buckets->slots[i] = i == chosen ? 0 : 2 * START;
    return start_stopped(filter, 100, START, firsts);
}

/* Stops a racer just before it takes the slot. A trial counts the steps that lead there. */
static pid_t start_at_slot(idt_dedupe *filter, size_t chosen, atomic_int *firsts) {
    pid_t trial = start_with_one_free_slot(filter, chosen, firsts);
    unsigned steps = 0;
    for (; !filter->buckets->slots[chosen]; steps++)
        assert_true(step(trial));
    kill(trial, SIGKILL);
    test_wait(trial);
    pid_t racer = start_with_one_free_slot(filter, chosen, firsts);
    for (unsigned i = 1; i < steps; i++)
        assert_true(step(racer));
    return racer;
}

/* Both place an entry before either looks again. Then one gets each head start that there is, after which
 * they take turns. Both entries are finished, or pending, or one of each. */
static void of_two_that_see_each_other_exactly_one_is_first(void **) {
    atomic_int *firsts = shared_memory(sizeof *firsts);
    for (unsigned round = 0; round < 4 * test_scale(8, 128); round++) {
        idt_dedupe *filter = open_one_home();
        filter->file->newest = START;
        *firsts = 0;
        pid_t racers[2];
        for (unsigned i = 0; i < 2; i++) {
            /* Two marks send a view the long way. */
            filter->buckets[0].passed_until = filter->buckets[1].passed_until =
                round >> i & 1 ? START + 1 : 0;
            racers[i] = start_at_slot(filter, i, firsts);
        }
        memset(filter->buckets, 0, 2 * sizeof *filter->buckets);
        assert_true(step(racers[0]) && step(racers[1]));
        for (unsigned i = 0; i < 2; i++)
            assert_true(filter->buckets->slots[i] && filter->buckets->slots[i] % 2 == (round >> i & 1));
        for (unsigned lead = round / 8 * test_scale(12, 1); lead > 0; lead--)
            assert_true(step(racers[round / 4 % 2]));
        for (unsigned turn = 0; racers[0] || racers[1]; turn ^= 1)
            racers[turn] = racers[turn] && step(racers[turn]) ? racers[turn] : 0;
        assert_int_equal(*firsts, 1);
        assert_false(is_first(filter, 100, START));
        /* Of two pending entries one stands; otherwise both may give way, but only once. */
        assert_in_range(stats_of(filter).live, 2, round % 4 == 3 ? 2 : 3);
        idt_dedupe_close(filter);
    }
    munmap(firsts, sizeof *firsts);
}

/* While one waits, a late view takes the slot that it has chosen, and so its rival chooses another. */
static void of_two_in_different_slots_of_a_bucket_exactly_one_is_first(void **) {
    const uint64_t late = START + REUSABLE, now = late + REUSABLE;
    atomic_int *firsts = shared_memory(sizeof *firsts);
    for (unsigned steps = 0, running = true; running; steps++) {
        idt_dedupe *filter = open_one_home();
        fill_home(filter, START);
        filter->file->forgotten = now; /* as the other buckets of a larger filter would leave it */
        *firsts = 0;
        pid_t racer = start_stopped(filter, 100, now, firsts);
        for (unsigned i = 0; i < steps; i++)
            assert_true(step(racer));
        running = !*firsts;
        assert_true(is_first(filter, 101, late));
        int rival_is_first = is_first(filter, 100, now);
        assert_int_equal(ptrace(PTRACE_CONT, racer, NULL, NULL), 0);
        assert_int_equal(test_wait(racer), 0);
        assert_int_equal(*firsts + rival_is_first, 1);
        idt_dedupe_close(filter);
    }
    munmap(firsts, sizeof *firsts);
}

/* It stops on its way past the home bucket, just after it has made its time the newest. */
static void one_that_is_stopped_for_a_day_hides_no_later_entry(void **) {
    const uint64_t next_day = START + 1440 * MINUTE;
    atomic_int *firsts = shared_memory(sizeof *firsts);
    idt_dedupe *filter = open_one_home();
    fill_home(filter, START);
    pid_t sleeper = start_stopped(filter, 100, START + 1, firsts);
    while (filter->file->newest == START)
        assert_true(step(sleeper));
    fill_home(filter, next_day);
    assert_true(is_first(filter, 101, next_day + WINDOW - 1));
    while (step(sleeper))
        continue;
    assert_int_equal(*firsts, 1);
    assert_false(is_first(filter, 101, next_day + REUSABLE));
    idt_dedupe_close(filter);
    munmap(firsts, sizeof *firsts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_three_in_a_random_order_exactly_one_is_first),
        cmocka_unit_test(of_two_that_see_each_other_exactly_one_is_first),
        cmocka_unit_test(of_two_in_different_slots_of_a_bucket_exactly_one_is_first),
        cmocka_unit_test(one_that_is_stopped_for_a_day_hides_no_later_entry),
    };
    return RUN_WITH_BOTH_CHECKS(tests);
}
