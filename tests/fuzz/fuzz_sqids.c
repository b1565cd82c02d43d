/* Input: min_length, then three parts between NULs: an alphabet, words between commas, and an ID. */
#include "support/test.h"

#include "support/sqids_model.h"

enum {
    LONGEST = 512
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 1 || size > LONGEST)
        return 0;
    char parts[LONGEST + 2] = "";
    memcpy(parts, data + 1, size - 1);
    char *words = parts + strlen(parts) + 1;
    size_t start = 1 + (size_t)(words - parts) + strlen(words) + 1, length = start < size ? size - start : 0;
    const char *id = (const char *)data + size - length, *list[LONGEST + 1] = {NULL};
    for (size_t i = 0; words; i++)
        list[i] = strsep(&words, ",");

    idt_sqids_options options = {sizeof options, *parts ? parts : "abcAB01", list, data[0]};
    idt_sqids *sqids;
    if (idt_sqids_open(&options, &sqids) != IDT_OK)
        return 0;
    uint64_t ours[LONGEST], wanted[LONGEST];
    size_t count, wanted_count;
    int status = idt_sqids_decode(sqids, id, length, ours, length / 2, &count);
    require(status ==
            (sqids_model_decode(&options, id, length, wanted, &wanted_count) ? IDT_OK : IDT_ERR_RANGE));
    require(status != IDT_OK || (count == wanted_count && memcmp(ours, wanted, count * sizeof *ours) == 0));

    char text[2 * LONGEST], wanted_text[2 * LONGEST];
    bool encodes = sqids_model_encode(&options, ours, count, wanted_text);
    require(encodes == (idt_sqids_encode(sqids, ours, count, text, sizeof text, NULL) == IDT_OK));
    require(!encodes || strcmp(text, wanted_text) == 0);
    bool canonical = count == 1 && strlen(text) == length && memcmp(text, id, length) == 0;
    require(canonical == (idt_sqids_decode_one(sqids, id, length, ours) == IDT_OK));

    if (idt_sqids_decode_many(sqids, id, length, ' ', ours, LONGEST, &count) == IDT_OK) {
        require(idt_sqids_encode_many(sqids, ours, count, ' ', text, length + 1, NULL) == IDT_OK);
        require(memcmp(text, id, length) == 0);
    }
    idt_sqids_close(sqids);
    return 0;
}
