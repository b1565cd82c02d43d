/* The SQL store, written once. An adaptor supplies a dialect: how to connect and run a script, and the
 * phrases in which databases differ.
 *
 * Every exchange is one script of statements with their values inline, so that a transaction takes three
 * round trips and nothing is left on the server between two of them. Keys travel as numbers or in hex. */
#ifndef IDT_ADAPTORS_SQL_H
#define IDT_ADAPTORS_SQL_H

#include <stdatomic.h>

#include <idtally/custom_store.h>

#include "adaptors/common/pool.h"
#include "adaptors/common/text.h"
#include "base/status.h"

typedef struct sql_store sql_store;
typedef struct sql_connection sql_connection;

/* What a failure means for the next try. */
typedef enum sql_fault {
    SQL_FAULT_OTHER,   /* give up */
    SQL_FAULT_LOST,    /* the connection broke, and the script may have run */
    SQL_FAULT_LOCKED,  /* a lock time-out or a deadlock */
    SQL_FAULT_MISSING, /* no such table */
    SQL_FAULT_RANGE,   /* some row's sum does not fit */
    SQL_FAULT_REFUSED  /* a constraint or a trigger objects to some row */
} sql_fault;

/* Keys and deltas as the relation b(i, k, d), where i counts from 1. */
typedef struct sql_rows {
    idt_store_keys keys;
    const int64_t *deltas; /* NULL leaves d out */
    const uint32_t *picks; /* NULL, or which of the keys and deltas are meant */
    size_t count;
    bool verbatim; /* keep keys that the key column cannot hold; otherwise they are NULL */
} sql_rows;

/* What the catalogue says of the table of totals, which statements call t. */
typedef struct sql_layout {
    idti_text table;      /* for a join: the name, AS t, and any hint */
    idti_text match;      /* t's key is b.k */
    idti_text stored_key; /* t's key as a number, or in hex with or without hyphens */
    idti_text total;      /* t's total as an integer */
    idti_text assignment; /* for the dialect's update */
    int64_t lowest, highest;
    bool unique;       /* a key matches one row at most */
    bool slow_upserts; /* slower than updates; they count a row that exists as two matches */
    bool lists_keys;   /* MySQL: an update names its keys in a list, and joins nothing */
    bool utf8_only;    /* the key column holds only valid UTF-8 */
    bool no_nul;
} sql_layout;

/* A NULL column is "". The values last until it returns. */
typedef void sql_on_row(void *argument, const char *const *values);
enum {
    SQL_MAX_COLUMNS = 10
};

typedef struct sql_dialect {
    const char *name;
    uint32_t part_keys;
    uint64_t pause_ns; /* between the parts of a batch, where one lock covers the database */

    /* These fail through idti_sql_fail. `connect` sets `client`, which is disconnected even if it failed. */
    int (*connect)(sql_connection *connection);
    /* Runs the script up to its first error, and adds the rows that its writes match to `matched`. */
    int (*run)(sql_connection *connection, sql_on_row *on_row, void *argument);
    void (*disconnect)(sql_connection *connection);
    void (*free_address)(void *address);
    /* Fills the layout. Fails with SQL_FAULT_MISSING if there is no such table. */
    int (*describe)(sql_connection *connection);

    /* These append to the script. */
    void (*begin)(sql_connection *connection);
    void (*rows)(sql_connection *connection, const sql_rows *rows);
    void (*upsert)(sql_connection *connection, const sql_rows *rows); /* into our own table */
    /* In the user's table it must not wait long for one row while it holds others. */
    void (*update)(sql_connection *connection, const sql_rows *rows);

    const char *commit, *rollback;
    const char *before_read; /* takes the time-out in milliseconds; may be NULL */
    const char *before_create, *after_create;
    const char *join;        /* with the left side as the outer loop */
    const char *on_conflict; /* takes the key's columns */
    const char *now_ms, *greatest;
    const char *exact_sum[3]; /* before, between and after two integers: a sum that fails on overflow */
    const char *hex;          /* takes an expression */
    const char *key_bytes[3]; /* b.k for the column of rejected keys, by key kind */
    char identifier_quote;
    const char *string_opening;
    bool backslash_escapes;

    /* Column types, and what follows a CREATE TABLE. */
    const char *key_types[3], *label_type, *text_type, *bytes_type, *unsigned_type, *serial_type;
    const char *table_options, *byte_key_options;
} sql_dialect;

/* Each has connections of its own, so that none queues behind another. */
typedef enum sql_role {
    SQL_APPLY,
    SQL_READ,
    SQL_LEASE,
    SQL_SEQUENCE,
    SQL_ROLES
} sql_role;

