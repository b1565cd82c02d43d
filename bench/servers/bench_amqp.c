/* Publishing and relaying. A row that moves a batch gives the time per key. */
#include <string.h>

#include <idtally/amqp.h>

#include "servers/parts.h"

typedef struct job {
    uint32_t kind;
    size_t keys;
    const char *parameters;
    bool time_the_relay;
} job;

typedef struct rig {
    job job;
    parts batches;
    idt_store *publisher, *sink;
    idt_amqp_relay *relay;
    uint64_t relayed; /* the sum of the deltas */
} rig;

static int sum_deltas(void *context, const idt_store_part *part, uint64_t *rejects) {
    (void)rejects;
    for (size_t i = 0; i < part->keys.count; i++)
        ((rig *)context)->relayed += (uint64_t)part->deltas[i];
    return IDT_STORE_DONE;
}

static void *open_rig(void *argument, unsigned threads) {
    (void)threads;
    rig *self = calloc(1, sizeof *self);
    bench_check(self);
    self->job = *(job *)argument;
    self->batches = parts_make(self->job.kind, self->job.keys);
    idt_store_options options = parts_options(&self->batches);
    idt_store_functions sink = {.size = sizeof sink, .apply = sum_deltas};
    char url[300];
    snprintf(url, sizeof url, "%s?%s%s", getenv("IDT_RABBITMQ_URL"),
             self->job.parameters ? self->job.parameters : "queue=", self->batches.name);
    bench_check(idt_amqp_open(url, &options, &self->publisher) == IDT_OK);
    bench_check(idt_store_open(&sink, self, &options, &self->sink) == IDT_OK);
    bench_check(idt_amqp_relay_open(url, self->sink, NULL, &self->relay) == IDT_OK);
    bench_check(idt_amqp_relay_step(self->relay, 0, NULL) == IDT_OK);
    return self;
}

static void close_rig(void *state, uint64_t operations) {
    (void)operations;
    rig *self = state;
    bench_check(self->relayed == self->batches.part.sequence * self->job.keys);
    idt_amqp_relay_close(self->relay);
    idt_store_close(self->sink);
    idt_store_close(self->publisher);
    parts_free(&self->batches);
    free(self);
}

static void publish_and_relay(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    rig *self = state;
    for (; count; count -= self->job.keys) {
        parts_apply_next(&self->batches, self->publisher);
        if (!self->job.time_the_relay)
            bench_pause();
        for (uint32_t outcome; self->relayed < self->batches.part.sequence * self->job.keys;)
            bench_check(idt_amqp_relay_step(self->relay, 60000, &outcome) == IDT_OK &&
                        outcome == IDT_RELAY_APPLIED);
        if (!self->job.time_the_relay)
            bench_resume();
    }
}

static void get_stats(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    for (idt_amqp_relay_stats stats = {.size = sizeof stats}; count--;)
        bench_check(idt_amqp_relay_get_stats(((rig *)state)->relay, &stats) == IDT_OK && !stats.failures);
}

static void open_and_close(void *url, uint64_t count, unsigned thread) {
    (void)thread;
    int wanted = *(const char *)url == 'a' ? IDT_OK : IDT_ERR_ARGUMENT;
    while (count--) {
        idt_store *store;
        idt_amqp_relay *relay;
        bench_check(idt_amqp_open(url, NULL, &store) == wanted);
        bench_check(idt_amqp_relay_open(url, store, NULL, &relay) == wanted);
        idt_amqp_relay_close(relay);
        idt_store_close(store);
    }
}

static void measure(const char *name, void (*run)(void *, uint64_t, unsigned), job work) {
    char full_name[100];
    snprintf(full_name, sizeof full_name, "amqp/%s/%s%s", name, bench_size_name(work.keys),
             work.kind == IDT_KEY_TEXT ? "-text" : "");
    if (getenv("IDT_RABBITMQ_URL"))
        bench_measure(&(bench_row){
            .name = full_name, .ours = {NULL, run, open_rig, close_rig, &work}, .step = work.keys});
    else
        bench_skip(full_name, "its server was not started");
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    size_t keys = bench_scale(11000, 100000);
    measure("publish", publish_and_relay, (job){.keys = 100});
    measure("publish", publish_and_relay, (job){.keys = keys});
    measure("publish", publish_and_relay, (job){.keys = 10 * keys});
    measure("publish", publish_and_relay, (job){.kind = IDT_KEY_TEXT, .keys = keys});
    measure("publish-by-key", publish_and_relay, (job){.keys = 100, .parameters = "exchange="});
    measure("publish+relay", publish_and_relay, (job){.keys = keys, .time_the_relay = true});
    measure("relay-stats", get_stats, (job){.keys = 1});
    bench_measure(&(bench_row){.name = "amqp/open+close",
                               .ours = {.run = open_and_close, .argument = "amqp://127.0.0.1:1"}});
    bench_measure(&(bench_row){.name = "amqp/open/error",
                               .ours = {.run = open_and_close, .argument = "http://127.0.0.1:1"}});
    return bench_finish();
}
