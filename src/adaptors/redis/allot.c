/* Worker leases and sequences. Running one of these again after a lost reply may waste a block of numbers,
 * and hands out nothing twice. */
#include "adaptors/redis/functions.h"
#include "adaptors/redis/layout.h"

static const char lease_script[] =
#include "redis/lease.lua.inc"
    ;
static const char reserve_script[] =
#include "redis/reserve.lua.inc"
    ;

static void start(idti_redis_command *command, const char *script, const char *kind, const char *label) {
    char key[sizeof "idtally:sequence:" + IDT_STORE_LABEL_MAX];
    idti_redis_add_script(command, script, 1);
    idti_redis_add_key(command, key, (size_t)snprintf(key, sizeof key, "idtally:%s:%s", kind, label));
}

/* IDT_ERR_NOT_FOUND, with no error set, if the script turned the request down. */
static int change_lease(idti_redis *store, const char *action, uint32_t worker, idt_store_lease *lease) {
    idti_redis_command command = {};
    start(&command, lease_script, "lease", lease->pool);
    idti_redis_add(&command, action);
    idti_redis_add_signed(&command, lease->ttl_ms);
    idti_redis_add_signed(&command, worker);
    idti_redis_add_signed(&command, lease->last_worker);
    idti_redis_add_padded(&command, lease->owner);
    idti_redis_add_padded(&command, lease->fence);
    idti_redis_add_padded(&command, lease->ceiling);
    int status = idti_redis_run(&store->client, IDTI_REDIS_ALLOT, &command, 1);
    const redisReply *reply = command.reply;
    if (!status && reply->type == REDIS_REPLY_NIL)
        status = IDT_ERR_NOT_FOUND;
    if (!status &&
        (reply->elements != 3 ||
         !idti_redis_parse_unsigned(reply->element[2]->str, reply->element[2]->len, &lease->ceiling)))
        status = idti_redis_unexpected();
    if (!status) {
        lease->worker = (uint32_t)reply->element[0]->integer;
        lease->fence = (uint64_t)reply->element[1]->integer;
    }
    idti_redis_commands_free(&command, 1);
    return status;
}

int idti_redis_lease_take(void *context, idt_store_lease *lease) {
    idt_store_lease taken = *lease;
    taken.ceiling = 0;
    int status = change_lease(context, "take", lease->first_worker, &taken);
    if (status == IDT_ERR_NOT_FOUND)
        return idti_fail(IDT_ERR_BUSY, "workers %u to %u of the pool \"%s\" are all held",
                         lease->first_worker, lease->last_worker, lease->pool);
    if (!status)
        *lease = taken;
    return idti_redis_done(status);
}

int idti_redis_lease_renew(void *context, const idt_store_lease *lease) {
    idt_store_lease renewed = *lease;
    int status = change_lease(context, "renew", lease->worker, &renewed);
    if (status == IDT_ERR_NOT_FOUND)
        return idti_fail(IDT_ERR_LEASE, "worker %u of the pool \"%s\" has passed to another holder",
                         lease->worker, lease->pool);
    return idti_redis_done(status);
}

int idti_redis_reserve(void *context, const char *name, uint64_t floor, uint64_t count, uint64_t *last) {
    idti_redis *store = context;
    idti_redis_command command = {};
    start(&command, reserve_script, "sequence", name);
    idti_redis_add_signed(&command, (int64_t)floor);
    idti_redis_add_signed(&command, (int64_t)count);
    int status = idti_redis_run(&store->client, IDTI_REDIS_ALLOT, &command, 1);
    if (!status && command.reply->type == REDIS_REPLY_NIL)
        status = idti_fail(IDT_ERR_RANGE, "the sequence \"%s\" would pass 2^63 - 1", name);
    if (!status && !idti_redis_parse_unsigned(command.reply->str, command.reply->len, last))
        status = idti_redis_unexpected();
    idti_redis_commands_free(&command, 1);
    return idti_redis_done(status);
}
