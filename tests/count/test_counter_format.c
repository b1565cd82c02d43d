/* Files of format 1 as that format wrote them. Every later release must open these, so never change them. */
#include "support/counters.h"

#include "base/region.h"

/* The words that are not zero, by offset; the last entry gives the length. Each counter is named "views", has
 * 5 for key 0 and -2 for key 3 in a batch in flight, and 7 more for key 3. */
typedef struct word {
    size_t offset;
    uint64_t value;
} word;

// clang-format off
static const word NUMBER_FILE[] = {
    {0, 0x20796c6c61746469}, {8, 0xa7265746e756f63}, {16, 0x1}, {24, 0x100000}, {32, 0x8ce9fe0578c637dd},
    {40, 0xf3303df5441384f8}, {48, 0x38e04f2d92586c16}, {56, 0xf3674e23b03709a4}, {64, 0x1},
    {72, 0x7377656976}, {4112, 0x3}, {4120, 0x300000001}, {4128, 0xb29ac7d7c86271f1}, {6272, 0x1},
    {6320, 0x3}, {6368, 0x7670d64eedd5a201}, {6376, 0x4e836143b30ea8b}, {6384, 0x7670d64eedd5a201},
    {6392, 0x4e836143b30ea8b}, {6400, 0x1}, {6408, 0x432190320bf16169}, {6416, 0x1},
    {6424, 0x2aa20e6768582ed3}, {6432, 0x1}, {8704, 0x8000005400000094}, {8832, 0x700070000}, {13328, 0x2},
    {65544, 0x5}, {65576, 0x1}, {65592, 0x1}, {65624, 0x1a2d5ed4ed6}, {65640, 0x1}, {75872, 0x3},
    {75880, 0xfffffffffffffffe}, {131112, 0x1}, {131160, 0x1a2d5ed4ed7}, {131176, 0x1}, {141408, 0x3},
    {141416, 0x7}, {196608, 0}};
static const word NUMBER_SAVED[] = {
    {0, 0x432190320bf16169}, {8, 0x20796c6c61746469}, {16, 0xa6465766173}, {24, 0x1},
    {32, 0xf3303df5441384f8}, {40, 0x7670d64eedd5a201}, {48, 0x4e836143b30ea8b}, {56, 0x7670d64eedd5a201},
    {64, 0x4e836143b30ea8b}, {72, 0x1}, {80, 0x2}, {88, 0x1}, {112, 0x5}, {120, 0xfffffffffffffffe},
    {136, 0x3}, {144, 0x7}, {152, 0x3}, {160, 0}};
static const word TEXT_FILE[] = {
    {0, 0x20796c6c61746469}, {8, 0xa7265746e756f63}, {16, 0x200000001}, {24, 0x100000},
    {32, 0xbc3184a7f075b13f}, {40, 0xa2780a7ecd352a55}, {48, 0x5ab0b8f97805015}, {56, 0xf3674e23b03709a4},
    {64, 0x1}, {72, 0x7377656976}, {4112, 0x3}, {4120, 0x300000001}, {4128, 0x2dddd5fbe10e9e51},
    {6272, 0x1}, {6320, 0x3}, {6368, 0x8877d94eedd5a201}, {6376, 0x4681fd3b54a63295},
    {6384, 0x8877d94eedd5a201}, {6392, 0x4681fd3b54a63295}, {6400, 0x1}, {6408, 0x1d4adbbe53f86789},
    {6416, 0x1}, {6424, 0x1f30138682c81a88}, {6432, 0x1}, {8704, 0x8000005700000097}, {8832, 0x700070000},
    {13328, 0x2}, {13336, 0x5}, {65576, 0x1}, {65592, 0x1}, {65624, 0x1a2d5ed4ed9}, {65640, 0x2},
    {65656, 0x5}, {72192, 0xd027a4df00000400}, {72200, 0x5}, {72640, 0xde70d1b900000402},
    {72648, 0xfffffffffffffffe}, {73728, 0x8}, {73744, 0xb}, {73752, 0x32f2f2f}, {131112, 0x1},
    {131160, 0x1a2d5ed4eda}, {131176, 0x1}, {131192, 0x3}, {138176, 0xde70d1b900000400}, {138184, 0x7},
    {139264, 0xb}, {139272, 0x32f2f2f}, {196608, 0}};
