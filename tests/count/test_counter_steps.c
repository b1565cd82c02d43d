/* A kill at every step. A child runs one instruction at a time, and whenever its file has changed, a copy is
 * opened: with no lock on it, that copy is just what a kill -9 there would have left. */
#include "support/counters.h"

#include <idtally/uuid.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "count/counter_backlog.h"
#include "count/counter_lane.h"

enum {
    KEYS = 2700,
    UNITS = 70,
    BOOKKEEPING = 14000, /* to the end of the lanes that are used */
    NO_TRACING = 77
};

typedef struct progress {
    uint64_t added;               /* keys from 0 whose add has returned */
    uint8_t stored_id[16];        /* the batch that the child has "stored" */
    _Atomic uint64_t stored_keys; /* how many it held; set after the ID */
} progress;

typedef struct scene {
    uint32_t kind;
    uint64_t stride; /* between the indexes of its keys */
    uint64_t before; /* keys added before the tracing starts */
    uint64_t during;
    bool drains;
    bool delays; /* the table has a backlog */
} scene;

static void add_keys(idt_counter *counter, const scene *play, progress *done, uint64_t until) {
    for (; done->added < until; done->added++)
        require(counter_add_index(counter, done->added * play->stride + play->stride - 1, 1) == IDT_OK);
}

static void act(idt_counter *counter, const scene *play, progress *done) {
    uint8_t id[16];
    require(idt_uuid7(id) == IDT_OK); /* OpenSSL's start-up is not worth stepping through */
    if (play->delays)
        counter_expect_many_keys(counter);
    uint32_t lane;
    if (play->drains) {
        add_keys(counter, play, done, play->before / 2);
        require(idti_lane_borrow(counter, &lane) == IDT_OK); /* the rest goes into a second lane */
    }
    add_keys(counter, play, done, play->before);
    if (play->drains)
        idti_lane_return(counter, lane);
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
        _exit(NO_TRACING);
    raise(SIGSTOP);
    idt_batch *batch = NULL;
    if (play->drains) {
        require(idt_counter_take(counter, &batch) == IDT_OK);
        memcpy(done->stored_id, idt_batch_id(batch), 16);
        done->stored_keys = idt_batch_count(batch);
    }
    add_keys(counter, play, done, play->before + play->during);
    require(!batch || idt_counter_commit(counter, batch) == IDT_OK);
    _exit(0);
}

static void check_survivor(const char *path, const scene *play, const progress *done, bool adds_first) {
    static int64_t taken[KEYS * 97];
    size_t indexes = (play->before + play->during + 1) * play->stride;
    memset(taken, 0, indexes * sizeof *taken);
    idt_counter *counter = counter_open(path, play->kind, 0);
    free(counter->path);
    counter->path = NULL; /* no saving: thousands of syncs would take minutes */
    for (size_t i = 0; adds_first && i <= IDTI_BACKLOG_KEYS; i++) /* goes on with a fold */
        assert_ok(counter_add_index(counter, 0, 0));
    for (idt_batch *batch;; idt_batch_free(batch)) {
        assert_ok(idt_counter_take(counter, &batch));
        if (!batch)
            break;
        if (!done->stored_keys || memcmp(idt_batch_id(batch), done->stored_id, 16) != 0)
            counter_sum_batch(batch, taken, indexes);
        assert_ok(idt_counter_commit(counter, batch));
    }
    for (uint64_t key = 0; key <= play->before + play->during; key++) {
        int64_t total = taken[key * play->stride + play->stride - 1] + (key < done->stored_keys);
        assert_in_range(total, key < done->added, key <= done->added);
    }
    /* Nothing is leaked or held, and every free unit is as good as new. */
    assert_int_equal(counter_units_claimed(counter), 0);
    for (uint32_t lane = 0; lane < counter->state->lane_count; lane++)
        assert_int_equal(counter->lanes[lane].holder, 0);
    static const uint8_t zeros[IDTI_UNIT];
    for (uint32_t unit = counter->first_unit; unit < counter->state->extent; unit++)
        assert_true(memcmp(counter->base + (size_t)unit * IDTI_UNIT, zeros, IDTI_UNIT) == 0);
    assert_ok(counter_add_index(counter, 1, 1));
    assert_int_equal(counter_pending_index(counter, 1), 1);
    counter_drop(counter);
}

