#include "support/sql_subjects.h"

static int run(const sql_subject *subject) {
    return store_faults_run(&subject->store);
}

int main(void) {
    return sql_for_each_server(run);
}
