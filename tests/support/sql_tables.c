/* Counting into a column of the user's table. */
#include <inttypes.h>

#include "store/store.h"
#include "support/sql_fixture.h"

static void rows_are_updated_and_the_rest_is_rejected(void **state) {
    fixture *self = *state;
    make_table(self, IDT_KEY_NUMBER, "id BIGINT PRIMARY KEY, n BIGINT, title VARCHAR(9) NOT NULL", NULL);
    sql_ask(self->admin,
            "INSERT INTO %s VALUES (-1, 0, 'a'), (1, 10, 'b'), (2, NULL, 'c'), (4, %" PRId64 ", 'd')",
            self->table, INT64_MAX);
    assert_int_equal(test_total(self->store, 2), 0);
    uint64_t keys[] = {1, 2, 3, 4, UINT64_MAX}, rejects;
    int64_t totals[5];
    idt_batch *batch = test_batch(test_first_label(), IDT_KEY_NUMBER, keys, (int64_t[]){5, -6, 7, 8, 9}, 5);
    assert_ok(idti_store_apply(self->store, batch, &rejects));
    assert_int_equal(rejects, 3);
    reopen(self, (idt_store_options){});
    assert_ok(idt_store_apply(self->store, batch));
    assert_ok(idt_store_totals(self->store, keys, 5, totals));
    assert_memory_equal(totals, ((int64_t[]){15, -6, 0, INT64_MAX, 0}), sizeof totals);
    assert_string_equal(sql_ask(self->admin, "SELECT count(*) FROM %s", self->table), "4");
    assert_string_equal(sql_ask(self->admin, "SELECT n FROM %s WHERE id = -1", self->table), "0");
    assert_int_equal(test_count_rejects(self->store, IDT_REJECT_NO_ROW), 2);
    assert_int_equal(test_count_rejects(self->store, IDT_REJECT_RANGE), 1);
    idt_batch_free(batch);
}

static void deltas_of_every_size_arrive_exactly(void **state) {
    fixture *self = *state;
    uint64_t keys[] = {1, 2, 3, 4, 5, 6};
    int64_t deltas[] = {INT64_MIN, -1, 0, 10, (1ll << 53) + 1, INT64_MAX}, totals[6];
    make_run(self, "id INTEGER PRIMARY KEY, n BIGINT", 6);
    assert_ok(test_apply(self->store, keys, deltas, 6));
    assert_ok(idt_store_totals(self->store, keys, 6, totals));
    assert_memory_equal(totals, deltas, sizeof totals);
}

/* As floating-point numbers, these keys are all equal. */
static void neighbouring_large_keys_get_their_own_deltas(void **state) {
    fixture *self = *state;
    uint64_t keys[20];
    int64_t deltas[20], totals[20];
    make_table(self, IDT_KEY_NUMBER, "id BIGINT PRIMARY KEY, n BIGINT", NULL);
    for (size_t i = 0; i < 20; i++) {
        keys[i] = INT64_MAX - 19 + i;
        deltas[i] = (int64_t)i * 7 - 30;
        sql_ask(self->admin, "INSERT INTO %s (id, n) VALUES (%llu, 0)", self->table,
                (unsigned long long)keys[i]);
    }
    assert_ok(test_apply(self->store, keys, deltas, 3));
    assert_ok(test_apply(self->store, keys + 3, deltas + 3, 17));
    assert_ok(idt_store_totals(self->store, keys, 20, totals));
    assert_memory_equal(totals, deltas, sizeof totals);
}

/* Without an index, a database meets the rows in the order in which they were stored. */
static void rows_in_any_order_get_their_own_deltas(void **state) {
    fixture *self = *state;
    make_table(self, IDT_KEY_NUMBER, "id INTEGER, n INTEGER",
               "(7, 0), (2, 0), (9, 0), (4, 0), (1, 0), (5, 0)");
    uint64_t keys[] = {1, 2, 3, 4, 7, 9};
    int64_t deltas[] = {10, 20, 30, 40, 70, 90}, expected[] = {10, 20, 0, 40, 70, 90}, totals[6];
    assert_ok(test_apply(self->store, keys, deltas, 6));
    assert_ok(idt_store_totals(self->store, keys, 6, totals));
    assert_memory_equal(totals, expected, sizeof totals);
    assert_int_equal(sum(self), 230);
}

