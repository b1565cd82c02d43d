/* The Redis store beside what one would write by hand over hiredis, with its arguments formatted beforehand.
 * A row that applies a batch gives the time per key. */
#include <string.h>

#include <hiredis.h>

#include <idtally/redis.h>

#include "servers/parts.h"

typedef struct job {
    const char *url;
    bool ranked;
    uint32_t kind;
    size_t keys;
    size_t read; /* keys in each call that reads */
} job;

typedef struct rig {
    job job;
    parts batches;
    idt_store *store;
    redisContext *plain;
} rig;

static rig *new_rig(const job *wanted) {
    rig *self = calloc(1, sizeof *self);
    bench_check(self);
    self->job = *wanted;
    self->batches = parts_make(wanted->kind, wanted->keys);
    return self;
}

static void *open_store(void *argument, unsigned threads) {
    (void)threads;
    rig *self = new_rig(argument);
    idt_store_options options = parts_options(&self->batches);
    bench_check((self->job.ranked ? idt_redis_ranking_open(self->job.url, &options, NULL, &self->store)
                                  : idt_redis_open(self->job.url, &options, &self->store)) == IDT_OK);
    parts_apply_next(&self->batches, self->store);
    return self;
}

static redisContext *connect_plainly(const char *url) {
    redisContext *context = redisConnect("127.0.0.1", (int)strtol(strrchr(url, ':') + 1, NULL, 10));
    bench_check(context && !context->err);
    freeReplyObject(redisCommand(context, "AUTH p@ss/w0rd"));
    return context;
}

static void close_rig(void *state, uint64_t operations) {
    (void)operations;
    rig *self = state;
    parts *batches = &self->batches;
    if (self->store) {
        parts_check(batches, self->store, 0, self->job.keys);
        idt_store_close(self->store);
    } else {
        redisReply *total = redisCommand(self->plain, "%s %s %s", self->job.ranked ? "ZSCORE" : "HGET",
                                         batches->name, batches->texts[0]);
        bench_check(total && total->str && strtoull(total->str, NULL, 10) >= batches->part.sequence);
        freeReplyObject(total);
        redisFree(self->plain);
    }
    parts_free(batches);
    free(self);
}

static void apply(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    rig *self = state;
    for (; count; count -= self->job.keys)
        parts_apply_next(&self->batches, self->store);
}

static void apply_by_script(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    rig *self = state;
    bench_pause();
    size_t words = 4 + 2 * self->job.keys;
    const char **arguments = calloc(words, sizeof *arguments);
    size_t *lengths = calloc(words, sizeof *lengths);
    bench_check(arguments && lengths);
    const char *start[] = {
        "EVAL",
        self->job.ranked ? "for i = 1, #ARGV, 2 do redis.call('ZINCRBY', KEYS[1], ARGV[i + 1], ARGV[i]) end"
                         : "for i = 1, #ARGV, 2 do redis.call('HINCRBY', KEYS[1], ARGV[i], ARGV[i + 1]) end",
        "1", self->batches.name};
    for (size_t i = 0; i < words; i++) {
        arguments[i] = i < 4 ? start[i] : i % 2 ? "1" : self->batches.texts[(i - 4) / 2];
        lengths[i] = strlen(arguments[i]);
    }
    bench_resume();
    for (; count; count -= self->job.keys, self->batches.part.sequence++) {
        redisReply *reply = redisCommandArgv(self->plain, (int)words, arguments, lengths);
        bench_check(reply && reply->type == REDIS_REPLY_NIL);
        freeReplyObject(reply);
    }
    free(arguments);
    free(lengths);
}

static void *open_plain(void *argument, unsigned threads) {
    (void)threads;
    rig *self = new_rig(argument);
    self->plain = connect_plainly(self->job.url);
    apply_by_script(self, self->job.keys, 0);
    return self;
}

