/* Worker leases and sequences. Each change is one transaction in one round trip, so that no lock is held
 * while the client is paused or gone. */
#include "adaptors/sql/sql.h"

typedef struct taking {
    idt_store_lease *lease;
    uint64_t candidate;
    bool found, all_held;
} taking;

/* The held workers come in rising order, so the candidate ends on the first gap. */
static void skip_held(void *argument, const char *const *values) {
    taking *self = argument;
    self->candidate += idti_sql_number(values[0]) == self->candidate;
}

static void read_taken(void *argument, const char *const *values) {
    taking *self = argument;
    self->found = true;
    self->lease->worker = (uint32_t)self->candidate;
    self->lease->fence = idti_sql_number(values[0]);
    self->lease->ceiling = idti_sql_number(values[1]);
}

/* A worker that this owner holds counts as free: the reply to an earlier try was lost. */
static int take(sql_connection *connection, void *argument) {
    taking *self = argument;
    const idt_store_lease *lease = self->lease;
    self->candidate = lease->first_worker;
    self->found = false;
    idti_sql_begin_read(connection);
    idti_sql(connection,
             "SELECT worker FROM idtally__leases WHERE pool = %l AND worker BETWEEN %u AND %u "
             "AND expires_ms >= %N AND owner <> %u ORDER BY worker",
             lease->pool, self->candidate, (uint64_t)lease->last_worker, lease->owner);
    int status = idti_sql_run(connection, skip_held, self);
    self->all_held = self->candidate > lease->last_worker;
    if (status || self->all_held)
        return status;

    connection->store->dialect->begin(connection);
    idti_sql(connection,
             "INSERT INTO idtally__leases (pool, worker, owner, fence, expires_ms, ceiling_ms) "
             "VALUES (%l, %u, 0, 0, 0, 0) %c fence = idtally__leases.fence;",
             lease->pool, self->candidate, "pool, worker");
    idti_sql(connection,
             "UPDATE idtally__leases SET owner = %u, fence = fence + 1, expires_ms = %N + %u "
             "WHERE pool = %l AND worker = %u AND (expires_ms < %N OR owner = %u);",
             lease->owner, (uint64_t)lease->ttl_ms, lease->pool, self->candidate, lease->owner);
    idti_sql(
        connection,
        "SELECT fence, ceiling_ms FROM idtally__leases WHERE pool = %l AND worker = %u AND owner = %u;%s",
        lease->pool, self->candidate, lease->owner, connection->store->dialect->commit);
    status = idti_sql_run(connection, read_taken, self);
    if (!status && !self->found)
        return idti_sql_fail(connection, SQL_FAULT_LOCKED, "others took each free worker first");
    return status;
}

int idti_sql_lease_take(void *context, idt_store_lease *lease) {
    taking self = {.lease = lease};
    int status = idti_sql_call(context, SQL_LEASE, take, &self);
    if (!status && self.all_held)
        return idti_fail(IDT_ERR_BUSY, "workers %u to %u of the pool \"%s\" are all leased",
                         lease->first_worker, lease->last_worker, lease->pool);
    return idti_sql_done(status);
}

typedef struct renewal {
    const idt_store_lease *lease;
    bool held;
} renewal;

static int renew(sql_connection *connection, void *argument) {
    renewal *self = argument;
    const idt_store_lease *lease = self->lease;
    connection->store->dialect->begin(connection);
    if (lease->ttl_ms)
        idti_sql(connection,
                 "UPDATE idtally__leases SET expires_ms = %G(expires_ms, %N + %u), "
                 "ceiling_ms = %G(ceiling_ms, %u)",
                 (uint64_t)lease->ttl_ms, lease->ceiling);
    else
        idti_sql(connection, "UPDATE idtally__leases SET owner = 0, expires_ms = 0, ceiling_ms = %u",
                 lease->ceiling);
    idti_sql(connection, " WHERE pool = %l AND worker = %u AND owner = %u AND fence = %u;%s", lease->pool,
             (uint64_t)lease->worker, lease->owner, lease->fence, connection->store->dialect->commit);
    int status = idti_sql_run(connection, NULL, NULL);
    self->held = connection->matched;
    return status;
}

int idti_sql_lease_renew(void *context, const idt_store_lease *lease) {
    renewal self = {.lease = lease};
    int status = idti_sql_call(context, SQL_LEASE, renew, &self);
    if (!status && !self.held)
        return idti_fail(IDT_ERR_LEASE, "the lease on worker %u of the pool \"%s\" is no longer ours",
                         lease->worker, lease->pool);
    return idti_sql_done(status);
}

typedef struct reservation {
    const char *name;
    uint64_t floor, count, last;
    bool overflowed;
} reservation;

static void read_last(void *argument, const char *const *values) {
    ((reservation *)argument)->last = idti_sql_number(values[0]);
}

/* After a lost reply this takes another block, and nobody gets the first. */
static int reserve(sql_connection *connection, void *argument) {
    reservation *self = argument;
    const char *const *sum = connection->store->dialect->exact_sum;
    connection->store->dialect->begin(connection);
    idti_sql(connection,
             "INSERT INTO idtally__sequences (name, last_number) VALUES (%l, %u) "
             "%c last_number = %s%G(idtally__sequences.last_number, %u)%s%u%s;"
             "SELECT last_number FROM idtally__sequences WHERE name = %l;%s",
             self->name, self->floor + self->count, "name", sum[0], self->floor, sum[1], self->count, sum[2],
             self->name, connection->store->dialect->commit);
    int status = idti_sql_run(connection, read_last, self);
    self->overflowed = status && connection->fault == SQL_FAULT_RANGE;
    return status;
}

int idti_sql_reserve(void *context, const char *name, uint64_t floor, uint64_t count, uint64_t *last) {
    reservation self = {.name = name, .floor = floor, .count = count};
    int status = idti_sql_call(context, SQL_SEQUENCE, reserve, &self);
    if (self.overflowed)
        return idti_fail(IDT_ERR_RANGE, "the sequence \"%s\" would pass 2^63 - 1", name);
    if (!status)
        *last = self.last;
    return idti_sql_done(status);
}
