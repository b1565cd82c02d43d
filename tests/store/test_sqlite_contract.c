#include "support/sql_subjects.h"

int main(void) {
    sql_subject sqlite;
    if (!sql_subject_find("sqlite", &sqlite))
        return 0;
    return store_contract_run(&sqlite.store) + sql_tables_run(&sqlite) + sql_locks_run(&sqlite) +
           sql_ledger_run(&sqlite);
}
