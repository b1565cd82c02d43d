/* Any file is refused untouched, or gives a filter that answers and remembers. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "support/dedupe_model.h"

enum {
    CAPACITY = 10,
    FILE_BYTES = sizeof(idti_dedupe_file) + 12 * sizeof(idti_dedupe_bucket)
};

static void use(idt_dedupe *filter, uint64_t unix_ms) {
    /* Slots become copies of a real entry at other times and stages, which random bytes would never be. */
    idti_dedupe_file *file = filter->file;
    uint8_t original[FILE_BYTES];
    if (stats_of(filter).bytes == FILE_BYTES) {
        memcpy(original, file, FILE_BYTES);
        memset(file->buckets, 0, FILE_BYTES - sizeof *file);
        is_first(filter, 0, unix_ms);
        _Atomic uint64_t *slots = (_Atomic uint64_t *)file->buckets;
        uint64_t entry = 0;
        size_t count = (FILE_BYTES - sizeof *file) / sizeof entry;
        for (size_t i = 0; i < count; i++)
            entry |= slots[i];
        memcpy(file, original, FILE_BYTES);
        for (size_t i = 0; i < count; i++)
            if (slots[i] >> 56 == 1)
                slots[i] = entry + (uint64_t)(int16_t)slots[i];
    }
    for (uint64_t pair = 0; pair < 8; pair++) {
        uint64_t full = stats_of(filter).full;
        unsigned firsts = 0; /* a call may finish an entry that was left pending, and is first for it */
        while (is_first(filter, pair, unix_ms) && stats_of(filter).full == full)
            require(++firsts <= IDTI_DEDUPE_REACH * IDTI_DEDUPE_SLOTS);
    }
    char text[IDT_DEDUPE_METRICS_SIZE];
    require(idt_dedupe_metrics(filter, text, sizeof text, NULL) == IDT_OK);
}

/* The first byte chooses how much of the file is put right, so that the fuzzer gets past the checksum. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size)
        return 0;
    union {
        idti_dedupe_label label;
        uint8_t bytes[2 * FILE_BYTES];
    } image = {.bytes = {}};
    size_t length = size - 1 < sizeof image ? size - 1 : sizeof image;
    memcpy(image.bytes, data + 1, length);
    if (data[0] & 1) {
        memcpy(image.label.magic, "idtdedup", 8);
        image.label.version = IDTI_DEDUPE_VERSION;
        image.label.key_kind = IDT_KEY_NUMBER;
        image.label.window_ms >>= data[0] >> 2;
        image.label.capacity = CAPACITY;
        length = FILE_BYTES;
    }
    if (data[0] & 2)
        image.label.checksum = idti_hash_bytes(&image.label, offsetof(idti_dedupe_label, checksum), 0);

    int fd = memfd_create("filter", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    require(write(fd, image.bytes, length) == (ssize_t)length);
    idt_dedupe *filter;
    int status = idt_dedupe_open(&(idt_dedupe_options){sizeof(idt_dedupe_options), .path = path}, &filter);
    if (status == IDT_OK) {
        use(filter, image.label.secrets[2] >> 2);
        idt_dedupe_close(filter);
    } else {
        uint8_t after[sizeof image + 1];
        require(status == IDT_ERR_FILE && pread(fd, after, sizeof after, 0) == (ssize_t)length);
        require(memcmp(after, image.bytes, length) == 0);
    }
    close(fd);
    return 0;
}
