/* Applying a part, in transactions that each take the next keys that the ledger has not seen.
 *
 * Whatever goes wrong, the whole transaction is rolled back and a smaller one is tried. After a lock
 * time-out that lets the rows before the held one through. After a bad row it narrows the search, until one
 * key is left to be recorded as a reject. */
#include <stdlib.h>

#include "adaptors/sql/ledger.h"
#include "adaptors/sql/survey.h"
#include "base/deadline.h"

enum {
    CAREFUL_PARTS = 8 /* how long to go on being careful after it was last needed */
};

typedef struct progress {
    const idt_store_part *part;
    uint64_t *rejects;
    sql_ledger ledger;
    bool described, finished, new_source;
    bool try_again;               /* the failure was a bad row, and the next try will differ */
    size_t suspects_end;          /* a key before this one is bad */
    size_t culprit;               /* it is this one, */
    uint64_t verdict;             /* for this IDT_REJECT_*; 0 until then */
    size_t unconfirmed_end;       /* a commit up to this key was sent, */
    uint64_t unconfirmed_rejects; /* with this many rejects */
} progress;

static int reject(sql_connection *connection, progress *self, sql_rows rows, uint64_t reason) {
    self->unconfirmed_rejects += rows.count;
    return rows.count ? idti_sql_record_rejects(connection, self->part->batch_id, rows, reason) : IDT_OK;
}

static int update(sql_connection *connection, const sql_rows *rows, uint64_t rows_to_match) {
    if (!rows->count)
        return IDT_OK;
    connection->store->dialect->update(connection, rows);
    int status = idti_sql_run(connection, NULL, NULL);
    if (!status && connection->matched != rows_to_match)
        return idti_sql_fail(connection, SQL_FAULT_REFUSED, "an update did not reach every row");
    return status;
}

static void note_care(sql_store *store, bool was_needed) {
    unsigned left = store->careful_parts;
    store->careful_parts = was_needed ? CAREFUL_PARTS : left - (left > 0);
}

static int update_carefully(sql_connection *connection, progress *self, const sql_rows *rows) {
    sql_survey survey;
    int status = idti_sql_survey(connection, rows, &survey);
    if (!status) {
        note_care(connection->store, survey.update.count < rows->count);
        status = reject(connection, self, survey.no_row, IDT_REJECT_NO_ROW);
    }
    if (!status)
        status = reject(connection, self, survey.out_of_range, IDT_REJECT_RANGE);
    if (!status)
        status = update(connection, &survey.update, survey.rows_to_match);
    free(survey.memory);
    return status;
}

/* A plain update is the fastest way, and is right if it matches as many rows as it has keys. */
static bool needs_care(const sql_connection *connection) {
    const sql_store *store = connection->store;
    return store->careful_parts || !connection->layout.unique ||
           (store->own_table && !connection->layout.slow_upserts);
}

static int add(sql_connection *connection, progress *self, const sql_rows *rows, bool careful) {
    if (!careful || !rows->count)
        return update(connection, rows, rows->count);
    if (!connection->store->own_table)
        return update_carefully(connection, self, rows);
    connection->store->dialect->upsert(connection, rows);
    int status = idti_sql_run(connection, NULL, NULL);
    note_care(connection->store, connection->matched != 2 * rows->count);
    return status;
}

static void learn_from_failure(sql_connection *connection, progress *self, int status, size_t first,
                               size_t count, bool careful) {
    sql_store *store = connection->store;
    if (connection->fault == SQL_FAULT_LOCKED || status == IDT_ERR_TIMEOUT)
        store->part_limit = count / 4 ? count / 4 : 1;
    if (!count || (connection->fault != SQL_FAULT_RANGE && connection->fault != SQL_FAULT_REFUSED))
        return;
    self->try_again = true;
    note_care(store, true);
    if (careful && count > 1) {
        self->suspects_end = first + count;
    } else if (careful) {
        self->culprit = first;
        self->verdict = connection->fault == SQL_FAULT_RANGE ? IDT_REJECT_RANGE : IDT_REJECT_REFUSED;
    }
}

static size_t keys_to_try(const sql_store *store, const progress *self, size_t first) {
    size_t limit = store->part_limit;
    size_t half = first < self->suspects_end ? (self->suspects_end - first + 1) / 2 : limit;
    return half < limit ? half : limit;
}

static int apply_next_keys(sql_connection *connection, progress *self) {
    sql_store *store = connection->store;
    const idt_store_part *part = self->part;
    size_t first = self->ledger.keys_done < part->keys.count ? self->ledger.keys_done : part->keys.count;
    bool convicted = self->verdict && self->culprit == first;
    uint64_t reason = self->ledger.unsure ? IDT_REJECT_UNSURE : convicted ? self->verdict : 0;
    bool careful = needs_care(connection);
    sql_rows rows = idti_sql_slice(connection, &part->keys, part->deltas, first,
                                   convicted ? 1 : keys_to_try(store, self, first));

    int status = reason ? reject(connection, self, rows, reason) : add(connection, self, &rows, careful);
    if (!status) {
        self->unconfirmed_end = first + rows.count;
        status = idti_ledger_commit(connection, part, &self->ledger, first + rows.count);
    }
    if (status) {
        if (!reason)
            learn_from_failure(connection, self, status, first, rows.count, careful);
        return status;
    }
    self->finished = first + rows.count == part->keys.count;
    self->new_source |= self->ledger.new_source;
    size_t limit = 2 * store->part_limit;
    store->part_limit = limit < store->part_keys ? limit : store->part_keys;
    if (convicted) { /* bad rows come in crowds, so look at the next few before many */
        self->suspects_end = 0;
        store->part_limit = 1;
    }
    return IDT_OK;
}

static void settle_rejects(progress *self, bool committed) {
    if (committed && self->unconfirmed_end)
        *self->rejects += self->unconfirmed_rejects;
    self->unconfirmed_rejects = self->unconfirmed_end = 0;
}

static int transact(sql_connection *connection, void *argument) {
    progress *self = argument;
    /* The user's table may have been altered since the last batch. */
    int status = self->described || connection->store->own_table ? IDT_OK : idti_sql_describe(connection);
    self->described = !status;
    if (!status)
        status = idti_ledger_claim(connection, self->part, &self->ledger);
    if (status)
        return status;
    settle_rejects(self, self->ledger.finished || self->ledger.keys_done >= self->unconfirmed_end);
    if (self->ledger.finished) {
        self->finished = true;
        idti_sql(connection, "%s", connection->store->dialect->commit);
        return idti_sql_run(connection, NULL, NULL);
    }
    status = apply_next_keys(connection, self);
    if (!status)
        settle_rejects(self, true);
    return status;
}

int idti_sql_apply(void *context, const idt_store_part *part, uint64_t *rejects) {
    sql_store *store = context;
    progress self = {.part = part, .rejects = rejects};
    int status;
    do {
        self.try_again = false;
        status = idti_sql_call(store, SQL_APPLY, transact, &self);
        if (!status && !self.finished && store->dialect->pause_ns)
            idti_sleep_ns(store->dialect->pause_ns);
    } while (status ? self.try_again : !self.finished);
    idti_text_free(&self.ledger.applied);
    /* The batch is in whatever becomes of this, and the next new source tries again. */
    if (!status && self.new_source)
        idti_sql_call(store, SQL_APPLY, idti_ledger_prune, NULL);
    return idti_sql_done(status);
}
