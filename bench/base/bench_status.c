#include <idtally/status.h>

#include "harness/bench.h"

static void version(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_version()[0] == IDT_VERSION[0]);
}

static void describe(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    for (uint64_t i = 0; i < count; i++)
        bench_check(*idt_strerror(-(int)(i & 15)));
}

static void set_and_read(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_set_error(IDT_ERR_STORE, "the server went away") < 0 && *idt_last_error() == 't');
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    bench_measure(&(bench_row){.name = "status/version", .ours.run = version});
    bench_measure(&(bench_row){.name = "status/strerror", .ours.run = describe});
    bench_measure(&(bench_row){.name = "status/set_error+last_error", .ours.run = set_and_read});
    return bench_finish();
}
