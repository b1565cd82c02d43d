/* Our own tables as they lie in the database. The queries here pin format 1. */
#include <inttypes.h>

#include "store/store.h"
#include "support/sql_subjects.h"

static idt_store *open_named(const sql_subject *subject, const char *name, uint32_t kind) {
    return store_subject_open(&subject->store, (idt_store_options){.name = name, .key_kind = kind});
}

static void apply_labelled(idt_store *store, idti_batch_label label, uint64_t key) {
    idt_batch *batch = test_batch(label, IDT_KEY_NUMBER, &key, (int64_t[]){1}, 1);
    assert_ok(idt_store_apply(store, batch));
    idt_batch_free(batch);
}

/* Its ID says that it was made `ms` after 1970, and its source is all `source`. */
static idti_batch_label label_at(uint8_t source, uint64_t sequence, uint8_t ms) {
    idti_batch_label label = {.id = {[5] = ms}, .sequence = sequence};
    memset(label.source, source, sizeof label.source);
    return label;
}

#define SOURCE_AB "'abababababababababababababababab'"

static void tables_of_format_1_are_read_and_written(void **state) {
    sql_session *admin = sql_session_open(*state);
    idt_store *store = open_named(*state, NULL, IDT_KEY_NUMBER);
    const char *name = idt_store_name(store);
    assert_int_equal(test_total(store, 1), 0);
    assert_string_equal(sql_ask(admin, "SELECT version FROM idtally__format"), "1");
    sql_ask(
        admin,
        "INSERT INTO idtally_%s (item, total) VALUES (1, 10), (2, 20);"
        "INSERT INTO idtally__sources VALUES ('%s', " SOURCE_AB ", '1-3,7', "
        "'00000000000700000000000000000000', 0, 7);"
        "INSERT INTO idtally__parts VALUES ('%s', " SOURCE_AB
        ", '00000000000400000000000000000000', 1, 0, 1, "
        "'1', 0, 0);"
        "INSERT INTO idtally__sequences VALUES ('%s%%20%%c3%%a9', 41);"
        "INSERT INTO idtally__leases VALUES ('%s', 0, 5, 6, 7, 8);"
        "INSERT INTO idtally__rejects (destination, batch_id, number_key, byte_key, delta, reason, time_ms) "
        "VALUES ('%s', '00000000000100000000000000000000', 9, NULL, -1, 1, 5)",
        name, name, name, name, name, name);
    apply_labelled(store, label_at(0xab, 2, 2), 1);
    idt_batch *half_done = test_run_batch(label_at(0xab, 4, 4), IDT_KEY_NUMBER, 2, 1);
    assert_ok(idt_store_apply(store, half_done));
    apply_labelled(store, label_at(0xab, 6, 6), INT64_MAX);
    apply_labelled(store, label_at(0xab, 9, 9), INT64_MAX);
    assert_int_equal(test_total(store, 1), 10);
    assert_int_equal(test_total(store, 2), 21);
    assert_string_equal(sql_ask(admin, "SELECT total FROM idtally_%s WHERE item = %" PRId64, name, INT64_MAX),
                        "2");
    assert_string_equal(sql_ask(admin, "SELECT applied FROM idtally__sources WHERE destination = '%s'", name),
                        "1-4,6-7,9");
    assert_string_equal(sql_ask(admin, "SELECT count(*) FROM idtally__parts WHERE destination = '%s'", name),
                        "0");
    assert_int_equal(test_count_rejects(store, IDT_REJECT_NO_ROW), 1);

    char sequence[40];
    uint64_t last;
    snprintf(sequence, sizeof sequence, "%s é", name);
    assert_ok(idti_store_reserve(store, sequence, 0, 1, &last));
    assert_int_equal(last, 42);
    idt_store_lease lease = {.pool = name, .owner = 1, .ttl_ms = 1};
    assert_ok(idti_store_lease_take(store, &lease));
    assert_int_equal(lease.fence, 7);
    assert_int_equal(lease.ceiling, 8);
    idt_batch_free(half_done);
    idt_store_close(store);
    sql_session_close(admin);
}

static void a_newer_format_and_another_key_kind_are_refused(void **state) {
    sql_session *admin = sql_session_open(*state);
    idt_store *texts = open_named(*state, NULL, IDT_KEY_TEXT);
    const char *name = idt_store_name(texts);
    assert_ok(test_apply_keys(texts, (const void *[]){"/a"}, (size_t[]){2}, (int64_t[]){3}, 1));
    assert_string_equal(sql_ask(admin, "SELECT total FROM idtally_%s WHERE item = '/a'", name), "3");
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_UUID; kind++) {
        idt_store *other = open_named(*state, name, kind);
        assert_fails(test_apply_one(other, 1, 1), IDT_ERR_STORE, "key kind");
        idt_store_close(other);
    }

    idt_store *older = open_named(*state, name, IDT_KEY_TEXT);
    sql_ask(admin, "UPDATE idtally__format SET version = 2");
    int status = test_apply_one(older, 1, 1);
    sql_ask(admin, "UPDATE idtally__format SET version = 1");
    assert_fails(status, IDT_ERR_STORE, "format 2");
    assert_ok(test_apply_one(older, 1, 1));

    sql_ask(admin, "DROP TABLE idtally_%s", name);
    assert_ok(test_apply_one(texts, 1, 4));
    assert_int_equal(test_total(texts, 1), 4);
    idt_store_close(older);
    idt_store_close(texts);
    sql_session_close(admin);
}

