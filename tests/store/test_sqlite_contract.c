#include "support/store_contract.h"

#ifdef IDT_WITH_SQLITE
#include <idtally/sqlite.h>

int main(void) {
    return store_contract_run(
        &(store_subject){.name = "sqlite", .url = test_path("contract.db"), .open = idt_sqlite_open});
}
#else
int main(void) {
    return 0;
}
#endif
