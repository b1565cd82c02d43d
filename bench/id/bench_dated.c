#include <idtally/dated.h>

#include "harness/bench.h"

static void month_of(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    uint32_t month;
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_dated_month(1790000000000 + i, &month) == IDT_OK && month >= 202609);
}

static void format(void *sqids, uint64_t count, unsigned thread) {
    (void)thread;
    char text[IDT_DATED_SIZE];
    size_t length;
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_dated_format(sqids, "fb", 202609, 1000000 + i % 1000000, text, sizeof text,
                                     &length) == IDT_OK &&
                    length == 15);
}

static void parse(void *sqids, uint64_t count, unsigned thread) {
    (void)thread;
    uint32_t month;
    for (uint64_t i = 0, number; i < count; i++)
        bench_check(idt_dated_parse(sqids, "fb", "fb_202609_JExTR", 15, &month, &number) == IDT_OK &&
                    month == 202609 && number == 4572721);
}

static void refuse(void *sqids, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t i = 0, number; i < count; i++)
        bench_check(idt_dated_parse(sqids, "fb", "fb_202613_JExTR", 15, NULL, &number) == IDT_ERR_PARSE);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    idt_sqids *sqids;
    bench_check(idt_sqids_open(NULL, &sqids) == IDT_OK);
    bench_measure(&(bench_row){.name = "dated/month", .ours.run = month_of});
    bench_measure(&(bench_row){.name = "dated/format", .ours = {.run = format, .argument = sqids}});
    bench_measure(&(bench_row){.name = "dated/parse", .ours = {.run = parse, .argument = sqids}});
    bench_measure(&(bench_row){.name = "dated/parse/refused", .ours = {.run = refuse, .argument = sqids}});
    idt_sqids_close(sqids);
    return bench_finish();
}