static void apply_row_by_row(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    rig *self = state;
    for (size_t i = 0; count--; i = (i + 1) % self->job.keys) {
        redisReply *reply =
            redisCommand(self->plain, "HINCRBY %s %s 1", self->batches.name, self->batches.texts[i]);
        bench_check(reply && reply->type == REDIS_REPLY_INTEGER);
        freeReplyObject(reply);
    }
}

static void read_totals(void *state, uint64_t count, unsigned thread) {
    rig *self = state;
    for (uint64_t random = thread; count--;)
        parts_check(&self->batches, self->store, bench_random(&random) % (self->job.keys - self->job.read),
                    self->job.read);
}

static void read_plainly(void *state, uint64_t count, unsigned thread) {
    rig *self = state;
    const char *arguments[2 + 1000] = {"HMGET", self->batches.name};
    for (uint64_t random = thread; count--;) {
        size_t first = bench_random(&random) % (self->job.keys - self->job.read);
        memcpy(arguments + 2, self->batches.pointers + first, self->job.read * sizeof *arguments);
        redisReply *reply = redisCommandArgv(self->plain, (int)self->job.read + 2, arguments, NULL);
        bench_check(reply && reply->elements == self->job.read && reply->element[0]->str);
        freeReplyObject(reply);
    }
}

static int count_keys(void *sum, const idt_store_keys *keys, const int64_t *totals) {
    for (size_t i = 0; i < keys->count; i++)
        *(int64_t *)sum += totals[i];
    return IDT_OK;
}

static void scan(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    rig *self = state;
    int64_t sum = 0;
    for (uint64_t done = 0; done < count; done += self->job.keys)
        bench_check(idt_store_scan(self->store, count_keys, &sum) == IDT_OK);
    bench_check(sum == (int64_t)count);
}

/* All scores are equal, so a key's rank is its index. */
static void rank(void *state, uint64_t count, unsigned thread) {
    rig *self = state;
    const parts *keys = &self->batches;
    for (uint64_t random = thread; count--;) {
        size_t i = bench_random(&random) % self->job.keys, found;
        bench_check((self->job.kind == IDT_KEY_NUMBER
                         ? idt_redis_ranking_rank(self->store, 0, keys->numbers[i], &found)
                         : idt_redis_ranking_rank_key(self->store, 0, keys->texts[i], keys->lengths[i],
                                                      &found)) == IDT_OK);
        bench_check(found == i);
    }
}

static void page(void *state, uint64_t count, unsigned thread) {
    rig *self = state;
    uint64_t keys[20 * PARTS_KEY_SIZE / 8];
    int64_t scores[20];
    for (uint64_t random = thread; count--;) {
        size_t offset = bench_random(&random) % (self->job.keys - 20), lengths[20], found;
        if (self->job.kind == IDT_KEY_NUMBER)
            bench_check(idt_redis_ranking_page(self->store, 0, offset, 20, keys, scores, &found) == IDT_OK &&
                        keys[0] == self->batches.numbers[offset]);
        else
            bench_check(idt_redis_ranking_page_keys(self->store, 0, NULL, 0, offset, 20, keys, sizeof keys,
                                                    lengths, scores, &found) == IDT_OK &&
                        memcmp(keys, self->batches.texts[offset], lengths[0]) == 0);
        bench_check(found == 20 && scores[19] == 1);
    }
}

static void size(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    rig *self = state;
    for (size_t found; count--;)
        bench_check(idt_redis_ranking_size(self->store, 0, NULL, 0, &found) == IDT_OK &&
                    found == self->job.keys);
}

static void remove_absent(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    rig *self = state;
    while (count--)
        bench_check((self->job.kind == IDT_KEY_NUMBER
                         ? idt_redis_ranking_remove(self->store, 0, 1)
                         : idt_redis_ranking_remove_key(self->store, 0, "a", 1)) == IDT_ERR_NOT_FOUND);
}