/* The writer is only stopped, so the reads must make sense of a fold that is under way. */
static void check_reads(idt_counter *counter, const scene *play, const progress *done) {
    for (uint64_t key = 0; key < play->before + play->during; key++)
        assert_in_range(counter_pending_index(counter, key * play->stride + play->stride - 1),
                        key < done->added, key <= done->added);
    counter->state->is_read = false;
}

/* The quick run looks at the header and the tables' heads on every step, and at all the rest now and then. */
static bool has_changed(const uint8_t *file, const uint8_t *seen, size_t length, uint64_t step) {
    if (step % test_scale(499, 1) == 0)
        return memcmp(file, seen, length) != 0;
    bool changed = memcmp(file, seen, BOOKKEEPING) != 0;
    for (size_t at = IDTI_UNIT; at < length; at += IDTI_UNIT)
        changed |= memcmp(file + at, seen + at, sizeof(idti_table_head)) != 0;
    return changed;
}

static void kill_at_every_step(const scene *play) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* most steps would be the sanitizer's */
#endif
    const char *path = test_path("counter"), *copy = test_path("survivor");
    idt_counter *counter = counter_open(path, play->kind, play->delays ? 80 * MIB : MIB);
    progress *done = shared_memory(sizeof *done);
    pid_t child = test_fork();
    if (child == 0)
        act(counter, play, done);
    static uint8_t seen[UNITS * IDTI_UNIT];
    size_t survivors = 0;
    int status;
    for (uint64_t step = 0; waitpid(child, &status, 0) == child && WIFSTOPPED(status); step++) {
        size_t length = (size_t)(counter->state->extent ? counter->state->extent : 1) * IDTI_UNIT;
        assert_in_range(length, 0, sizeof seen);
        if (has_changed(counter->base, seen, length, play->delays ? 0 : step)) {
            memcpy(seen, counter->base, length);
            for (int adds_first = 0; adds_first <= play->delays; adds_first++) {
                unlink(copy);
                file_write(copy, seen, length);
                check_survivor(copy, play, done, adds_first);
            }
            if (play->delays)
                check_reads(counter, play, done);
            survivors++;
        }
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL), 0);
    }
    counter_drop(counter);
    if (WEXITSTATUS(status) == NO_TRACING)
        skip();
    assert_int_equal(status, 0);
    assert_in_range(survivors, 15, SIZE_MAX);
}

static void of_the_first_adds(void **) {
    kill_at_every_step(&(scene){IDT_KEY_NUMBER, 1, 0, 4, false, false});
    kill_at_every_step(&(scene){IDT_KEY_TEXT, 1, 0, 3, false, false});
}

static void of_growth(void **) {
    kill_at_every_step(&(scene){IDT_KEY_TEXT, 97, 54, 3, false, false});
    if (test_scale(false, true))
        kill_at_every_step(&(scene){IDT_KEY_NUMBER, 1, 2559, 4, false, false});
}

static void of_take_and_commit(void **) {
    kill_at_every_step(&(scene){IDT_KEY_TEXT, 1, 6, 1, true, false});
    if (test_scale(false, true))
        kill_at_every_step(&(scene){IDT_KEY_NUMBER, 1, 6, 0, true, false});
}

static void of_a_fold(void **) {
    kill_at_every_step(&(scene){IDT_KEY_TEXT, 97, 1, 3, false, true});
    if (test_scale(false, true))
        kill_at_every_step(&(scene){IDT_KEY_NUMBER, 1, IDTI_BACKLOG_NUMBERS - 1, 3, false, true});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_the_first_adds),
        cmocka_unit_test(of_growth),
        cmocka_unit_test(of_a_fold),
        cmocka_unit_test(of_take_and_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
