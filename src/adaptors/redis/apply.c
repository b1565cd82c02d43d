/* Applying a batch: apply.lua runs on each piece of each shard. */
#include <endian.h>
#include <stdlib.h>

#include "adaptors/redis/functions.h"
#include "adaptors/redis/plan.h"

enum {
    PIECES_IN_FLIGHT = 16, /* which share a deadline and a round trip */
    PACKED_INT32 = 0xd2,
    PACKED_TEXT = 0xdb,
    PACKED_ARRAY = 0xdd
};

static const char script[] =
#include "redis/apply.lua.inc"
    ;

/* A MessagePack type, and its value or length. */
static void pack(idti_text *out, uint8_t type, uint32_t value) {
    char *place = idti_text_extend(out, 1 + sizeof value);
    if (!place)
        return;
    *place = (char)type;
    memcpy(place + 1, &(uint32_t){htobe32(value)}, sizeof value);
}

static void pack_text(idti_text *out, idti_redis_span text) {
    pack(out, PACKED_TEXT, (uint32_t)text.length);
    idti_text_bytes(out, text.bytes, text.length);
}

static void pack_delta(idti_text *out, int64_t delta, bool negate) {
    if (delta > INT32_MIN && delta <= INT32_MAX) {
        pack(out, PACKED_INT32, (uint32_t)(negate ? -delta : delta));
        return;
    }
    char text[IDTI_REDIS_DIGITS], *end = text + sizeof text;
    char *first = idti_redis_digits(end, delta < 0 ? -(uint64_t)delta : (uint64_t)delta, 1);
    if ((delta < 0) != negate)
        *--first = '-';
    pack_text(out, (idti_redis_span){first, (size_t)(end - first)});
}

static void add_members_and_deltas(idti_redis_command *command, const idti_redis_plan *plan,
                                   idti_redis_piece piece, const int64_t *deltas) {
    idti_text arrays[2] = {};
    for (size_t i = 0; i < 2; i++)
        pack(&arrays[i], PACKED_ARRAY, (uint32_t)(piece.end - piece.begin));
    for (size_t place = piece.begin; place < piece.end; place++) {
        char buffer[IDTI_REDIS_MEMBER_SIZE];
        pack_text(&arrays[0], idti_redis_member(plan->store, plan->keys, plan->order[place], buffer));
        pack_delta(&arrays[1], deltas[plan->order[place]], plan->store->ranked);
    }
    for (size_t i = 0; i < 2; i++) {
        command->arguments.failed |= arrays[i].failed;
        idti_redis_add_bytes(command, arrays[i].data, arrays[i].length);
        idti_text_free(&arrays[i]);
    }
}

static void write_piece(idti_redis_command *command, const idti_redis_plan *plan, idti_redis_piece piece,
                        const idt_store_part *part) {
    const idti_redis *store = plan->store;
    const idt_redis_ranking_options *ranking = &store->ranking;
    idti_redis_start_script(command, script, (const char *[]){":ledger", ":rejects", NULL}, plan, piece);
    idti_redis_add_layout(command, store, plan->shards);
    idti_redis_add_batch(command, part->batch_id, part->source, part->sequence);
    idti_redis_add_padded(command, part->sequence + 1);
    idti_redis_add_signed(command, part->index);
    idti_redis_add_signed(command, part->parts);
    idti_redis_add_signed(command, (int64_t)(piece.begin - plan->starts[piece.shard]));
    idti_redis_add_signed(command, piece.end == plan->starts[piece.shard + 1]);
    idti_redis_add_signed(command, store->ranked);
    idti_redis_add_signed(command,
                          ranking->period_s ? plan->start_s + ranking->period_s + ranking->keep_s : 0);
    add_members_and_deltas(command, plan, piece, part->deltas);
}

static int run_pieces(idti_redis *store, idti_redis_command *commands, size_t count, uint64_t *rejects) {
    int status = count ? idti_redis_run(&store->client, IDTI_REDIS_WRITE, commands, count) : IDT_OK;
    for (size_t i = 0; i < count; i++) {
        if (!status)
            status = idti_redis_expect(commands[i].reply, REDIS_REPLY_INTEGER);
        if (commands[i].reply)
            *rejects += (uint64_t)commands[i].reply->integer;
    }
    idti_redis_commands_free(commands, count);
    return status;
}

/* Every shard gets a piece, if only an empty one, so that its ledger has no gaps to remember. The shards take
 * turns, which keeps all the nodes of a cluster at work. */
static int apply_plan(idti_redis *store, const idti_redis_plan *plan, const idt_store_part *part,
                      uint64_t *rejects) {
    idti_redis_command commands[PIECES_IN_FLIGHT] = {};
    size_t count = 0;
    int status = IDT_OK;
    bool more = true;
    for (size_t offset = 0; more && !status; offset += store->part_keys) {
        more = false;
        for (unsigned shard = 0; !status && shard < plan->shards; shard++) {
            size_t begin = plan->starts[shard] + offset, end = plan->starts[shard + 1];
            if (offset && begin >= end)
                continue;
            idti_redis_piece piece = idti_redis_piece_at(plan, shard, begin, store->part_keys);
            more |= piece.end < end;
            write_piece(&commands[count++], plan, piece, part);
            if (count == PIECES_IN_FLIGHT) {
                status = run_pieces(store, commands, count, rejects);
                count = 0;
            }
        }
    }
    return status ? status : run_pieces(store, commands, count, rejects);
}

int idti_redis_apply(void *context, const idt_store_part *part, uint64_t *rejects) {
    idti_redis *store = context;
    idti_redis_plan plan;
    int status = idti_redis_plan_make(&plan, store, IDTI_REDIS_WRITE, &part->keys,
                                      idti_redis_batch_ms(part->batch_id));
    if (!status)
        status = apply_plan(store, &plan, part, rejects);
    free(plan.order);
    if (status)
        store->shards = 0; /* the name may have been deleted and made again */
    return idti_redis_done(status);
}