typedef struct sighting {
    uint32_t kind;
    uint64_t key;
    int64_t total;
} sighting;

static int look_for_key(void *argument, const idt_store_keys *keys, const int64_t *totals) {
    sighting *self = argument;
    uint8_t key[TEST_KEY_SIZE];
    size_t length = test_key(self->kind, self->key, key);
    for (size_t i = 0; i < keys->count; i++)
        if (keys->numbers ? keys->numbers[i] == self->key
                          : keys->lengths[i] == length && !memcmp(keys->bytes[i], key, length))
            self->total += totals[i];
    return IDT_OK;
}

#define UUID_TEXT "'017f22e2-79b0-7cc3-8000-00000000002a'"
#define UUID_HEX "017f22e279b07cc3800000000000002a"
#define PATH_TEXT "'/post/09223372036854775850'"
#define BIG_NUMBER "9223372036854775850"

static void keys_meet_columns_of_every_usual_type(void **state) {
    static const struct {
        unsigned families;
        uint32_t kind;
        const char *type, *value;
    } columns[] = {
        {ON_ALL, IDT_KEY_NUMBER, "INTEGER", "42"},
        {ON_ALL, IDT_KEY_NUMBER, "SMALLINT", "42"},
        {ON_SERVERS, IDT_KEY_NUMBER, "NUMERIC(20)", BIG_NUMBER},
        {ON_MYSQLS, IDT_KEY_NUMBER, "BIGINT UNSIGNED", BIG_NUMBER},
        {ON_ALL, IDT_KEY_NUMBER, "VARCHAR(20)", "'" BIG_NUMBER "'"},
        {ON_SQLITE | ON_POSTGRES | ON_MARIADB, IDT_KEY_UUID, "UUID", UUID_TEXT},
        {ON_ALL, IDT_KEY_UUID, "CHAR(36)", UUID_TEXT},
        {ON_ALL, IDT_KEY_UUID, "VARCHAR(40)", "upper(" UUID_TEXT ")"},
        {ON_ALL, IDT_KEY_UUID, "CHAR(32)", "'" UUID_HEX "'"},
        {ON_SQLITE | ON_MYSQLS, IDT_KEY_UUID, "BINARY(16)", "x'" UUID_HEX "'"},
        {ON_POSTGRES, IDT_KEY_UUID, "bytea", "'\\x" UUID_HEX "'"},
        {ON_ALL, IDT_KEY_TEXT, "VARCHAR(26)", PATH_TEXT},
        {ON_ALL, IDT_KEY_TEXT, "CHAR(30)", PATH_TEXT},
        {ON_SQLITE, IDT_KEY_TEXT, "BLOB", "CAST(" PATH_TEXT " AS BLOB)"},
        {ON_POSTGRES, IDT_KEY_TEXT, "bytea", PATH_TEXT},
        {ON_MYSQLS, IDT_KEY_TEXT, "VARBINARY(99)", PATH_TEXT},
        {ON_MYSQLS, IDT_KEY_TEXT, "VARCHAR(99) CHARACTER SET latin1", PATH_TEXT},
        {ON_MYSQLS, IDT_KEY_TEXT, "VARCHAR(99) CHARACTER SET utf16", PATH_TEXT},
    };
    fixture *self = *state;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (!on(self, columns[i].families))
            continue;

        char definition[80], row[80];
        snprintf(definition, sizeof definition, "id %s PRIMARY KEY, n INTEGER", columns[i].type);
        snprintf(row, sizeof row, "(%s, 1)", columns[i].value);
        make_table(self, columns[i].kind, definition, row);
        uint64_t key = strcmp(columns[i].value, "42") == 0 ? 42 : (1ull << 63) + 42;
        assert_ok(test_apply_one(self->store, key, 2));
        assert_ok(
            test_apply(self->store, (uint64_t[]){7, key, key + (1ull << 32)}, (int64_t[]){100, 4, 200}, 3));
        assert_int_equal(sum(self), 7);
        assert_int_equal(test_total(self->store, key), 7);
        assert_int_equal(test_count_rejects(self->store, IDT_REJECT_NO_ROW), 2);
        sighting seen = {columns[i].kind, key, 0};
        assert_ok(idt_store_scan(self->store, look_for_key, &seen));
        assert_int_equal(seen.total, 7);
    }
}

