/* Changes bytes of a counter's file and of its saved file, and uses the counter if it opens.
 *
 * The input is a byte of choices, then edits of four bytes: a part of the files, an offset in it, and a
 * value. Whole files would almost never get past the header.
 */
#include "support/counters.h"

#include <unistd.h>

#include "base/region.h"
#include "count/counter.h"

typedef struct image {
    uint8_t *bytes;
    size_t length;
} image;

static const char *path;
static char saved_path[600];
static image files[3], saved_files[3];
static const uint8_t FIRST_BOOT[16] = {1}, SECOND_BOOT[16] = {2};

static void make_images(void) {
    setenv("TMPDIR", "/dev/shm", 0); /* where a sync costs nothing */
    path = test_path("counter");
    snprintf(saved_path, sizeof saved_path, "%s.saved", path);
    idti_boot_id_replace(FIRST_BOOT);
    for (uint32_t kind = 0; kind < 3; kind++) {
        unlink(path);
        idt_counter *counter = counter_open(path, kind, MIB);
        idt_batch *batch = NULL;
        for (uint64_t index = 0; index < 200; index++) {
            require(counter_add_index(counter, index, 1) == IDT_OK);
            require(index != 99 || idt_counter_take(counter, &batch) == IDT_OK);
        }
        idt_batch_free(batch);
        require(idt_counter_close(counter) == IDT_OK);
        files[kind].bytes = file_read(path, &files[kind].length);
        saved_files[kind].bytes = file_read(saved_path, &saved_files[kind].length);
    }
}

static image copy_of(image original) {
    image copy = {malloc(original.length), original.length};
    require(copy.bytes);
    memcpy(copy.bytes, original.bytes, copy.length);
    return copy;
}

static void edit(image file, image saved, const uint8_t *choice) {
    const size_t parts[][2] = {{0, 256},
                               {IDTI_STATE_OFFSET, 160},
                               {IDTI_STATE_OFFSET + offsetof(idti_counter_state, last_slot), 256},
                               {IDTI_CHAINS_OFFSET, 256},
                               {13312, 256}, /* the first lanes */
                               {IDTI_UNIT, 128},
                               {(size_t)2 * IDTI_UNIT, 128},
                               {IDTI_UNIT, IDTI_UNIT},
                               {(size_t)2 * IDTI_UNIT, IDTI_UNIT}};
    size_t offset = (size_t)choice[1] << 8 | choice[2], part = choice[0] % (COUNT_OF(parts) + 1);
    if (part == COUNT_OF(parts))
        saved.bytes[offset % saved.length] = choice[3];
    else
        file.bytes[parts[part][0] + offset % parts[part][1]] = choice[3];
}

static void use(idt_counter *counter) {
    char text[IDT_COUNTER_METRICS_SIZE];
    uint8_t key[IDT_KEY_MAX];
    int64_t delta;
    idt_counter_metrics(counter, text, sizeof text, NULL);
    for (uint64_t index = 0; index < 400; index++) {
        counter_add_index(counter, index, 1);
        if (counter->key_kind == IDT_KEY_NUMBER)
            idt_counter_pending(counter, index, &delta);
        else
            idt_counter_pending_key(counter, key, counter_key_bytes(counter->key_kind, index, key), &delta);
    }
    idt_batch *batch;
    for (int round = 0; round < 3 && idt_counter_take(counter, &batch) == IDT_OK && batch; round++) {
        require(idt_counter_commit(counter, batch) == IDT_OK);
        idt_batch_free(batch);
    }
    counter_add_index(counter, 1, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!path)
        make_images();
    if (size == 0)
        return 0;
    uint32_t kind = data[0] % 4 % 3;
    image file = copy_of(files[kind]), saved = copy_of(saved_files[kind]);
    for (size_t at = 1; at + 4 <= size; at += 4)
        edit(file, saved, data + at);
    file_write(path, file.bytes, data[0] & 8 && size > 1 ? file.length * data[1] / 256 : file.length);
    file_write(saved_path, saved.bytes, saved.length);
    idti_boot_id_replace(data[0] & 4 ? SECOND_BOOT : FIRST_BOOT);

    idt_counter_options options = {.size = sizeof options, .path = path, .flags = IDT_COUNTER_EXISTING};
    idt_counter *counter;
    if (idt_counter_open(&options, &counter) == IDT_OK) {
        use(counter);
        idt_counter_close(counter);
    }
    free(file.bytes);
    free(saved.bytes);
    return 0;
}
