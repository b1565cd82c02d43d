/* Every generator behind one signature, so that a promise is tested on all of them; and a clock to set. */
#ifndef IDT_TEST_ID_KINDS_H
#define IDT_TEST_ID_KINDS_H

#include <stdatomic.h>

#include <idtally.h>

typedef struct id_kind {
    const char *name;
    /* Makes up to 64 IDs, as 16 bytes each that memcmp orders. A count of 1 takes the single call. */
    int (*make)(uint8_t *ids, size_t count);
    uint64_t (*time)(const uint8_t *id); /* NULL if it has none, and no order */
    bool random;
} id_kind;

enum {
    ID_KINDS = 6,
    ORDERED_ID_KINDS = 5, /* the first */
    MOST_IDS_AT_ONCE = 64
};
extern const id_kind id_kinds[ID_KINDS];

/* The generator of the Snowflake kind, with the default layout. Tests open and close it. */
extern idt_snowflake *id_kinds_snowflake;

/* A time in 2024, and the clock that test_freeze_clock installs, which tests move. */
#define TEST_MS UINT64_C(1718150400000)
extern _Atomic uint64_t test_clock_ms;
void test_freeze_clock(uint64_t unix_ms);

/* A cmocka teardown: brings back the real clock, random source and boot ID, and closes id_kinds_snowflake. */
int test_restore_sources(void **state);
#define id_test(name) cmocka_unit_test_teardown(name, test_restore_sources)

uint64_t test_wall_ms(void);

/* The 16 bytes of a UUID, read by libuuid. Valid for the next three calls. */
const uint8_t *test_uuid(const char *text);

#endif