static int apply_texts(idt_store *store, const char *const *keys, const int64_t *deltas, size_t count) {
    size_t lengths[8];
    for (size_t i = 0; i < count; i++)
        lengths[i] = strlen(keys[i]);
    return test_apply_keys(store, (const void *const *)keys, lengths, deltas, count);
}

static void keys_that_the_table_folds_all_count(void **state) {
    fixture *self = *state;
    if (on(self, ON_POSTGRES))
        sql_ask(self->admin,
                "SET client_min_messages = error; CREATE EXTENSION IF NOT EXISTS citext; RESET ALL");
    for (int unique = 0; unique < 2; unique++) {
        char columns[80];
        snprintf(columns, sizeof columns, "id %s %s, n INTEGER",
                 on(self, ON_SQLITE)     ? "TEXT COLLATE NOCASE"
                 : on(self, ON_POSTGRES) ? "citext"
                                         : "VARCHAR(9)",
                 unique ? "PRIMARY KEY" : "");
        make_table(self, IDT_KEY_TEXT, columns, "('ab', 0), ('b', 0), ('c', 0)");
        assert_ok(
            apply_texts(self->store, (const char *[]){"AB", "Ab", "ab", "b"}, (int64_t[]){1, 2, 4, 8}, 4));
        reopen(self, (idt_store_options){.key_kind = IDT_KEY_TEXT});
        assert_ok(apply_texts(self->store, (const char *[]){"C", "c", "d"}, (int64_t[]){16, 32, 64}, 3));
        int64_t totals[3];
        assert_ok(idt_store_totals_keys(self->store, (const void *[]){"ab", "aB", "c"}, (size_t[]){2, 2, 1},
                                        3, totals));
        assert_memory_equal(totals, ((int64_t[]){7, 7, 48}), sizeof totals);
        assert_int_equal(sum(self), 63);
        assert_int_equal(test_count_rejects(self->store, 0), 1);
    }
}

static void keys_that_the_column_cannot_hold_match_nothing(void **state) {
    fixture *self = *state;
    static char long_key[IDT_KEY_MAX];
    memset(long_key, 'a', sizeof long_key);
    const char *columns[] = {"id VARCHAR(3) PRIMARY KEY, n INTEGER",
                             "id VARCHAR(3) CHARACTER SET latin1 PRIMARY KEY, n INTEGER"};
    for (int i = 0; i < (on(self, ON_MYSQLS) ? 2 : 1); i++) {
        make_table(self, IDT_KEY_TEXT, columns[i],
                   "('', 0), ('a', 0), ('aaa', 0), ('a?', 0), ('?', 0), ('é', 0)");
        const void *keys[] = {"a\0b", long_key, "a\xe2\x82\xb9", "a\xff", "é", "\xed\xa0\x80"};
        size_t lengths[] = {3, sizeof long_key, 4, 2, 2, 3};
        int64_t totals[6];
        assert_ok(test_apply_keys(self->store, keys, lengths, (int64_t[]){1, 2, 4, 8, 16, 32}, 6));
        assert_int_equal(sum(self), 16);
        assert_ok(idt_store_totals_keys(self->store, keys, lengths, 6, totals));
        assert_memory_equal(totals, ((int64_t[]){0, 0, 0, 0, 16, 0}), sizeof totals);
        idt_store_reject rejects[6];
        size_t count, key_bytes = 0;
        assert_ok(idt_store_rejects(self->store, 0, rejects, 6, &count));
        assert_int_equal(count, 5);
        while (count--)
            key_bytes += rejects[count].key_length;
        assert_int_equal(key_bytes, 3 + sizeof long_key + 4 + 2 + 3);
    }
}

static void every_row_of_a_key_gets_its_delta(void **state) {
    fixture *self = *state;
    make_table(self, IDT_KEY_NUMBER, "id INTEGER, n INTEGER", "(1, 0), (1, 0), (NULL, 0)");
    assert_ok(apply_run(self->store, 2, 5)); /* two keys and two rows, yet one key has none */
    assert_int_equal(sum(self), 10);
    assert_int_equal(test_count_rejects(self->store, IDT_REJECT_NO_ROW), 1);
}

