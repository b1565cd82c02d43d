#include "adaptors/sql/survey.h"

#include <stdckdint.h>
#include <stdlib.h>

typedef struct finding {
    int64_t total;
    size_t stored_key; /* where it starts in `stored_keys` */
    uint32_t index;
    uint32_t rows;
    bool total_fits;
} finding;

typedef struct findings {
    finding *list;
    size_t count;
    bool keys_may_fold;
    idti_text stored_keys;
} findings;

static void read_finding(void *argument, const char *const *values) {
    findings *all = argument;
    uint64_t index = idti_sql_number(values[0]) - 1;
    if (index >= all->count)
        return;
    finding *found = &all->list[index];
    /* Of several rows, all keys that fold together settle on the same one. */
    if (found->rows++ && (!all->keys_may_fold || all->stored_keys.failed ||
                          strcmp(values[2], all->stored_keys.data + found->stored_key) >= 0))
        return;
    found->total_fits = idti_sql_parse_integer(values[1], &found->total);
    if (all->keys_may_fold) {
        found->stored_key = all->stored_keys.length;
        idti_text_bytes(&all->stored_keys, values[2], strlen(values[2]) + 1);
    }
}

static int compare_rows(const finding *a, const finding *b, const char *stored_keys) {
    if (!a->rows || !b->rows)
        return !a->rows - !b->rows;
    return strcmp(stored_keys + a->stored_key, stored_keys + b->stored_key);
}

static int by_row_then_index(const void *a, const void *b, void *stored_keys) {
    const finding *left = a, *right = b;
    int order = compare_rows(left, right, stored_keys);
    return order ? order : (left->index > right->index) - (left->index < right->index);
}

static bool fits(const sql_layout *layout, const finding *row, int64_t sum, int64_t delta) {
    int64_t total;
    return row->total_fits && !ckd_add(&sum, sum, delta) && !ckd_add(&total, row->total, sum) &&
           total >= layout->lowest && total <= layout->highest;
}

static void sort_out(const sql_layout *layout, const sql_rows *rows, const findings *all, int64_t *sums,
                     uint32_t *picks, sql_survey *survey) {
    uint32_t *updated = picks, *missing = picks + rows->count, *unfit = picks + 2 * rows->count;
    survey->update = (sql_rows){.keys = rows->keys, .deltas = sums, .picks = updated};
    survey->no_row = (sql_rows){.keys = rows->keys, .deltas = rows->deltas, .picks = missing};
    survey->out_of_range = (sql_rows){.keys = rows->keys, .deltas = rows->deltas, .picks = unfit};
    const finding *leader = NULL; /* carries the deltas of all keys of its row */
    for (const finding *found = all->list; found < all->list + all->count; found++) {
        bool joins = leader && all->keys_may_fold && !compare_rows(leader, found, all->stored_keys.data);
        int64_t delta = rows->deltas[found->index];
        if (!found->rows) {
            missing[survey->no_row.count++] = found->index;
        } else if (!fits(layout, found, joins ? sums[leader->index] : 0, delta)) {
            unfit[survey->out_of_range.count++] = found->index;
        } else if (joins) {
            sums[leader->index] += delta;
        } else {
            leader = found;
            sums[found->index] = delta;
            updated[survey->update.count++] = found->index;
            survey->rows_to_match += found->rows;
        }
    }
}

int idti_sql_survey(sql_connection *connection, const sql_rows *rows, sql_survey *survey) {
    const sql_layout *layout = &connection->layout;
    *survey =
        (sql_survey){.memory = calloc(rows->count, sizeof(finding) + sizeof(int64_t) + 3 * sizeof(uint32_t))};
    if (!survey->memory)
        return idti_fail_memory();
    findings all = {.list = survey->memory,
                    .count = rows->count,
                    .keys_may_fold = connection->store->key_kind == IDT_KEY_TEXT};
    for (uint32_t i = 0; i < all.count; i++)
        all.list[i].index = i;

    sql_rows keys = {.keys = rows->keys, .count = rows->count};
    idti_sql(connection, "SELECT b.i, %s, %s FROM %r %s %s ON %s", layout->total.data,
             all.keys_may_fold ? layout->stored_key.data : "0", &keys, connection->store->dialect->join,
             layout->table.data, layout->match.data);
    int status = idti_sql_run(connection, read_finding, &all);
    if (!status && all.stored_keys.failed)
        status = idti_fail_memory();
    if (!status) {
        if (all.keys_may_fold)
            qsort_r(all.list, all.count, sizeof *all.list, by_row_then_index, all.stored_keys.data);
        int64_t *sums = (int64_t *)(all.list + all.count);
        sort_out(layout, rows, &all, sums, (uint32_t *)(sums + all.count), survey);
    }
    idti_text_free(&all.stored_keys);
    return status;
}
