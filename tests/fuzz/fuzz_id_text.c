/* Every parser of UUID, ULID, TypeID, prefixed ULID and Snowflake, at every level of the codecs. The levels
 * must agree, and what a parser accepts must lead back to the same ID. */
#include <inttypes.h>
#include <uuid/uuid.h>

#include "support/id_kinds.h"
#include "support/test.h"
#include "text/kernels.h"

typedef struct readings {
    int statuses[8];
    uint8_t ids[6][16], batches[2][8][16];
    size_t parsed[2];
} readings;

static void read_batch(size_t kind, const char *text, size_t length, readings *all) {
    size_t width = kind ? 26 : 36, stride = width + length % 3;
    size_t count = length < width ? 0 : (length - width) / stride + 1;
    uint8_t ids[8][16];
    all->statuses[6 + kind] = (kind ? idt_ulid_parse_many : idt_uuid_parse_many)(
        text, stride, count < 8 ? count : 8, ids[0], &all->parsed[kind]);
    memcpy(all->batches[kind], ids, 16 * all->parsed[kind]);
}

static void read_all(const char *text, size_t length, readings *all) {
    memset(all, 0, sizeof *all);
    all->statuses[0] = idt_uuid_parse(text, length, all->ids[0]);
    all->statuses[1] = idt_ulid_parse(text, length, all->ids[1]);
    all->statuses[2] = idt_typeid_parse(NULL, text, length, all->ids[2]);
    all->statuses[3] = idt_typeid_parse("a_b", text, length, all->ids[3]);
    all->statuses[4] = idt_prefixed_ulid_parse(NULL, text, length, all->ids[4]);
    all->statuses[5] = idt_prefixed_ulid_parse("a_b", text, length, all->ids[5]);
    read_batch(0, text, length, all);
    read_batch(1, text, length, all);
}

static void check_round_trips(const char *text, size_t length, const readings *all) {
    char copy[128] = "", again[IDT_TYPEID_TEXT_SIZE];
    uint8_t id[16];
    memcpy(copy, text, length < sizeof copy ? length : 0);
    if (length == 36)
        require(uuid_parse(copy, id) == 0 ? !all->statuses[0] && !memcmp(id, all->ids[0], 16)
                                          : all->statuses[0]);
    if (all->statuses[1] == IDT_OK) {
        idt_ulid_format(all->ids[1], again);
        require(idt_ulid_parse(again, 26, id) == IDT_OK && memcmp(id, all->ids[1], 16) == 0);
    }
    uint64_t number;
    if (idt_snowflake_parse(text, length, &number) == IDT_OK) {
        snprintf(again, sizeof again, "%0*" PRIu64, (int)length, number);
        require(strcmp(again, copy) == 0);
    }
    require(all->statuses[3] ==
            (length == 30 && !memcmp(text, "a_b_", 4) ? all->statuses[2] : IDT_ERR_PARSE));
    if (all->statuses[2] == IDT_OK) {
        copy[length > 26 ? length - 27 : 0] = '\0';
        require(idt_typeid_format(copy, all->ids[2], again) == IDT_OK && memcmp(again, text, length) == 0);
        require(all->statuses[4] == IDT_OK && memcmp(all->ids[4], all->ids[2], 16) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static idti_codecs levels[IDTI_SIMD_LEVELS];
    static size_t level_count;
    for (; !levels[idti_simd_best()].hex_decode; level_count++) {
        idti_codec_choose(level_count);
        levels[level_count] = idti_codec;
    }
    readings first = {}, other;
    for (size_t level = 0; level < level_count; level++) {
        idti_codec = levels[level];
        read_all((const char *)data, size, level ? &other : &first);
        require(!level || memcmp(&first, &other, sizeof first) == 0);
    }
    check_round_trips((const char *)data, size, &first);
    return 0;
}

/* Random bytes are hardly ever an ID, so some inputs start from valid ones. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    static const char *const valid[] = {"017f22e2-79b0-7cc3-98c4-dc0c0c07398f",
                                        "{017F22E279B07CC398C4DC0C0C07398F}",
                                        "urn:uuid:017f22e2-79b0-7cc3-98c4-dc0c0c07398f",
                                        "01BX73KC0TNH409RTFD1JXKmO0",
                                        "a_b_01h455vb4pex5vsknk084sn02q",
                                        "18446744073709551615"};
    if (seed % 8 == 0) {
        const char *id = valid[seed / 8 % COUNT_OF(valid)];
        size_t length = strlen(id), copies = seed & 1024 ? 6 : 1;
        for (size = 0; size < copies * length && size < most; size++)
            data[size] = (uint8_t)id[size % length];
    }
    return LLVMFuzzerMutate(data, size, most);
}