struct sql_store {
    const sql_dialect *dialect;
    void *address;
    uint32_t key_kind, timeout_ms, lock_timeout_ms, part_keys;
    bool own_table;
    char *schema; /* may be NULL */
    char *table, *key_column, *count_column;
    idti_text destination; /* names this store's rows in the shared tables */
    idti_pool pools[SQL_ROLES];
    /* What earlier transactions taught; hints only. */
    atomic_size_t part_limit;
    atomic_uint careful_parts;
    sql_store *next_abandoned;
};

struct sql_connection {
    sql_store *store;
    void *client;
    uint64_t deadline;
    idti_text script;
    size_t script_budget; /* for the rows of one script, in bytes */
    uint64_t matched;
    sql_fault fault;
    bool format_checked, described;
    sql_layout layout;
};

/* store.c. Takes over `address`, also when it fails. */
int idti_sql_open(const sql_dialect *dialect, void *address, const idt_store_options *options,
                  idt_store **store);

/* script.c. Appends to the script, or to `text`:
 *   %s  SQL as it is      %u  a uint64_t     %d  an int64_t        %x  16 bytes as a string in hex
 *   %q  a string          %i  an identifier  %l  a label, which may hold any byte
 *   %r  const sql_rows *  %h  an expression's bytes in hex         %c  on a conflict in these columns, set
 * and without an argument
 *   %T  the table   %K  its key column   %C  its count column   %D  the destination   %N  now   %G  greatest
 */
void idti_sql(sql_connection *connection, const char *format, ...);
void idti_sql_into(sql_connection *connection, idti_text *text, const char *format, ...);

/* Runs the script and empties it. `on_row` may be NULL. */
int idti_sql_run(sql_connection *connection, sql_on_row *on_row, void *argument);
/* Begins a script that only reads. */
void idti_sql_begin_read(sql_connection *connection);

/* Sets the fault and the error, and returns the status. */
int idti_sql_fail(sql_connection *connection, sql_fault fault, const char *message);
int idti_sql_fail_timeout(sql_connection *connection);

/* For describe. */
int idti_sql_fail_no_table(sql_connection *connection);
int idti_sql_fail_table(sql_connection *connection, const char *why);
/* `type` is "" if there is no such column. */
int idti_sql_fail_key_column(sql_connection *connection, const char *type);
int idti_sql_fail_count_column(sql_connection *connection, const char *type);

/* rows.c */
static inline size_t idti_sql_pick(const sql_rows *rows, size_t row) {
    return rows->picks ? rows->picks[row] : row;
}

/* Up to `limit` keys from `first` on, as many as fit one script and at least one. */
sql_rows idti_sql_slice(const sql_connection *connection, const idt_store_keys *keys, const int64_t *deltas,
                        size_t first, size_t limit);
/* Must this UUID or text key be sent as NULL? */
bool idti_sql_key_is_unfit(const sql_connection *connection, const sql_rows *rows, size_t index);

/* `words` has a space before and after each. */
bool idti_sql_is_among(const char *word, const char *words);
/* False unless it is a whole number that fits. */
bool idti_sql_parse_integer(const char *text, int64_t *number);
/* A number that our own columns hold, signed or not. */
uint64_t idti_sql_number(const char *text);
/* Skips hyphens. False for other characters and past `capacity`. */
bool idti_sql_parse_hex(const char *text, uint8_t *bytes, size_t capacity, size_t *length);

/* session.c. Runs `body` on a ready connection, and again where that may help, within the store's time-out.
 * What a failed body has left open is rolled back. */
typedef int sql_body(sql_connection *connection, void *argument);
int idti_sql_call(sql_store *store, sql_role role, sql_body *body, void *argument);
void idti_sql_connection_free(sql_connection *connection);

/* schema.c */
int idti_sql_create_tables(sql_connection *connection, bool with_totals);
int idti_sql_check_format(sql_connection *connection);
int idti_sql_describe(sql_connection *connection);

/* The store's functions: apply.c, read.c, rejects.c and leases.c. */
int idti_sql_apply(void *context, const idt_store_part *part, uint64_t *rejects);
int idti_sql_totals(void *context, const idt_store_read *read);
int idti_sql_scan(void *context, idt_store_visit *visit, void *argument);
int idti_sql_record_rejects(sql_connection *connection, const uint8_t batch_id[16], sql_rows rows,
                            uint64_t reason);
int idti_sql_rejects(void *context, uint64_t after, idt_store_reject *rejects, size_t capacity,
                     size_t *count);
int idti_sql_remove_rejects(void *context, const idt_store_reject *rejects, size_t count);
int idti_sql_lease_take(void *context, idt_store_lease *lease);
int idti_sql_lease_renew(void *context, const idt_store_lease *lease);
int idti_sql_reserve(void *context, const char *name, uint64_t floor, uint64_t count, uint64_t *last);

static inline int idti_sql_done(int status) {
    return status ? status : IDT_STORE_DONE;
}

#endif
