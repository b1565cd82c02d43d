#include "support/store_batches.h"

#include <inttypes.h>
#include <sys/random.h>

#include "base/deadline.h"
#include "store/store.h"

static void put_big_endian(uint8_t *bytes, size_t length, uint64_t number) {
    for (; length--; number >>= 8)
        bytes[length] = (uint8_t)number;
}

size_t test_key(uint32_t kind, uint64_t number, uint8_t key[TEST_KEY_SIZE]) {
    if (kind == IDT_KEY_TEXT)
        return (size_t)snprintf((char *)key, TEST_KEY_SIZE, "/post/%020" PRIu64, number);
    put_big_endian(key, 8, 0x017f22e279b07cc3);
    put_big_endian(key + 8, 8, number);
    return 16;
}

idti_batch_label test_next_label(idti_batch_label label) {
    require(getrandom(label.id, sizeof label.id, 0) == sizeof label.id);
    put_big_endian(label.id, 6, idti_read_ns(CLOCK_REALTIME) / IDTI_NS_PER_MS);
    label.sequence++;
    return label;
}

idti_batch_label test_first_label(void) {
    idti_batch_label label = {};
    require(getrandom(label.source, sizeof label.source, 0) == sizeof label.source);
    return test_next_label(label);
}

static idt_batch *empty_batch(idti_batch_label label, uint32_t kind, size_t count, size_t key_size) {
    idt_batch *batch;
    require(idti_batch_new(kind, count, count * key_size, &batch) == IDT_OK);
    batch->label = label;
    return batch;
}

static void append(idt_batch *batch, uint64_t number, int64_t delta) {
    uint8_t key[TEST_KEY_SIZE];
    if (batch->key_kind == IDT_KEY_NUMBER)
        idti_batch_append(batch, number, delta);
    else
        idti_batch_append_key(batch, key, test_key(batch->key_kind, number, key), delta);
}

idt_batch *test_batch(idti_batch_label label, uint32_t kind, const uint64_t *keys, const int64_t *deltas,
                      size_t count) {
    idt_batch *batch = empty_batch(label, kind, count, TEST_KEY_SIZE);
    for (size_t i = 0; i < count; i++)
        append(batch, keys[i], deltas[i]);
    return batch;
}

idt_batch *test_run_batch(idti_batch_label label, uint32_t kind, size_t count, int64_t delta) {
    idt_batch *batch = empty_batch(label, kind, count, TEST_KEY_SIZE);
    for (size_t i = 0; i < count; i++)
        append(batch, i + 1, delta);
    return batch;
}

static int apply_and_free(idt_store *store, idt_batch *batch) {
    int status = idt_store_apply(store, batch);
    idt_batch_free(batch);
    return status;
}

int test_apply(idt_store *store, const uint64_t *keys, const int64_t *deltas, size_t count) {
    return apply_and_free(store,
                          test_batch(test_first_label(), idt_store_key_kind(store), keys, deltas, count));
}

int test_apply_one(idt_store *store, uint64_t key, int64_t delta) {
    return test_apply(store, &key, &delta, 1);
}

int test_apply_keys(idt_store *store, const void *const *keys, const size_t *lengths, const int64_t *deltas,
                    size_t count) {
    idt_batch *batch = empty_batch(test_first_label(), idt_store_key_kind(store), count, IDT_KEY_MAX);
    for (size_t i = 0; i < count; i++) {
        require(!i || idti_key_compare(keys[i - 1], lengths[i - 1], keys[i], lengths[i]) < 0);
        idti_batch_append_key(batch, keys[i], lengths[i], deltas[i]);
    }
    return apply_and_free(store, batch);
}

int test_read(idt_store *store, const uint64_t *keys, size_t count, const idti_batch_label *in_flight,
              int64_t *totals, uint8_t *included) {
    uint32_t kind = idt_store_key_kind(store);
    uint8_t (*bytes)[TEST_KEY_SIZE] = malloc(count * sizeof *bytes);
    const void **pointers = malloc(count * sizeof *pointers);
    size_t *lengths = malloc(count * sizeof *lengths);
    require(bytes && pointers && lengths);
    for (size_t i = 0; kind != IDT_KEY_NUMBER && i < count; i++) {
        pointers[i] = bytes[i];
        lengths[i] = test_key(kind, keys[i], bytes[i]);
    }
    idti_keys wanted = {count, kind != IDT_KEY_NUMBER, keys, pointers, lengths};
    int status = idti_store_read(store, &wanted, in_flight, totals, included);
    free(bytes);
    free(pointers);
    free(lengths);
    return status;
}

static void require_ok(int status) {
    if (status)
        test_abort(idt_last_error(), __FILE__, __LINE__);
}

int64_t test_total(idt_store *store, uint64_t key) {
    int64_t total;
    require_ok(test_read(store, &key, 1, NULL, &total, NULL));
    return total;
}

size_t test_totals_other_than(idt_store *store, size_t count, int64_t total) {
    uint64_t *keys = calloc(count, sizeof *keys);
    int64_t *totals = malloc(count * sizeof *totals);
    require(keys && totals);
    for (size_t i = 0; i < count; i++)
        keys[i] = i + 1;
    require_ok(test_read(store, keys, count, NULL, totals, NULL));
    size_t others = 0;
    for (size_t i = 0; i < count; i++)
        others += totals[i] != total;
    free(keys);
    free(totals);
    return others;
}

size_t test_count_rejects(idt_store *store, uint32_t reason) {
    idt_store_reject page[50];
    size_t found = 0, count;
    for (uint64_t after = 0;; after = page[count - 1].position) {
        require_ok(idt_store_rejects(store, after, page, COUNT_OF(page), &count));
        if (!count)
            return found;
        for (size_t i = 0; i < count; i++)
            found += !reason || page[i].reason == reason;
    }
}

const char *test_new_name(void) {
    static thread_local char name[24];
    uint64_t number;
    require(getrandom(&number, sizeof number, 0) == sizeof number);
    snprintf(name, sizeof name, "t%016" PRIx64, number);
    return name;
}