static void narrow_and_unsigned_columns_reject_what_does_not_fit(void **state) {
    fixture *self = *state;
    const struct {
        unsigned families;
        const char *columns, *rows;
        int64_t delta, reason;
    } cases[] = {
        {ON_MYSQLS, "id INT PRIMARY KEY, n BIGINT UNSIGNED", "(1, 5), (2, 0), (3, 1)", -1, IDT_REJECT_RANGE},
        {ON_SERVERS, "id INT PRIMARY KEY, n SMALLINT", "(1, 0), (2, 32767), (3, 32766)", 1, IDT_REJECT_RANGE},
        {ON_SERVERS, "id INT PRIMARY KEY, n NUMERIC(4, 2)", "(1, 0), (2, 99), (3, 98)", 1, IDT_REJECT_RANGE},
        {ON_ALL, "id INT PRIMARY KEY, n INT CHECK (n >= 0)", "(1, 5), (2, 0), (3, 1)", -1,
         IDT_REJECT_REFUSED},
        {ON_SQLITE, "id INT PRIMARY KEY, n", "(1, '5'), (2, 'many'), (3, 2.0)", 1, IDT_REJECT_REFUSED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (!on(self, cases[i].families))
            continue;
        make_table(self, IDT_KEY_NUMBER, cases[i].columns, cases[i].rows);
        int64_t before = sum(self);
        assert_ok(apply_run(self->store, 3, cases[i].delta));
        assert_int_equal(sum(self), before + 2 * cases[i].delta);
        assert_int_equal(test_count_rejects(self->store, (uint32_t)cases[i].reason), 1);
    }
}

static void a_trigger_that_objects_to_some_rows_blocks_no_others(void **state) {
    fixture *self = *state;
    const char *table = self->table;
    make_run(self, "id INTEGER PRIMARY KEY, n INTEGER", 300);
    if (on(self, ON_SQLITE))
        sql_ask(
            self->admin,
            "CREATE TRIGGER %s_t BEFORE UPDATE ON %s WHEN new.id %% 50 = 0 BEGIN SELECT CASE new.id "
            "WHEN 50 THEN raise(IGNORE) WHEN 100 THEN raise(ROLLBACK, 'no') ELSE raise(FAIL, 'no') END; END",
            table, table);
    else if (on(self, ON_POSTGRES))
        sql_ask(self->admin,
                "CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN IF new.id %% 50 = 0 THEN "
                "RAISE 'no'; END IF; RETURN new; END$$; CREATE CONSTRAINT TRIGGER t AFTER UPDATE ON %s "
                "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION %s()",
                table, table, table);
    else
        sql_ask(self->admin,
                "CREATE TRIGGER %s_t BEFORE UPDATE ON %s FOR EACH ROW BEGIN IF new.id %% 50 = 0 THEN "
                "SIGNAL SQLSTATE '45000'; END IF; END",
                table, table);
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 310, 1);
    uint64_t rejects;
    assert_ok(idti_store_apply(self->store, batch, &rejects));
    assert_int_equal(rejects, 16);
    assert_int_equal(sum(self), 294);
    assert_int_equal(test_totals_other_than(self->store, 300, 1), 6);
    assert_int_equal(test_count_rejects(self->store, IDT_REJECT_REFUSED), 6);
    assert_int_equal(test_count_rejects(self->store, IDT_REJECT_NO_ROW), 10);
    idt_batch_free(batch);
}

static void a_flush_does_not_look_like_an_edit(void **state) {
    fixture *self = *state;
    if (!on(self, ON_MYSQLS))
        return;
    make_run(self, "id INT PRIMARY KEY, n INT", 2);
    assert_ok(apply_run(self->store, 2, 1));
    sql_ask(self->admin,
            "ALTER TABLE %s ADD `ed``it` DATETIME DEFAULT '2001-02-03' ON UPDATE CURRENT_TIMESTAMP",
            self->table);
    assert_ok(apply_run(self->store, 2, 1));
    assert_ok(apply_run(self->store, 3, 1));
    assert_int_equal(sum(self), 6);
    assert_string_equal(sql_ask(self->admin, "SELECT max(`ed``it`) FROM %s", self->table),
                        "2001-02-03 00:00:00");
}

