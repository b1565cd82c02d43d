#include "support/test.h"

#include <idtally/dated.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static idt_sqids *sqids;
    if (!sqids)
        require(idt_sqids_open(&(idt_sqids_options){sizeof(idt_sqids_options), "_01ab", NULL, 0}, &sqids) ==
                IDT_OK);
    const char *id = (const char *)data;
    uint32_t month;
    uint64_t number;
    bool expected = idt_dated_parse(sqids, "fb", id, size, NULL, &number) == IDT_OK;
    if (idt_dated_parse(sqids, NULL, id, size, &month, &number) != IDT_OK) {
        require(!expected);
        return 0;
    }
    char prefix[64] = "", text[IDT_DATED_SIZE];
    for (size_t i = 0; id[0] > '9' && id[i + 1] > '9'; i++)
        prefix[i] = id[i];
    size_t length;
    require(expected == (strcmp(prefix, "fb") == 0));
    require(idt_dated_format(sqids, prefix, month, number, text, sizeof text, &length) == IDT_OK);
    require(length == size && memcmp(text, id, size) == 0);
    return 0;
}
