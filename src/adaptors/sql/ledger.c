#include "adaptors/sql/ledger.h"

#include <stdlib.h>

#include "count/keys.h"

/* Sources are forgotten only past both limits. The row of the source '' then holds, as touched_ms, a time
 * that no forgotten batch is younger than. */
static const uint64_t SOURCES_KEPT = 10000;
static const uint64_t IDLE_MS = UINT64_C(90) * 24 * 3600 * 1000;

#define OF_BATCH "destination = %D AND source = %x AND batch_id = %x"

/* Reads the next range of "1-41,43". */
static bool next_range(const char **text, uint64_t *first, uint64_t *last) {
    if (**text < '0' || **text > '9')
        return false;
    char *end;
    *first = *last = strtoull(*text, &end, 10);
    if (*end == '-')
        *last = strtoull(end + 1, &end, 10);
    *text = end + (*end == ',');
    return true;
}

static bool ranges_hold(const char *ranges, uint64_t sequence) {
    for (uint64_t first, last; next_range(&ranges, &first, &last) && first <= sequence;)
        if (sequence <= last)
            return true;
    return false;
}

static void add_range(idti_text *out, size_t start, uint64_t first, uint64_t last) {
    if (out->length > start)
        idti_text_add(out, ",");
    idti_text_unsigned(out, first);
    if (last > first) {
        idti_text_add(out, "-");
        idti_text_unsigned(out, last);
    }
}

static void add_ranges_with(idti_text *out, const char *ranges, uint64_t sequence) {
    size_t start = out->length;
    uint64_t low = sequence, high = sequence; /* the range that waits to be written */
    for (uint64_t first, last; next_range(&ranges, &first, &last);) {
        if (last + 1 < low) {
            add_range(out, start, first, last);
        } else if (first > high + 1) {
            add_range(out, start, low, high);
            low = first;
            high = last;
        } else {
            low = first < low ? first : low;
            high = last > high ? last : high;
        }
    }
    add_range(out, start, low, high);
}

static uint64_t batch_time_ms(const idt_store_part *part) {
    uint64_t ms = 0;
    for (int i = 0; i < 6; i++)
        ms = ms << 8 | part->batch_id[i];
    return ms;
}

typedef struct claim {
    const idt_store_part *part;
    sql_ledger *ledger;
    uint64_t horizon_ms;
    bool found, begun, is_newest;
} claim;

static void read_claim(void *argument, const char *const *values) {
    claim *self = argument;
    sql_ledger *ledger = self->ledger;
    uint64_t a = idti_sql_number(values[1]), b = idti_sql_number(values[2]), c = idti_sql_number(values[3]);
    if (strcmp(values[0], "source") == 0) {
        self->found = true;
        ledger->blind_ms = a;
        ledger->new_source = b == 0;
        self->is_newest = c;
        idti_text_add(&ledger->applied, values[4]);
    } else if (strcmp(values[0], "horizon") == 0) {
        self->horizon_ms = a;
    } else if (strcmp(values[0], "part") == 0) {
        ledger->keys_done = a;
        ledger->finished = b;
    } else { /* Of several splits of a batch, the first that we saw is the one that counts. */
        self->begun = true;
        if (a == self->part->parts)
            ledger->parts_finished = b;
        else if (!c)
            ledger->unsure = true;
    }
}

static void add_claim(sql_connection *connection, const idt_store_part *part) {
    idti_sql(connection,
             "INSERT INTO idtally__sources (destination, source, applied, newest_id, blind_ms, touched_ms) "
             "VALUES (%D, %x, '', '', 0, 0) %c touched_ms = idtally__sources.touched_ms;",
             part->source, "destination, source");
    idti_sql(
        connection,
        "SELECT 'source', blind_ms, touched_ms, CASE WHEN newest_id < %x THEN 1 ELSE 0 END, applied "
        "FROM idtally__sources WHERE destination = %D AND source = %x UNION ALL "
        "SELECT 'horizon', touched_ms, 0, 0, '' FROM idtally__sources WHERE destination = %D AND source = ''",
        part->batch_id, part->source);
    idti_sql(connection,
             " UNION ALL SELECT 'part', keys_done, finished, 0, '' FROM idtally__parts WHERE " OF_BATCH
             " AND parts = %u AND part = %u",
             part->source, part->batch_id, (uint64_t)part->parts, (uint64_t)part->index);
    idti_sql(connection,
             " UNION ALL SELECT 'split', parts, sum(finished), min(unsure), '' FROM idtally__parts "
             "WHERE " OF_BATCH " GROUP BY parts",
             part->source, part->batch_id);
}

int idti_ledger_claim(sql_connection *connection, const idt_store_part *part, sql_ledger *ledger) {
    idti_text_clear(&ledger->applied);
    *ledger = (sql_ledger){.applied = ledger->applied};
    connection->store->dialect->begin(connection);
    add_claim(connection, part);
    claim self = {.part = part, .ledger = ledger};
    int status = idti_sql_run(connection, read_claim, &self);
    if (status)
        return status;
    if (!self.found)
        return idti_sql_fail(connection, SQL_FAULT_OTHER, "cannot read back a row of idtally__sources");
    if (ledger->applied.failed)
        return idti_fail_memory();
    if (ledger->new_source)
        ledger->blind_ms = self.horizon_ms;
    /* A cloned machine uses the same sequence numbers again. What is newer than all we have finished is no
     * repeat, whatever its number. */
    if (!self.begun && !self.is_newest)
        ledger->finished = ranges_hold(ledger->applied.data, part->sequence);
    ledger->unsure |= ledger->blind_ms && batch_time_ms(part) <= ledger->blind_ms;
    return IDT_OK;
}

