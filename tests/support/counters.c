#include "support/counters.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/region.h"
#include "count/counter_table.h"

idt_counter *counter_open(const char *path, uint32_t key_kind, uint64_t max_bytes) {
    idt_counter_options options = {
        .size = sizeof options, .path = path, .max_bytes = max_bytes, .key_kind = key_kind};
    idt_counter *counter;
    require(idt_counter_open(&options, &counter) == IDT_OK);
    return counter;
}

size_t counter_key_bytes(uint32_t key_kind, uint64_t index, uint8_t bytes[IDT_KEY_MAX]) {
    size_t length = key_kind == IDT_KEY_UUID ? 16
                    : index % 97 == 96       ? IDT_KEY_MAX - index % 5
                                             : 8 + index % 41;
    memset(bytes, '/', length - 8);
    memcpy(bytes + length - 8, &index, 8);
    return length;
}

int counter_add_index(idt_counter *counter, uint64_t index, int64_t delta) {
    uint8_t key[IDT_KEY_MAX];
    if (counter->key_kind == IDT_KEY_NUMBER)
        return idt_counter_add(counter, index, delta);
    return idt_counter_add_key(counter, key, counter_key_bytes(counter->key_kind, index, key), delta);
}

int64_t counter_pending_index(idt_counter *counter, uint64_t index) {
    uint8_t key[IDT_KEY_MAX];
    int64_t delta;
    if (counter->key_kind == IDT_KEY_NUMBER)
        require(idt_counter_pending(counter, index, &delta) == IDT_OK);
    else
        require(idt_counter_pending_key(counter, key, counter_key_bytes(counter->key_kind, index, key),
                                        &delta) == IDT_OK);
    return delta;
}

int64_t counter_total_index(idt_counter *counter, idt_store *store, uint64_t index) {
    int64_t total;
    if (counter->key_kind == IDT_KEY_NUMBER) {
        require(idt_counter_totals(counter, store, &index, 1, &total) == IDT_OK);
        return total;
    }
    uint8_t bytes[IDT_KEY_MAX];
    const void *key = bytes;
    size_t length = counter_key_bytes(counter->key_kind, index, bytes);
    require(idt_counter_totals_keys(counter, store, &key, &length, 1, &total) == IDT_OK);
    return total;
}

static uint64_t index_in_batch(const idt_batch *batch, size_t place) {
    const uint64_t *numbers = idt_batch_numbers(batch);
    if (numbers) {
        require(place == 0 || numbers[place - 1] < numbers[place]);
        return numbers[place];
    }
    size_t length, before_length;
    const uint8_t *key = idt_batch_key(batch, place, &length);
    const void *before = idt_batch_key(batch, place - 1, &before_length);
    require(!before || idti_key_compare(before, before_length, key, length) < 0);
    uint64_t index;
    uint8_t expected[IDT_KEY_MAX];
    memcpy(&index, key + length - 8, 8);
    require(counter_key_bytes(idt_batch_key_kind(batch), index, expected) == length);
    require(memcmp(expected, key, length) == 0);
    return index;
}

void counter_sum_batch(const idt_batch *batch, int64_t *totals, size_t count) {
    for (size_t i = 0; i < idt_batch_count(batch); i++) {
        uint64_t index = index_in_batch(batch, i);
        require(index < count && idt_batch_deltas(batch)[i] != 0);
        totals[index] += idt_batch_deltas(batch)[i];
    }
}

void counter_drain(idt_counter *counter, int64_t *totals, size_t count) {
    for (;;) {
        idt_batch *batch;
        require(idt_counter_take(counter, &batch) == IDT_OK);
        if (!batch)
            return;
        counter_sum_batch(batch, totals, count);
        require(idt_counter_commit(counter, batch) == IDT_OK);
        idt_batch_free(batch);
    }
}

idt_counter_stats counter_stats(idt_counter *counter) {
    idt_counter_stats stats = {.size = sizeof stats};
    require(idt_counter_get_stats(counter, &stats) == IDT_OK);
    return stats;
}

void counter_expect_many_keys(idt_counter *counter) {
    unsigned order = IDTI_MIN_ORDER;
    while (!idti_backlog_words(counter->key_kind, order))
        order++;
    counter->lanes[0].last_keys = idti_table_limit(order);
    counter->lanes[0].last_key_words = 0;
}

size_t counter_units_claimed(const idt_counter *counter) {
    size_t claimed = 0;
    for (uint32_t unit = 0; unit < counter->units; unit++)
        claimed += counter->owners[unit] > 1;
    return claimed;
}

uint64_t counter_bytes_backed(const idt_counter *counter) {
    struct stat file;
    require(fstat(counter->fd, &file) == 0);
    return (uint64_t)file.st_blocks * 512;
}

void counter_drop(idt_counter *counter) {
    idti_counter_release(counter);
}

void counter_pretend_reboot(void) {
    static uint64_t boot[2];
    boot[0]++;
    idti_boot_id_replace((const uint8_t *)boot);
}

void *shared_memory(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED);
    return memory;
}

uint8_t *file_read(const char *path, size_t *length) {
    struct stat facts;
    FILE *file = fopen(path, "re");
    require(file && fstat(fileno(file), &facts) == 0);
    *length = (size_t)facts.st_size;
    uint8_t *bytes = malloc(*length + 1);
    require(bytes && fread(bytes, 1, *length, file) == *length);
    fclose(file);
    return bytes;
}

void file_write(const char *path, const void *bytes, size_t length) {
    FILE *file = fopen(path, "we");
    require(file && fwrite(bytes, 1, length, file) == length && fclose(file) == 0);
}
