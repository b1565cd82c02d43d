/* A table of the user's, with columns id and n, and a store on it. */
#ifndef IDT_TEST_SQL_FIXTURE_H
#define IDT_TEST_SQL_FIXTURE_H

#include "support/sql_subjects.h"

enum {
    ON_MYSQLS = ON_MARIADB | ON_MYSQL,
    ON_SERVERS = ON_POSTGRES | ON_MYSQLS,
    ON_ALL = ON_SQLITE | ON_SERVERS
};

typedef struct fixture {
    const sql_subject *subject;
    sql_session *admin;
    char table[32];
    idt_store *store;
} fixture;

static inline int set_up(void **state) {
    fixture *self = calloc(1, sizeof *self);
    self->subject = *state;
    self->admin = sql_session_open(self->subject);
    *state = self;
    return 0;
}

static inline int tear_down(void **state) {
    fixture *self = *state;
    idt_store_close(self->store);
    sql_session_close(self->admin);
    free(self);
    return 0;
}

static inline bool on(const fixture *self, unsigned families) {
    return self->subject->family & families;
}

static inline idt_store *open_table(const fixture *self, idt_store_options options) {
    options.name = "views";
    options.table = options.table ? options.table : self->table;
    options.key_column = options.key_column ? options.key_column : "id";
    options.count_column = options.count_column ? options.count_column : "n";
    return store_subject_open(&self->subject->store, options);
}

static inline void reopen(fixture *self, idt_store_options options) {
    idt_store_close(self->store);
    self->store = open_table(self, options);
}

/* `rows` are (id, n) pairs. */
static inline void make_table(fixture *self, uint32_t kind, const char *columns, const char *rows) {
    snprintf(self->table, sizeof self->table, "%s", test_new_name());
    sql_ask(self->admin, "CREATE TABLE %s (%s)", self->table, columns);
    if (rows)
        sql_ask(self->admin, "INSERT INTO %s (id, n) VALUES %s", self->table, rows);
    reopen(self, (idt_store_options){.key_kind = kind});
}

/* Rows 1 to `count`, with n = 0. */
static inline void make_run(fixture *self, const char *columns, size_t count) {
    make_table(self, IDT_KEY_NUMBER, columns, "(1, 0)");
    for (size_t rows = 1; rows < count; rows *= 2)
        sql_ask(self->admin, "INSERT INTO %s (id, n) SELECT id + %zu, 0 FROM %s WHERE id + %zu <= %zu",
                self->table, rows, self->table, rows, count);
}

static inline int64_t sum(fixture *self) {
    return strtoll(sql_ask(self->admin, "SELECT sum(n) FROM %s", self->table), NULL, 10);
}

static inline int apply_run(idt_store *store, size_t count, int64_t delta) {
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, count, delta);
    int status = idt_store_apply(store, batch);
    idt_batch_free(batch);
    return status;
}

#define table_test(function)                                                                                 \
    cmocka_unit_test_prestate_setup_teardown(function, set_up, tear_down, (void *)subject)

#endif
