/* The rows that every SQL store is timed on. */
#ifndef IDT_BENCH_SQL_ROWS_H
#define IDT_BENCH_SQL_ROWS_H

#include <idtally.h>

#include "harness/bench.h"

/* Each adds 1 to the total of each key in idtally_bench, in one transaction. */
typedef void sql_by_hand(const uint64_t *keys, size_t count);

typedef struct sql_database {
    const char *name, *url;
    int (*open)(const char *url, const idt_store_options *options, idt_store **store);
    void (*run)(const char *statement);
    sql_by_hand *update, *upsert;
    sql_by_hand *row_by_row; /* over a socket; NULL where there is none */
    uint64_t table_rows;     /* a batch has a tenth as many keys */
} sql_database;

/* Applying large batches beside the statements written by hand. */
void sql_measure_apply(const sql_database *database);

/* Small batches, reads, and opening. */
void sql_measure_calls(const sql_database *database);

#endif
