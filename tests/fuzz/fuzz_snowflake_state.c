/* The reader of Snowflake state files. An input is laid over a good file, which is then refused and left
 * alone, or gives rising IDs of the right worker. */
#include <sys/mman.h>
#include <unistd.h>

#include "id/snowflake_state.h"
#include "support/id_kinds.h"
#include "support/test.h"

static uint64_t hurried_ns(void *context) {
    (void)context;
    return TEST_MS * 1000000 + 999999; /* a wait for the next tick is then short */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char path[64];
    static int fd;
    if (!*path) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("state", 0));
        idt_set_clock(hurried_ns, NULL);
    }
    const idti_snowflake_identity good = {"idtally snowflk", 1, 7, 1288834974657, 1, 41, 10, 12, 0};
    uint8_t bytes[300] = {}, after[sizeof bytes];
    memcpy(bytes, &good, sizeof good);
    for (size_t i = 0; i + 1 < size; i += 2)
        bytes[data[i]] = data[i + 1];
    ssize_t length = size % 2 ? data[size - 1] + 40 : (ssize_t)sizeof(idti_snowflake_state);
    require(ftruncate(fd, length) == 0 && pwrite(fd, bytes, length, 0) == length);

    idt_snowflake *generator;
    int status = idt_snowflake_open(
        7, &(idt_snowflake_options){sizeof(idt_snowflake_options), path, NULL, IDT_SNOWFLAKE_PRIVATE},
        &generator);
    if (status != IDT_OK) {
        require(status == IDT_ERR_FILE && pread(fd, after, sizeof after, 0) == length &&
                !memcmp(bytes, after, length));
        return 0;
    }
    uint64_t ids[2];
    status = idt_snowflake_next_many(generator, ids, 2);
    require(status == IDT_OK ? ids[0] < ids[1] && ids[1] >> 63 == 0 && (ids[1] >> 12 & 1023) == 7
                             : status == IDT_ERR_RANGE || status == IDT_ERR_CLOCK);
    idt_snowflake_close(generator);
    return 0;
}
