#include "id/loops.h"

static idt_sqids *sqids;
static uint32_t month;
static uint64_t number;

LOOP(month_of, 1, bench_check(idt_dated_month(1790000000000 + done, &month) == IDT_OK && month >= 202609))
LOOP(format, 1,
     bench_check(idt_dated_format(sqids, "fb", 202609, 1000000 + done % 1000000, text, sizeof text, NULL) ==
                     IDT_OK &&
                 text[15] == '\0'))
LOOP(parse, 1,
     bench_check(idt_dated_parse(sqids, "fb", "fb_202609_JExTR", 15, &month, &number) == IDT_OK &&
                 month == 202609 && number == 4572721))
LOOP(refuse, 1,
     bench_check(idt_dated_parse(sqids, "fb", "fb_202613_JExTR", 15, NULL, &number) == IDT_ERR_PARSE))

int main(int argc, char **argv) {
    bench_start(argc, argv);
    bench_check(idt_sqids_open(NULL, &sqids) == IDT_OK);
    measure("dated/month", month_of, 1, NO_PEER, 0);
    measure("dated/format", format, 1, NO_PEER, 0);
    measure("dated/parse", parse, 1, NO_PEER, 0);
    measure("dated/parse/refused", refuse, 1, NO_PEER, 0);
    idt_sqids_close(sqids);
    return bench_finish();
}