static void names_stay_names(void **state) {
    fixture *self = *state;
    char table[64], qualified[80];
    snprintf(table, sizeof table, "%s'; -- \\%%sÉ", test_new_name());
    snprintf(qualified, sizeof qualified, "%s.%s",
             on(self, ON_SQLITE)     ? "main"
             : on(self, ON_POSTGRES) ? "public"
                                     : "idtally",
             table);
    if (on(self, ON_MYSQLS))
        sql_ask(self->admin, "SET sql_mode = 'ANSI_QUOTES'");
    sql_ask(self->admin,
            "CREATE TABLE \"%s\" (\"select\" INTEGER PRIMARY KEY, \"a\"\"b`c $$\" INTEGER); "
            "INSERT INTO \"%s\" VALUES (1, 0)",
            table, table);
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 1, 5);
    for (int i = 0; i < 2; i++) { /* both spellings share a ledger */
        reopen(self, (idt_store_options){.table = i ? qualified : table,
                                         .key_column = "select",
                                         .count_column = "a\"b`c $$"});
        assert_ok(idt_store_apply(self->store, batch));
        assert_int_equal(test_total(self->store, 1), 5);
    }
    idt_batch_free(batch);
}

static void a_table_that_will_not_do_is_refused_and_nothing_is_rejected(void **state) {
    fixture *self = *state;
    make_table(self, IDT_KEY_NUMBER, "id INTEGER PRIMARY KEY, n INTEGER, score DOUBLE PRECISION", "(1, 0)");
    char view[40], myisam[40];
    snprintf(view, sizeof view, "%s_v", self->table);
    snprintf(myisam, sizeof myisam, "%s_m", self->table);
    sql_ask(self->admin, "CREATE VIEW %s AS SELECT * FROM %s", view, self->table);
    if (on(self, ON_MYSQLS))
        sql_ask(self->admin, "CREATE TABLE %s ENGINE = MyISAM SELECT * FROM %s", myisam, self->table);
    const struct {
        unsigned families;
        idt_store_options options;
        const char *cause;
    } cases[] = {
        {ON_ALL, {.table = "nowhere"}, "\"nowhere\" does not exist"},
        {ON_ALL, {.key_column = "di"}, "no column \"di\""},
        {ON_ALL, {.count_column = "m"}, "no column \"m\""},
        {ON_ALL, {.key_kind = IDT_KEY_TEXT}, "key kind text"},
        {ON_SERVERS, {.count_column = "score"}, "an exact count"},
        {ON_ALL, {.table = view}, view},
        {ON_MYSQLS, {.table = myisam}, "not InnoDB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        reopen(self, cases[i].options);
        if (on(self, cases[i].families))
            assert_fails(test_apply_one(self->store, 1, 1), IDT_ERR_STORE, cases[i].cause);
    }
    reopen(self, (idt_store_options){});
    assert_int_equal(sum(self), 0);
    assert_int_equal(test_count_rejects(self->store, 0), 0);
}

int sql_tables_run(const sql_subject *subject) {
    const struct CMUnitTest tests[] = {
        table_test(rows_are_updated_and_the_rest_is_rejected),
        table_test(deltas_of_every_size_arrive_exactly),
        table_test(neighbouring_large_keys_get_their_own_deltas),
        table_test(rows_in_any_order_get_their_own_deltas),
        table_test(keys_meet_columns_of_every_usual_type),
        table_test(keys_that_the_table_folds_all_count),
        table_test(keys_that_the_column_cannot_hold_match_nothing),
        table_test(every_row_of_a_key_gets_its_delta),
        table_test(narrow_and_unsigned_columns_reject_what_does_not_fit),
        table_test(a_trigger_that_objects_to_some_rows_blocks_no_others),
        table_test(a_flush_does_not_look_like_an_edit),
        table_test(names_stay_names),
        table_test(a_table_that_will_not_do_is_refused_and_nothing_is_rejected),
    };
    return cmocka_run_group_tests_name(subject->store.name, tests, NULL, NULL);
}