static void add_last_key(sql_connection *connection, const idt_store_keys *keys, size_t keys_done) {
    idti_sql(connection, "'");
    if (keys_done && keys->numbers)
        idti_text_unsigned(&connection->script, keys->numbers[keys_done - 1]);
    else if (keys_done)
        idti_text_hex(&connection->script, keys->bytes[keys_done - 1], keys->lengths[keys_done - 1]);
    idti_sql(connection, "'");
}

static void add_part_progress(sql_connection *connection, const idt_store_part *part, bool unsure,
                              size_t keys_done) {
    uint64_t finished = keys_done == part->keys.count;
    idti_sql(connection,
             "INSERT INTO idtally__parts (destination, source, batch_id, parts, part, keys_done, finished, "
             "unsure, last_key) VALUES (%D, %x, %x, %u, %u, %u, %u, %u, ",
             part->source, part->batch_id, (uint64_t)part->parts, (uint64_t)part->index, (uint64_t)keys_done,
             finished, (uint64_t)unsure);
    add_last_key(connection, &part->keys, keys_done);
    idti_sql(connection,
             ") %c keys_done = %u, finished = %u, last_key = ", "destination, source, batch_id, parts, part",
             (uint64_t)keys_done, finished);
    add_last_key(connection, &part->keys, keys_done);
    idti_sql(connection, ";");
}

int idti_ledger_commit(sql_connection *connection, const idt_store_part *part, const sql_ledger *ledger,
                       size_t keys_done) {
    bool batch_finished = keys_done == part->keys.count && ledger->parts_finished + 1 == part->parts;
    if (!batch_finished)
        add_part_progress(connection, part, ledger->unsure, keys_done);
    else if (ledger->keys_done || part->parts > 1 || ledger->unsure)
        idti_sql(connection, "DELETE FROM idtally__parts WHERE " OF_BATCH ";", part->source, part->batch_id);
    idti_sql(connection, "UPDATE idtally__sources SET blind_ms = %u, touched_ms = %G(touched_ms, %N, %u)",
             ledger->blind_ms, batch_time_ms(part));
    if (batch_finished) {
        idti_sql(connection, ", newest_id = %G(newest_id, %x), applied = '", part->batch_id);
        add_ranges_with(&connection->script, ledger->applied.data, part->sequence);
        idti_sql(connection, "'");
    }
    idti_sql(connection, " WHERE destination = %D AND source = %x;%s", part->source,
             connection->store->dialect->commit);
    return idti_sql_run(connection, NULL, NULL);
}

typedef struct census {
    uint64_t sources, oldest_ms, now_ms;
} census;

static void read_census(void *argument, const char *const *values) {
    *(census *)argument =
        (census){idti_sql_number(values[0]), idti_sql_number(values[1]), idti_sql_number(values[2])};
}

int idti_ledger_prune(sql_connection *connection, void *unused) {
    (void)unused;
    census found = {};
    idti_sql_begin_read(connection);
    idti_sql(connection, "SELECT count(*), min(touched_ms), %N FROM idtally__sources "
                         "WHERE destination = %D AND source <> ''");
    int status = idti_sql_run(connection, read_census, &found);
    if (status || found.sources <= SOURCES_KEPT || found.oldest_ms + IDLE_MS > found.now_ms)
        return status;

    uint64_t horizon = found.now_ms - IDLE_MS;
    connection->store->dialect->begin(connection);
    idti_sql(connection,
             "INSERT INTO idtally__sources (destination, source, applied, newest_id, blind_ms, touched_ms) "
             "VALUES (%D, '', '', '', 0, %u) %c touched_ms = %G(idtally__sources.touched_ms, %u);"
             "DELETE FROM idtally__sources WHERE destination = %D AND source <> '' AND touched_ms <= %u;"
             "DELETE FROM idtally__parts WHERE destination = %D AND source NOT IN "
             "(SELECT source FROM idtally__sources WHERE destination = %D);%s",
             horizon, "destination, source", horizon, horizon, connection->store->dialect->commit);
    return idti_sql_run(connection, NULL, NULL);
}

void idti_ledger_add_progress_query(sql_connection *connection, const idt_store_read *read) {
    idti_sql(connection,
             " UNION ALL SELECT -1, 0, applied FROM idtally__sources WHERE destination = %D AND source = %x "
             "AND newest_id >= %x AND NOT EXISTS (SELECT 1 FROM idtally__parts WHERE " OF_BATCH ")",
             read->source, read->batch_id, read->source, read->batch_id);
    idti_sql(connection,
             " UNION ALL SELECT -2, 0, last_key FROM idtally__parts WHERE " OF_BATCH " AND parts = 1",
             read->source, read->batch_id);
}

void idti_ledger_mark_included(const char *const *values, uint64_t sequence, const idt_store_keys *keys,
                               uint8_t *included) {
    if (strcmp(values[0], "-1") == 0) {
        if (ranges_hold(values[2], sequence))
            memset(included, 1, keys->count);
    } else if (keys->numbers) {
        uint64_t last = idti_sql_number(values[2]);
        for (size_t i = 0; i < keys->count; i++)
            included[i] |= keys->numbers[i] <= last;
    } else {
        uint8_t last[IDT_KEY_MAX];
        size_t length;
        idti_sql_parse_hex(values[2], last, sizeof last, &length);
        for (size_t i = 0; i < keys->count; i++)
            included[i] |= idti_key_compare(keys->bytes[i], keys->lengths[i], last, length) <= 0;
    }
}
