/* Reading totals: some of them, or all. */
#include <stdlib.h>

#include "adaptors/redis/functions.h"
#include "adaptors/redis/plan.h"
#include "count/keys.h"

enum {
    READ_KEYS = 1000 /* in one command */
};

static const char script[] =
#include "redis/read.lua.inc"
    ;

static bool needs_script(const idti_redis *store, const idt_store_read *read) {
    return store->ranked || read->included;
}

static void write_piece(idti_redis_command *command, const idti_redis_plan *plan, idti_redis_piece piece,
                        const idt_store_read *read) {
    if (needs_script(plan->store, read)) {
        idti_redis_start_script(command, script, (const char *[]){":ledger", NULL}, plan, piece);
        idti_redis_add(command, plan->store->ranked ? "ZSCORE" : "HGET");
        idti_redis_add_batch(command, read->batch_id, read->source, read->sequence);
    } else {
        idti_redis_add(command, "HMGET");
        idti_redis_add_board(command, plan->store, &(idti_redis_board){.shard = piece.shard});
    }
    for (size_t place = piece.begin; place < piece.end; place++) {
        char buffer[IDTI_REDIS_MEMBER_SIZE];
        idti_redis_span member = idti_redis_member(plan->store, plan->keys, plan->order[place], buffer);
        idti_redis_add_bytes(command, member.bytes, member.length);
    }
}

/* A batch's keys are applied in ascending order, so the last one that it has reached divides them. */
static int read_progress(const idti_redis_plan *plan, idti_redis_piece piece, const redisReply *progress,
                         const idt_store_read *read) {
    const idti_redis *store = plan->store;
    /* A batch of another period adds nothing to these boards, so it must not count as pending either. */
    bool all = progress->integer ||
               idti_redis_period_at(store, idti_redis_batch_ms(read->batch_id)) != plan->start_s;
    bool some = !all && progress->type == REDIS_REPLY_STRING;
    idti_redis_key last;
    int status = some ? idti_redis_read_member(store, idti_redis_string(progress), &last) : IDT_OK;
    for (size_t place = piece.begin; !status && place < piece.end; place++) {
        size_t i = plan->order[place];
        if (!some)
            read->included[i] = all;
        else if (store->key_kind == IDT_KEY_NUMBER)
            read->included[i] = read->keys.numbers[i] <= last.number;
        else
            read->included[i] =
                idti_key_compare(read->keys.bytes[i], read->keys.lengths[i], last.bytes, last.length) <= 0;
    }
    return status;
}

static int read_piece(const idti_redis_plan *plan, idti_redis_piece piece, const redisReply *reply,
                      const idt_store_read *read) {
    size_t count = piece.end - piece.begin;
    if (reply->elements != count + needs_script(plan->store, read))
        return idti_redis_unexpected();
    int status = read->included ? read_progress(plan, piece, reply->element[count], read) : IDT_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = idti_redis_read_total(plan->store, reply->element[i],
                                       &read->totals[plan->order[piece.begin + i]]);
    return status;
}

static int read_plan(idti_redis *store, const idti_redis_plan *plan, const idt_store_read *read) {
    size_t most = read->keys.count / READ_KEYS + plan->shards, count = 0;
    idti_redis_command *commands = calloc(most, sizeof *commands + sizeof(idti_redis_piece));
    if (!commands)
        return idti_fail_memory();
    idti_redis_piece *pieces = (idti_redis_piece *)(commands + most);
    for (unsigned shard = 0; shard < plan->shards; shard++)
        for (size_t begin = plan->starts[shard]; begin < plan->starts[shard + 1];
             begin = pieces[count++].end) {
            pieces[count] = idti_redis_piece_at(plan, shard, begin, READ_KEYS);
            write_piece(&commands[count], plan, pieces[count], read);
        }
    int status = idti_redis_run(&store->client, IDTI_REDIS_READ, commands, count);
    for (size_t i = 0; !status && i < count; i++)
        status = read_piece(plan, pieces[i], commands[i].reply, read);
    idti_redis_commands_free(commands, count);
    free(commands);
    return status;
}