static void open_and_close(void *url, uint64_t count, unsigned thread) {
    (void)thread;
    for (idt_store *store; count--; idt_store_close(store))
        bench_check((idt_redis_open(url, NULL, &store) == IDT_OK) == (*(const char *)url == 'r'));
}

static void measure(const char *name, job *work, void (*ours)(void *, uint64_t, unsigned), bench_row row) {
    char full_name[100];
    snprintf(full_name, sizeof full_name, "redis/%s/%s%s", name, bench_size_name(work->keys),
             work->kind == IDT_KEY_TEXT ? "-text" : "");
    row.name = full_name;
    row.ours = (bench_subject){.run = ours, .open = open_store, .close = close_rig, .argument = work};
    row.peers[0].open = open_plain;
    row.peers[0].close = close_rig;
    row.peers[0].argument = work;
    if (work->url)
        bench_measure(&row);
    else
        bench_skip(full_name, "its server was not started");
}

static void measure_apply(const char *name, job work, double target) {
    measure(name, &work, apply,
            (bench_row){.peers[0] = {.name = "one script", .run = apply_by_script},
                        .step = work.keys,
                        .target = target});
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    const char *url = getenv("IDT_REDIS_URL");
    size_t keys = bench_scale(2000, 100000), members = bench_scale(1500, 50000);
    job totals = {.url = url, .keys = keys}, spread = {.url = getenv("IDT_CLUSTER_URL"), .keys = keys};
    measure_apply("apply", totals, 0.8);
    measure_apply("apply", (job){.url = url, .kind = IDT_KEY_TEXT, .keys = keys}, 0.8);
    measure_apply("apply", (job){.url = url, .keys = 100}, 0);
    measure("apply", &(job){.url = url, .keys = 10 * keys}, apply, (bench_row){.step = 10 * keys});
    measure_apply("apply-ranking", (job){.url = url, .ranked = true, .keys = keys}, 0.8);
    measure_apply("apply-valkey", (job){.url = getenv("IDT_VALKEY_URL"), .keys = keys}, 0.8);
    /* The peer's cost for a key does not depend on the batch, and a large one would take it many seconds. */
    measure("apply-or-row-by-row", &(job){.url = url, .keys = keys / 10}, apply,
            (bench_row){.peers[0] = {.name = "HINCRBY for each key", .run = apply_row_by_row},
                        .step = keys / 10,
                        .target = 5});
    measure("apply-cluster", &spread, apply, (bench_row){.step = keys});
    measure("scan", &totals, scan, (bench_row){.step = keys});

    totals.keys = spread.keys = members;
    totals.read = spread.read = 20;
    measure("totals-of-20", &totals, read_totals,
            (bench_row){.peers[0] = {.name = "HMGET", .run = read_plainly}});
    measure("totals-of-20", &totals, read_totals, (bench_row){.threads = 2});
    measure("totals-of-20", &totals, read_totals, (bench_row){.threads = 64});
    measure("totals-of-20-cluster", &spread, read_totals, (bench_row){});
    totals.read = 1000;
    measure("totals-of-1000", &totals, read_totals,
            (bench_row){.peers[0] = {.name = "HMGET", .run = read_plainly}});

    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind += 2) {
        job ranking = {.url = url, .ranked = true, .kind = kind, .keys = members};
        measure("ranking-rank", &ranking, rank, (bench_row){});
        measure("ranking-page-of-20", &ranking, page, (bench_row){});
        measure("ranking-size", &ranking, size, (bench_row){});
        measure("ranking-remove-absent", &ranking, remove_absent, (bench_row){});
    }
    measure("ranking-page-of-20", &(job){.url = url, .ranked = true, .keys = 10 * members}, page,
            (bench_row){});
    bench_measure(&(bench_row){.name = "redis/open+close",
                               .ours = {.run = open_and_close, .argument = "redis://127.0.0.1:1"}});
    bench_measure(&(bench_row){.name = "redis/open/error",
                               .ours = {.run = open_and_close, .argument = "http://127.0.0.1:1"}});
    return bench_finish();
}
