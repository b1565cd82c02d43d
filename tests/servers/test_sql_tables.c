#include "support/sql_subjects.h"

int main(void) {
    return sql_for_each_server(sql_tables_run) + sql_for_each_server(sql_locks_run) +
           sql_for_each_server(sql_ledger_run);
}
