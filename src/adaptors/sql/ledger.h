/* The ledger, which makes a repeat change nothing.
 *
 * Each source has one row with the sequence numbers of its finished batches, as in "1-41,43". A batch that
 * is not finished has a row for each part begun, with how many of its keys are done. A transaction writes
 * the source's row before it reads anything, so it waits for any other on that source, including one whose
 * client is gone but whose commit is still under way. */
#ifndef IDT_ADAPTORS_LEDGER_H
#define IDT_ADAPTORS_LEDGER_H

#include "adaptors/sql/sql.h"

typedef struct sql_ledger {
    idti_text applied;
    uint64_t blind_ms; /* batches made up to this time may have been applied and forgotten */
    uint64_t keys_done;
    uint64_t parts_finished;
    bool new_source;
    bool finished; /* this part needs nothing more */
    bool unsure;   /* its deltas may be in already, so they must become rejects */
} sql_ledger;

/* Begins a transaction and reads where the part stands. Start `ledger` zeroed, and free `applied` last. */
int idti_ledger_claim(sql_connection *connection, const idt_store_part *part, sql_ledger *ledger);

/* Records that the part's first `keys_done` keys are done, and commits. */
int idti_ledger_commit(sql_connection *connection, const idt_store_part *part, const sql_ledger *ledger,
                       size_t keys_done);

/* An sql_body: forgets long-idle sources if there are very many. */
int idti_ledger_prune(sql_connection *connection, void *unused);

/* Extends a query of three columns with rows that have a negative first one. Give each of them to
 * idti_ledger_mark_included, after clearing `included`. */
void idti_ledger_add_progress_query(sql_connection *connection, const idt_store_read *read);
void idti_ledger_mark_included(const char *const *values, uint64_t sequence, const idt_store_keys *keys,
                               uint8_t *included);

#endif