static const word TEXT_SAVED[] = {
    {0, 0x1d4adbbe53f86789}, {8, 0x20796c6c61746469}, {16, 0xa6465766173}, {24, 0x200000001},
    {32, 0xa2780a7ecd352a55}, {40, 0x8877d94eedd5a201}, {48, 0x4681fd3b54a63295}, {56, 0x8877d94eedd5a201},
    {64, 0x4681fd3b54a63295}, {72, 0x1}, {80, 0x2}, {88, 0x1}, {96, 0x13}, {104, 0xb}, {112, 0x5},
    {120, 0xfffffffffffffffe}, {128, 0x8}, {136, 0x13}, {152, 0x32f2f2f}, {160, 0x7000000},
    {168, 0xb000000}, {176, 0x32f2f2f000000}, {190, 0}};
/* The same in large tables, where all three adds are in backlogs. */
static const word DELAYED_NUMBER_FILE[] = {
    {0, 0x20796c6c61746469}, {8, 0xa7265746e756f63}, {16, 0x1}, {24, 0x5000000}, {32, 0xae1b0a26d5d2591d},
    {40, 0x1c42728628221425}, {48, 0x7f8209e964489c46}, {56, 0xf3674e23b03709a4}, {64, 0x1},
    {72, 0x7377656976}, {4112, 0x3}, {4120, 0x8500000001}, {4128, 0xbeffc38d7cfd88c5}, {4136, 0x100000000},
    {6272, 0x1}, {6320, 0x85}, {6368, 0xb75401163d6a201}, {6376, 0x38e275dc2bd1fab6},
    {6384, 0xb75401163d6a201}, {6392, 0x38e275dc2bd1fab6}, {6400, 0x1}, {6408, 0xfbc50c21ed2fe611},
    {6416, 0x1}, {6424, 0x22c6a768268b32c6}, {6432, 0x1}, {8704, 0x800000ce8000110e},
    {18944, 0x7000000000000}, {18952, 0x7000700070007}, {18960, 0x7000700070007}, {18968, 0x7000700070007},
    {18976, 0x7000700070007}, {18984, 0x7000700070007}, {18992, 0x7000700070007}, {19000, 0x7000700070007},
    {19008, 0x7000700070007}, {19016, 0x7000700070007}, {19024, 0x7000700070007}, {19032, 0x7000700070007},
    {19040, 0x7000700070007}, {19048, 0x7000700070007}, {19056, 0x7000700070007}, {19064, 0x7000700070007},
    {19072, 0x7000700070007}, {19080, 0x7000700070007}, {19088, 0x7000700070007}, {19096, 0x7000700070007},
    {19104, 0x7000700070007}, {19112, 0x7000700070007}, {19120, 0x7000700070007}, {19128, 0x7000700070007},
    {19136, 0x7000700070007}, {19144, 0x7000700070007}, {19152, 0x7000700070007}, {19160, 0x7000700070007},
    {19168, 0x7000700070007}, {19176, 0x7000700070007}, {19184, 0x7000700070007}, {19192, 0x7000700070007},
    {19200, 0x7000700070007}, {19208, 0x7}, {25616, 0x28000}, {196648, 0x41}, {196664, 0x1},
    {196696, 0x1a2d6631140}, {4390912, 0x8}, {4390920, 0x5}, {4390952, 0xfffffffffffffffe},
    {4390968, 0x5a69164e}, {4390976, 0x3}, {4456488, 0x41}, {4456536, 0x1a2d6631143}, {8650752, 0x4},
    {8650760, 0x7}, {8650776, 0x5a69164e}, {8650784, 0x3}, {8716288, 0}};
static const word DELAYED_NUMBER_SAVED[] = {
    {0, 0xfbc50c21ed2fe611}, {8, 0x20796c6c61746469}, {16, 0xa6465766173}, {24, 0x1},
    {32, 0x1c42728628221425}, {40, 0xb75401163d6a201}, {48, 0x38e275dc2bd1fab6}, {56, 0xb75401163d6a201},
    {64, 0x38e275dc2bd1fab6}, {72, 0x1}, {80, 0x2}, {88, 0x1}, {112, 0x5}, {120, 0xfffffffffffffffe},
    {136, 0x3}, {144, 0x7}, {152, 0x3}, {160, 0}};
