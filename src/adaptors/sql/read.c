/* Reading totals: those of some keys, and all of them. */
#include <stdlib.h>

#include "adaptors/sql/ledger.h"
#include "base/deadline.h"

enum {
    SCAN_PAGE = 1024
};

static int fail_total(sql_connection *connection) {
    idti_sql_fail_table(connection, "holds a total that is no signed 64-bit integer");
    return IDT_ERR_RANGE;
}

typedef struct lookup {
    const idt_store_read *read;
    size_t first;
    sql_rows rows;
    bool bad_total;
} lookup;

static void read_total(void *argument, const char *const *values) {
    lookup *self = argument;
    const idt_store_read *read = self->read;
    uint64_t index = idti_sql_number(values[0]) - 1;
    if (index < self->rows.count)
        self->bad_total |= !idti_sql_parse_integer(values[1], &read->totals[self->first + index]);
    else if (read->included)
        idti_ledger_mark_included(values, read->sequence, &self->rows.keys, read->included + self->first);
}

/* One statement, so that the totals and the ledger come from one snapshot. */
static int look_up(sql_connection *connection, void *argument) {
    lookup *self = argument;
    const idt_store_read *read = self->read;
    const sql_layout *layout = &connection->layout;
    self->rows = idti_sql_slice(connection, &read->keys, NULL, self->first, SIZE_MAX);
    memset(read->totals + self->first, 0, self->rows.count * sizeof *read->totals);
    idti_sql_begin_read(connection);
    idti_sql(connection, "SELECT b.i, %s, NULL FROM %r %s %s ON %s", layout->total.data, &self->rows,
             connection->store->dialect->join, layout->table.data, layout->match.data);
    if (read->included) {
        memset(read->included + self->first, 0, self->rows.count);
        idti_ledger_add_progress_query(connection, read);
    }
    int status = idti_sql_run(connection, read_total, self);
    return !status && self->bad_total ? fail_total(connection) : status;
}

int idti_sql_totals(void *context, const idt_store_read *read) {
    int status = IDT_OK;
    for (lookup self = {.read = read}; !status && self.first < read->keys.count;
         self.first += self.rows.count)
        status = idti_sql_call(context, SQL_READ, look_up, &self);
    return idti_sql_done(status);
}

/* The totals are gathered before any is visited, so that the visitor holds no connection and no lock. */
typedef struct scan {
    sql_connection *connection;
    idti_text totals; /* of int64_t */
    idti_text sizes;  /* of uint64_t numbers, or of size_t lengths */
    idti_text bytes;
    size_t count;
    bool bad_total;
} scan;

/* A row that no key could name is passed over. */
static bool gather_key(scan *self, const char *text) {
    const sql_store *store = self->connection->store;
    if (store->key_kind == IDT_KEY_NUMBER) {
        errno = 0;
        uint64_t number = idti_sql_number(text);
        if (errno || !*text || (!store->own_table && text[strspn(text, "0123456789")]))
            return false;
        idti_text_bytes(&self->sizes, &number, sizeof number);
        return true;
    }
    uint8_t key[IDT_KEY_MAX];
    size_t length;
    if (!idti_sql_parse_hex(text, key, sizeof key, &length) ||
        (store->key_kind == IDT_KEY_UUID && length != 16))
        return false;
    idti_text_bytes(&self->sizes, &length, sizeof length);
    idti_text_bytes(&self->bytes, key, length);
    return true;
}

static void gather_row(void *argument, const char *const *values) {
    scan *self = argument;
    if (!gather_key(self, values[0]))
        return;
    int64_t total;
    self->bad_total |= !idti_sql_parse_integer(values[1], &total);
    idti_text_bytes(&self->totals, &total, sizeof total);
    if (++self->count % SCAN_PAGE == 0) /* a scan may take as long as rows keep coming */
        self->connection->deadline = idti_deadline_in(self->connection->store->timeout_ms);
}

static void forget(scan *self) {
    idti_text_free(&self->totals);
    idti_text_free(&self->sizes);
    idti_text_free(&self->bytes);
    *self = (scan){};
}

static int gather(sql_connection *connection, void *argument) {
    scan *self = argument;
    forget(self);
    self->connection = connection;
    idti_sql(connection, "SELECT %s, %s FROM %T AS t WHERE t.%K IS NOT NULL",
             connection->layout.stored_key.data, connection->layout.total.data);
    int status = idti_sql_run(connection, gather_row, self);
    if (!status && (self->totals.failed || self->sizes.failed || self->bytes.failed))
        return idti_fail_memory();
    return !status && self->bad_total ? fail_total(connection) : status;
}

int idti_sql_scan(void *context, idt_store_visit *visit, void *argument) {
    sql_store *store = context;
    scan self = {};
    int status = idti_sql_call(store, SQL_READ, gather, &self);
    const char *next_key = self.bytes.data;
    for (size_t first = 0; !status && first < self.count; first += SCAN_PAGE) {
        const void *bytes[SCAN_PAGE];
        idt_store_keys keys = {.count = self.count - first < SCAN_PAGE ? self.count - first : SCAN_PAGE};
        if (store->key_kind == IDT_KEY_NUMBER) {
            keys.numbers = (const uint64_t *)self.sizes.data + first;
        } else {
            keys.bytes = bytes;
            keys.lengths = (const size_t *)self.sizes.data + first;
            for (size_t i = 0; i < keys.count; next_key += keys.lengths[i++])
                bytes[i] = next_key;
        }
        status = visit(argument, &keys, (const int64_t *)self.totals.data + first);
    }
    forget(&self);
    return idti_sql_done(status);
}
