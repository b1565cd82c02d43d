#include "support/id_kinds.h"

#include <uuid/uuid.h>

#include "base/bytes.h"
#include "base/deadline.h"
#include "base/region.h"
#include "support/test.h"

idt_snowflake *id_kinds_snowflake;
_Atomic uint64_t test_clock_ms;

static int make_uuid4(uint8_t *ids, size_t count) {
    return count == 1 ? idt_uuid4(ids) : idt_uuid4_many(ids, count);
}

static int make_uuid7(uint8_t *ids, size_t count) {
    return count == 1 ? idt_uuid7(ids) : idt_uuid7_many(ids, count);
}

static int make_ulid(uint8_t *ids, size_t count) {
    return count == 1 ? idt_ulid(ids) : idt_ulid_many(ids, count);
}

static int make_typeid(uint8_t *ids, size_t count) {
    char text[MOST_IDS_AT_ONCE * 32];
    int status =
        count == 1 ? idt_typeid("post", text) : idt_typeid_many("post", count, ',', text, sizeof text, NULL);
    for (size_t i = 0; i < count && status == IDT_OK; i++)
        status = idt_typeid_parse("post", text + 32 * i, 31, ids + 16 * i);
    return status;
}

static int make_prefixed_ulid(uint8_t *ids, size_t count) {
    char text[MOST_IDS_AT_ONCE * 32];
    int status = count == 1 ? idt_prefixed_ulid("post", text)
                            : idt_prefixed_ulid_many("post", count, ',', text, sizeof text, NULL);
    for (size_t i = 0; i < count && status == IDT_OK; i++)
        status = idt_prefixed_ulid_parse("post", text + 32 * i, 31, ids + 16 * i);
    return status;
}

static int make_snowflake(uint8_t *ids, size_t count) {
    uint64_t numbers[MOST_IDS_AT_ONCE];
    int status = count == 1 ? idt_snowflake_next(id_kinds_snowflake, numbers)
                            : idt_snowflake_next_many(id_kinds_snowflake, numbers, count);
    for (size_t i = 0; i < count && status == IDT_OK; i++) {
        idti_store_big64(ids + 16 * i, numbers[i]);
        idti_store64(ids + 16 * i + 8, 0);
    }
    return status;
}

static uint64_t first_48_bits(const uint8_t *id) {
    return idti_load_big64(id) >> 16;
}

static uint64_t snowflake_time(const uint8_t *id) {
    return (idti_load_big64(id) >> 22) + 1288834974657;
}

const id_kind id_kinds[ID_KINDS] = {
    {"UUID v7", make_uuid7, first_48_bits, true},
    {"ULID", make_ulid, first_48_bits, true},
    {"TypeID", make_typeid, first_48_bits, true},
    {"prefixed ULID", make_prefixed_ulid, first_48_bits, true},
    {"Snowflake", make_snowflake, snowflake_time, false},
    {"UUID v4", make_uuid4, NULL, true},
};

static uint64_t frozen_ns(void *context) {
    (void)context;
    return test_clock_ms * IDTI_NS_PER_MS;
}

void test_freeze_clock(uint64_t unix_ms) {
    test_clock_ms = unix_ms;
    idt_set_clock(frozen_ns, NULL);
}

int test_restore_sources(void **) {
    idt_snowflake_close(id_kinds_snowflake);
    id_kinds_snowflake = NULL;
    idt_set_clock(NULL, NULL);
    idt_set_random(NULL, NULL);
    idti_boot_id_replace(NULL);
    return 0;
}

uint64_t test_wall_ms(void) {
    return idti_read_ns(CLOCK_REALTIME) / IDTI_NS_PER_MS;
}

const uint8_t *test_uuid(const char *text) {
    static uuid_t ids[4];
    static size_t next;
    uint8_t *id = ids[next++ % COUNT_OF(ids)];
    require(uuid_parse(text, id) == 0);
    return id;
}