static const word DELAYED_TEXT_FILE[] = {
    {0, 0x20796c6c61746469}, {8, 0xa7265746e756f63}, {16, 0x200000001}, {24, 0x5000000},
    {32, 0xc06d27e5cfea0eb1}, {40, 0x8d2f5d95d03a89f1}, {48, 0x6308e96ee1608576}, {56, 0xf3674e23b03709a4},
    {64, 0x1}, {72, 0x7377656976}, {4112, 0x3}, {4120, 0x2500000001}, {4128, 0xcc23d1debc8a867c},
    {4136, 0x100000000}, {6272, 0x1}, {6320, 0x25}, {6368, 0x7c73531163d6a201}, {6376, 0xe8eec4fe9368bda0},
    {6384, 0x7c73531163d6a201}, {6392, 0xe8eec4fe9368bda0}, {6400, 0x1}, {6408, 0x5036f02391d8ccd9},
    {6416, 0x1}, {6424, 0xa6a9ab31b3c99bd6}, {6432, 0x1}, {8704, 0x800000d080000510},
    {18944, 0x7000000000000}, {18952, 0x7000700070007}, {18960, 0x7000700070007}, {18968, 0x7000700070007},
    {18976, 0x7000700070007}, {18984, 0x7000700070007}, {18992, 0x7000700070007}, {19000, 0x7000700070007},
    {19008, 0x7000700070007}, {19016, 0x7}, {25616, 0xa000}, {196648, 0x11}, {196664, 0x1},
    {196696, 0x1a2d6631153}, {1245184, 0xb}, {1245192, 0x5}, {1245208, 0x1be890a7}, {1245216, 0x8},
    {1245232, 0xfffffffffffffffe}, {1245248, 0xc8d6079f}, {1245256, 0xb}, {1245264, 0x32f2f2f},
    {1310760, 0x11}, {1310808, 0x1a2d6631154}, {2359296, 0x6}, {2359304, 0x7}, {2359320, 0xc8d6079f},
    {2359328, 0xb}, {2359336, 0x32f2f2f}, {2424832, 0}};
static const word DELAYED_TEXT_SAVED[] = {
    {0, 0x5036f02391d8ccd9}, {8, 0x20796c6c61746469}, {16, 0xa6465766173}, {24, 0x200000001},
    {32, 0x8d2f5d95d03a89f1}, {40, 0x7c73531163d6a201}, {48, 0xe8eec4fe9368bda0}, {56, 0x7c73531163d6a201},
    {64, 0xe8eec4fe9368bda0}, {72, 0x1}, {80, 0x2}, {88, 0x1}, {96, 0x13}, {104, 0xb}, {112, 0x5},
    {120, 0xfffffffffffffffe}, {128, 0x8}, {136, 0x13}, {152, 0x32f2f2f}, {160, 0x7000000}, {168, 0xb000000},
    {176, 0x32f2f2f000000}, {190, 0}};
// clang-format on

static void write_words(const char *path, const word *words) {
    static uint8_t bytes[133 << 16];
    memset(bytes, 0, sizeof bytes);
    for (; words->value; words++)
        memcpy(bytes + words->offset, &words->value, 8);
    file_write(path, bytes, words->offset);
}

static void check_files(uint32_t kind, const word *file, const word *saved, const char boot[16]) {
    const char *path = test_path("counter");
    char saved_path[600];
    snprintf(saved_path, sizeof saved_path, "%s.saved", path);
    write_words(path, file);
    write_words(saved_path, saved);
    idti_boot_id_replace((const uint8_t *)boot);
    idt_counter *counter = counter_open(path, kind, 0);
    assert_string_equal(idt_counter_name(counter), "views");
    assert_int_equal(counter_pending_index(counter, 3), 5);

    idt_batch *batch;
    int64_t totals[4] = {};
    assert_ok(idt_counter_take(counter, &batch));
    counter_sum_batch(batch, totals, 4);
    assert_memory_equal(totals, ((int64_t[]){5, 0, 0, -2}), sizeof totals);
    while (saved->offset < 40)
        saved++;
    assert_memory_equal(idt_batch_id(batch), &saved->value, 8);
    assert_ok(idt_counter_commit(counter, batch));
    idt_batch_free(batch);
    counter_drain(counter, totals, 4);
    assert_int_equal(totals[3], 5);
    assert_ok(idt_counter_close(counter));
}

static void format_1_opens_in_its_own_boot_and_after_a_reboot(void **) {
    static const char *const boots[] = {"the fixture's bo", "some later boot."};
    for (size_t i = 0; i < 2; i++) {
        check_files(IDT_KEY_NUMBER, NUMBER_FILE, NUMBER_SAVED, boots[i]);
        check_files(IDT_KEY_TEXT, TEXT_FILE, TEXT_SAVED, boots[i]);
        check_files(IDT_KEY_NUMBER, DELAYED_NUMBER_FILE, DELAYED_NUMBER_SAVED, boots[i]);
        check_files(IDT_KEY_TEXT, DELAYED_TEXT_FILE, DELAYED_TEXT_SAVED, boots[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(format_1_opens_in_its_own_boot_and_after_a_reboot)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
