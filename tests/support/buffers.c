#include "support/buffers.h"

#include <sys/mman.h>

#include "support/test.h"

enum {
    SLOTS = 4
};

void *test_guarded(size_t slot, size_t size, bool at_end) {
    static char *spans; /* guards and buffers in turn */
    const size_t span = 65536;
    if (!spans) {
        spans = mmap(NULL, (2 * SLOTS + 1) * span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t i = 0; i < SLOTS; i++)
            require(spans != MAP_FAILED &&
                    mprotect(spans + (2 * i + 1) * span, span, PROT_READ | PROT_WRITE) == 0);
    }
    require(slot < SLOTS && size <= span);
    return spans + (2 * slot + 1) * span + (at_end ? span - size : 0);
}

const char *test_guarded_text(const char *text) {
    size_t length = strlen(text);
    return memcpy(test_guarded(SLOTS - 1, length, true), text, length);
}

void test_fill(void *bytes, size_t length, uint64_t *seed) {
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)test_random(seed);
}
