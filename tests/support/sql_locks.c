/* Sharing the user's table with editors and with other hosts. */
#include <pthread.h>
#include <stdatomic.h>

#include "store/store.h"
#include "support/sql_fixture.h"

typedef struct flush {
    idt_store *store;
    idt_batch *batch;
    atomic_bool done;
} flush;

static void *flush_now(void *argument) {
    flush *self = argument;
    if (idt_store_apply(self->store, self->batch))
        test_abort(idt_last_error(), __FILE__, __LINE__);
    self->done = true;
    return NULL;
}

static void a_flush_that_waits_for_an_editor_holds_no_rows(void **state) {
    fixture *self = *state;
    if (!on(self, ON_SERVERS))
        return;
    make_run(self, "id INTEGER PRIMARY KEY, n INTEGER, edits INTEGER DEFAULT 0", 100);
    sql_session *editor = sql_session_open(self->subject);
    sql_ask(editor, "BEGIN; UPDATE %s SET edits = 1 WHERE id = 60", self->table);
    flush waiting = {self->store, test_run_batch(test_first_label(), IDT_KEY_NUMBER, 100, 1), false};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, flush_now, &waiting), 0);
    while (test_total(self->store, 59) == 0)
        test_sleep_us(5000);

    /* With the flush stuck at row 60, the editor gets the rows before it, and leases and sequences work. */
    sql_ask(editor, "UPDATE %s SET edits = 1 WHERE id IN (1, 59)", self->table);
    uint64_t last;
    assert_ok(idti_store_reserve(self->store, self->table, 0, 1, &last));
    idt_store *hasty = open_table(self, (idt_store_options){.timeout_ms = 200});
    assert_int_equal(test_apply_one(hasty, 60, 1000), IDT_ERR_TIMEOUT);
    idt_store_close(hasty);
    idt_store *neighbour = open_table(self, (idt_store_options){});
    assert_ok(test_apply(neighbour, (uint64_t[]){58, 61}, (int64_t[]){1, 1}, 2));
    assert_ok(test_apply(neighbour, (uint64_t[]){58, 61}, (int64_t[]){-1, -1}, 2));
    idt_store_close(neighbour);
    assert_false(waiting.done);
    sql_ask(editor, "COMMIT");
    pthread_join(thread, NULL);
    assert_int_equal(test_totals_other_than(self->store, 100, 1), 0);
    sql_session_close(editor);
    idt_batch_free(waiting.batch);
}

enum {
    SHARED_ROWS = 2000,
    ROUNDS = 5
};

static void flush_overlapping_rows(void *argument, size_t thread) {
    idt_store *store = open_table(argument, (idt_store_options){});
    for (int round = 0; round < ROUNDS; round++)
        if (apply_run(store, SHARED_ROWS >> (2 * thread), 1))
            test_abort(idt_last_error(), __FILE__, __LINE__);
    idt_store_close(store);
}

static void hosts_with_overlapping_rows_all_succeed(void **state) {
    fixture *self = *state;
    make_run(self, "id INTEGER PRIMARY KEY, n INTEGER", SHARED_ROWS);
    test_threads(4, flush_overlapping_rows, self);
    assert_int_equal(sum(self), ROUNDS * (2000 + 500 + 125 + 31));
    assert_int_equal(test_count_rejects(self->store, 0), 0);
}

int sql_locks_run(const sql_subject *subject) {
    const struct CMUnitTest tests[] = {
        table_test(a_flush_that_waits_for_an_editor_holds_no_rows),
        table_test(hosts_with_overlapping_rows_all_succeed),
    };
    return cmocka_run_group_tests_name(subject->store.name, tests, NULL, NULL);
}
