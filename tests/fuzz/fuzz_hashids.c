/* Input: min_length, then four parts between NULs: a salt, an alphabet, separators, and an ID or hex. */
#include "support/test.h"

#include <idtally/hashids.h>

enum {
    LONGEST = 1024
};

static void check(const idt_hashids *hashids, const char *id, size_t length) {
    static char text[32 * LONGEST], hex[6 * LONGEST + 1];
    uint64_t numbers[LONGEST];
    size_t count, written, digits;
    int status = idt_hashids_decode(hashids, id, length, numbers, length / 2, &count);
    require(status == IDT_OK || status == IDT_ERR_PARSE || status == IDT_ERR_RANGE);
    if (status == IDT_OK) {
        require(idt_hashids_encode(hashids, numbers, count, text, length + 1, &written) == IDT_OK);
        require(written == length && memcmp(text, id, length) == 0);
    }
    require((count == 1) == (idt_hashids_decode_one(hashids, id, length, numbers) == IDT_OK));
    if (idt_hashids_decode_hex(hashids, id, length, hex, 6 * length + 1, &digits) == IDT_OK) {
        require(idt_hashids_encode_hex(hashids, hex, digits, text, length + 1, &written) == IDT_OK);
        require(written == length && memcmp(text, id, length) == 0);
    }
    if (length && idt_hashids_encode_hex(hashids, id, length, text, sizeof text, &written) == IDT_OK) {
        require(idt_hashids_decode_hex(hashids, text, written, hex, length + 1, &digits) == IDT_OK);
        require(digits == length && strncasecmp(hex, id, length) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 1 || size > LONGEST)
        return 0;
    char copy[LONGEST + 4] = "";
    memcpy(copy, data, size);
    const char *parts[3];
    size_t start = 1;
    for (size_t i = 0; i < 3; start += strlen(copy + start) + 1, i++)
        parts[i] = copy[start] ? copy + start : NULL;
    size_t length = start < size ? size - start : 0;

    idt_hashids *hashids;
    idt_hashids_options options = {sizeof options, parts[0], parts[1], parts[2], data[0]};
    if (idt_hashids_open(&options, &hashids) == IDT_OK)
        check(hashids, (const char *)data + size - length, length);
    idt_hashids_close(hashids);
    return 0;
}
