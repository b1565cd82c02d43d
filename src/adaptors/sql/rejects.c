/* The deltas that could not be applied. */
#include "adaptors/sql/sql.h"

enum {
    REMOVED_AT_ONCE = 1000
};

int idti_sql_record_rejects(sql_connection *connection, const uint8_t batch_id[16], sql_rows rows,
                            uint64_t reason) {
    uint32_t kind = connection->store->key_kind;
    rows.verbatim = true;
    idti_sql(connection,
             "INSERT INTO idtally__rejects (destination, batch_id, %s, delta, reason, time_ms) "
             "SELECT %D, %x, %s, b.d, %u, %N FROM %r",
             kind == IDT_KEY_NUMBER ? "number_key" : "byte_key", batch_id,
             connection->store->dialect->key_bytes[kind], reason, &rows);
    return idti_sql_run(connection, NULL, NULL);
}

typedef struct listing {
    uint64_t after;
    idt_store_reject *rejects;
    size_t capacity, count;
} listing;

static void read_reject(void *argument, const char *const *values) {
    listing *self = argument;
    if (self->count == self->capacity)
        return;
    idt_store_reject *reject = &self->rejects[self->count++];
    *reject = (idt_store_reject){.position = idti_sql_number(values[0]),
                                 .time_ms = idti_sql_number(values[1]),
                                 .delta = (int64_t)idti_sql_number(values[2]),
                                 .number = idti_sql_number(values[3]),
                                 .reason = (uint32_t)idti_sql_number(values[4])};
    size_t length;
    idti_sql_parse_hex(values[5], reject->batch_id, sizeof reject->batch_id, &length);
    idti_sql_parse_hex(values[6], reject->key, sizeof reject->key, &length);
    reject->key_length = (uint32_t)length;
}

static uint64_t at_most_int64(uint64_t number) {
    return number < INT64_MAX ? number : INT64_MAX;
}

static int list(sql_connection *connection, void *argument) {
    listing *self = argument;
    self->count = 0;
    idti_sql_begin_read(connection);
    idti_sql(connection,
             "SELECT id, time_ms, delta, number_key, reason, batch_id, %h FROM idtally__rejects "
             "WHERE destination = %D AND id > %u ORDER BY id LIMIT %u",
             "byte_key", at_most_int64(self->after), at_most_int64(self->capacity));
    return idti_sql_run(connection, read_reject, self);
}

int idti_sql_rejects(void *context, uint64_t after, idt_store_reject *rejects, size_t capacity,
                     size_t *count) {
    listing self = {.after = after, .rejects = rejects, .capacity = capacity};
    int status = idti_sql_call(context, SQL_READ, list, &self);
    *count = status ? 0 : self.count;
    return idti_sql_done(status);
}

typedef struct removal {
    const idt_store_reject *rejects;
    size_t count;
} removal;

static int remove_some(sql_connection *connection, void *argument) {
    const removal *self = argument;
    connection->store->dialect->begin(connection);
    idti_sql(connection, "DELETE FROM idtally__rejects WHERE destination = %D AND id IN (0");
    for (size_t i = 0; i < self->count; i++)
        idti_sql(connection, ",%u", at_most_int64(self->rejects[i].position));
    idti_sql(connection, ");%s", connection->store->dialect->commit);
    return idti_sql_run(connection, NULL, NULL);
}

int idti_sql_remove_rejects(void *context, const idt_store_reject *rejects, size_t count) {
    int status = IDT_OK;
    for (size_t first = 0; !status && first < count; first += REMOVED_AT_ONCE) {
        removal some = {rejects + first, count - first < REMOVED_AT_ONCE ? count - first : REMOVED_AT_ONCE};
        status = idti_sql_call(context, SQL_APPLY, remove_some, &some);
    }
    return idti_sql_done(status);
}