int idti_redis_totals(void *context, const idt_store_read *read) {
    idti_redis_plan plan;
    int status = idti_redis_plan_make(&plan, context, IDTI_REDIS_READ, &read->keys, idti_redis_now_ms());
    if (!status)
        status = read_plan(context, &plan, read);
    free(plan.order);
    return idti_redis_done(status);
}

typedef struct scan {
    idti_redis *store;
    idt_store_visit *visit;
    void *argument;
    idti_redis_key keys[READ_KEYS];
    uint64_t numbers[READ_KEYS];
    const void *bytes[READ_KEYS];
    size_t lengths[READ_KEYS];
    int64_t totals[READ_KEYS];
} scan;

static int visit_pairs(scan *self, const redisReply *pairs) {
    int status = idti_redis_expect_strings(pairs, 2);
    for (size_t at = 0; !status && at < pairs->elements;) {
        size_t count = 0;
        for (; !status && count < READ_KEYS && at < pairs->elements; count++, at += 2) {
            idti_redis_key *key = &self->keys[count];
            status = idti_redis_read_member(self->store, idti_redis_string(pairs->element[at]), key);
            if (!status)
                status = idti_redis_read_total(self->store, pairs->element[at + 1], &self->totals[count]);
            self->numbers[count] = key->number;
            self->bytes[count] = key->bytes;
            self->lengths[count] = key->length;
        }
        idt_store_keys keys = {.count = count, .bytes = self->bytes, .lengths = self->lengths};
        if (self->store->key_kind == IDT_KEY_NUMBER)
            keys = (idt_store_keys){.count = count, .numbers = self->numbers};
        if (!status)
            status = self->visit(self->argument, &keys, self->totals);
    }
    return status;
}

static int scan_board(scan *self, const idti_redis_board *board) {
    uint64_t cursor = 0, server = 0;
    int status;
    do {
        idti_redis_command command = {};
        idti_redis_add(&command, self->store->ranked ? "ZSCAN" : "HSCAN");
        idti_redis_add_board(&command, self->store, board);
        idti_redis_add_signed(&command, (int64_t)cursor);
        idti_redis_add(&command, "COUNT");
        idti_redis_add_signed(&command, READ_KEYS);
        status = idti_redis_run(&self->store->client, IDTI_REDIS_READ, &command, 1);
        const redisReply *reply = command.reply;
        /* A cursor means nothing to another server, which would skip and repeat keys. */
        if (!status && cursor && command.server != server)
            status =
                idti_fail(IDT_ERR_STORE, "Redis restarted or moved the totals during the scan: start again");
        if (!status && (reply->elements != 2 ||
                        !idti_redis_parse_unsigned(reply->element[0]->str, reply->element[0]->len, &cursor)))
            status = idti_redis_unexpected();
        if (!status)
            status = visit_pairs(self, reply->element[1]);
        server = command.server;
        idti_redis_commands_free(&command, 1);
    } while (!status && cursor);
    return status;
}

int idti_redis_scan(void *context, idt_store_visit *visit, void *argument) {
    idti_redis *store = context;
    if (store->ranking.group_separator)
        return idti_fail(IDT_ERR_UNSUPPORTED,
                         "a ranking with groups cannot be scanned: page through a group");
    scan *self = malloc(sizeof *self);
    if (!self)
        return idti_fail_memory();
    self->store = store;
    self->visit = visit;
    self->argument = argument;
    unsigned shards;
    int status = idti_redis_shards(store, IDTI_REDIS_READ, &shards);
    idti_redis_board board = {.start_s = idti_redis_period_at(store, idti_redis_now_ms())};
    for (; !status && board.shard < shards; board.shard++)
        status = scan_board(self, &board);
    free(self);
    return idti_redis_done(status);
}