static void names_that_differ_in_case_never_share_totals(void **state) {
    char name[32];
    snprintf(name, sizeof name, "%s", test_new_name());
    idt_store *lower = open_named(*state, name, IDT_KEY_NUMBER);
    name[0] = 'T';
    idt_store *upper = open_named(*state, name, IDT_KEY_NUMBER);
    assert_ok(test_apply_one(lower, 1, 1));
    bool folds = ((const sql_subject *)*state)->family == ON_SQLITE;
    assert_fails(test_apply_one(upper, 1, 2), folds ? IDT_ERR_STORE : IDT_OK, folds ? "letter case" : "");
    assert_int_equal(test_total(lower, 1), 1);
    idt_store_close(lower);
    idt_store_close(upper);
}

static void a_clone_of_a_source_is_counted_too(void **state) {
    idt_store *store = store_subject_open(*state, (idt_store_options){.part_keys = 1});
    idt_batch *original = test_run_batch(label_at(1, 1, 10), IDT_KEY_NUMBER, 3, 1);
    idt_batch *clones = test_run_batch(label_at(1, 1, 11), IDT_KEY_NUMBER, 3, 2);
    assert_ok(idt_store_apply(store, original));
    int64_t total;
    uint8_t included;
    assert_ok(test_read(store, (uint64_t[]){1}, 1, &clones->label, &total, &included));
    assert_int_equal(included, 0);
    for (int i = 0; i < 3; i++)
        assert_ok(idt_store_apply(store, i == 1 ? original : clones));
    assert_int_equal(test_totals_other_than(store, 3, 3), 0);
    idt_batch_free(original);
    idt_batch_free(clones);
    idt_store_close(store);
}

static void pruning_neither_doubles_nor_drops_nor_blocks(void **state) {
    sql_session *admin = sql_session_open(*state);
    idt_store *store = open_named(*state, NULL, IDT_KEY_NUMBER);
    const char *name = idt_store_name(store);
    idti_batch_label idle = label_at(0xab, 1, 1), active = label_at(2, 1, 1);
    apply_labelled(store, idle, 1);
    apply_labelled(store, active, 2);
    sql_ask(admin,
            "UPDATE idtally__sources SET touched_ms = 1 WHERE destination = '%s' AND source = " SOURCE_AB,
            name);
    apply_labelled(store, test_first_label(), 3); /* few sources: idleness alone prunes nothing */
    apply_labelled(store, idle, 1);
    assert_int_equal(test_count_rejects(store, 0), 0);

    sql_ask(admin,
            "INSERT INTO idtally__sources WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n "
            "WHERE i < 99) SELECT '%s', a.i * 100 + b.i, '1', '', 0, 1 FROM n AS a, n AS b",
            name);
    apply_labelled(store, test_first_label(), 3);
    assert_string_equal(
        sql_ask(admin, "SELECT count(*) FROM idtally__sources WHERE destination = '%s'", name), "4");
    apply_labelled(store, active, 2);
    apply_labelled(store, label_at(2, 2, 2), 2); /* as old as the horizon, but its source is known */
    apply_labelled(store, test_next_label(idle), 4);
    apply_labelled(store, idle, 1);
    apply_labelled(store, idle, 1);
    int64_t totals[4];
    assert_ok(idt_store_totals(store, (uint64_t[]){1, 2, 3, 4}, 4, totals));
    assert_memory_equal(totals, ((int64_t[]){1, 2, 2, 1}), sizeof totals);
    assert_int_equal(test_count_rejects(store, IDT_REJECT_UNSURE), 1);
    idt_store_close(store);
    sql_session_close(admin);
}

int sql_ledger_run(const sql_subject *subject) {
    const struct CMUnitTest tests[] = {
        subject_test(tables_of_format_1_are_read_and_written),
        subject_test(a_newer_format_and_another_key_kind_are_refused),
        subject_test(names_that_differ_in_case_never_share_totals),
        subject_test(a_clone_of_a_source_is_counted_too),
        subject_test(pruning_neither_doubles_nor_drops_nor_blocks),
    };
    return cmocka_run_group_tests_name(subject->store.name, tests, NULL, NULL);
}
