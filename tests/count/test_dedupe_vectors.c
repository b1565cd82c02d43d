/* The duplicate filter on a day of a real site. The trace lies beside the folder IDT_VECTORS. */
#include "support/dedupe_model.h"

typedef struct trace_row {
    uint64_t unix_ms;
    char path[256], viewer[16];
    uint64_t *until;
} trace_row;

static int by_pair(const void *a, const void *b) {
    const trace_row *left = *(trace_row *const *)a, *right = *(trace_row *const *)b;
    return strcmp(left->path, right->path) ?: strcmp(left->viewer, right->viewer);
}

static void it_matches_the_model_on_a_real_trace(void **) {
    enum {
        ROWS = 47736
    };
    char path[512];
    snprintf(path, sizeof path, "%s/../traces/epa-1995-08-30.tsv", getenv("IDT_VECTORS") ?: "/dev/null");
    FILE *file = fopen(path, "re");
    if (!file)
        skip();
    static trace_row rows[ROWS], *sorted[ROWS];
    static uint64_t until[ROWS];
    require(file && fscanf(file, "%*[^\n]") == 0);
    for (size_t i = 0; i < ROWS; i++) {
        char seconds[16];
        require(fscanf(file, "%15s\t%255[^\t]\t%15s", seconds, rows[i].path, rows[i].viewer) == 3);
        rows[i].unix_ms = strtoull(seconds, NULL, 10) * 1000;
        sorted[i] = &rows[i];
    }
    fclose(file);
    qsort(sorted, ROWS, sizeof(trace_row *), by_pair);
    for (size_t i = 0; i < ROWS; i++)
        sorted[i]->until = i && by_pair(&sorted[i - 1], &sorted[i]) == 0 ? sorted[i - 1]->until : &until[i];

    static const uint64_t seconds[] = {1, 2, 7, 60, 1800, 3601, 86400, 1000000};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        idt_dedupe *filter = open_filter(NULL, seconds[i] * 1000, 40000, IDT_KEY_TEXT);
        memset(until, 0, sizeof until);
        for (trace_row *row = rows; row < rows + ROWS; row++) {
            int first;
            assert_ok(idt_dedupe_check_key_at(filter, row->path, strlen(row->path), row->viewer,
                                              strlen(row->viewer), row->unix_ms, &first));
            assert_int_equal(first, model_is_first(row->until, row->unix_ms, seconds[i] * 1000));
        }
        idt_dedupe_close(filter);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_matches_the_model_on_a_real_trace)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
