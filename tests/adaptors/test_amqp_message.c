#include "support/buffers.h"
#include "support/store_batches.h"

#ifdef IDT_WITH_AMQP
#include <idtally/amqp.h>

#include "adaptors/amqp/message.h"
#include "base/bytes.h"
#include "base/hash.h"

static const char version_1[] = "IDTB\1\2\5\0"
                                "batch-id-16bytes"
                                "source---16bytes"
                                "\0\0\0\0\0\0\1\2"
                                "\0\0\0\1\0\0\0\3\0\0\0\2\0\0\0\0"
                                "views"
                                "\0\0\0\0\0\0\0\0\0\7"
                                "\0\2/a\377\377\377\377\377\377\377\376"
                                "\xb5\x21\x69\x46\xca\x52\xbe\x73";
enum {
    SAMPLE_SIZE = sizeof version_1 - 1
};

static void version_1_is_read_and_written(void **) {
    idti_message message;
    assert_ok(idti_message_read(version_1, SAMPLE_SIZE, &message));
    const idt_store_part *part = &message.part;
    assert_string_equal(part->name, "views");
    assert_memory_equal(part->batch_id, "batch-id-16bytes", 16);
    assert_memory_equal(part->source, "source---16bytes", 16);
    assert_true(part->sequence == 258 && part->index == 1 && part->parts == 3 &&
                part->key_kind == IDT_KEY_TEXT);
    assert_true(part->keys.count == 2 && part->keys.lengths[0] == 0 && part->keys.lengths[1] == 2);
    assert_memory_equal(part->keys.bytes[1], "/a", 2);
    assert_memory_equal(part->deltas, ((int64_t[]){7, -2}), 16);

    idti_split split;
    idti_text body = {};
    unsigned partition;
    assert_ok(idti_split_start(&split, part, true));
    assert_ok(idti_split_next(&split, "views", &body, &partition));
    assert_int_equal(body.length, SAMPLE_SIZE);
    assert_memory_equal(body.data, version_1, SAMPLE_SIZE);
    assert_int_equal(partition, 0xef46db3751d8e999 % 32); /* XXH64 of no bytes */
    idti_text_free(&body);
    free(split.order);
    free(message.arrays);
}

static int read_copy(const void *bytes, size_t length, bool reseal) {
    uint8_t *body = memcpy(test_guarded(0, length, true), bytes, length);
    if (reseal)
        idti_store_big64(body + length - 8, XXH64(body, length - 8, 0));
    idti_message message;
    int status = idti_message_read(body, length, &message);
    free(message.arrays);
    return status;
}

static void damage_is_refused_with_its_cause(void **) {
    char body[SAMPLE_SIZE];
    for (size_t at = 0; at < SAMPLE_SIZE; at++) {
        memcpy(body, version_1, sizeof body);
        assert_int_equal(read_copy(body, at, false), IDT_ERR_PARSE);
        assert_int_equal(read_copy(body, at, at >= 8), IDT_ERR_PARSE);
        body[at] ^= 0x10;
        assert_int_equal(read_copy(body, sizeof body, false), IDT_ERR_PARSE);
    }
    static const struct {
        size_t at;
        uint8_t value;
        const char *cause;
    } changes[] = {{0, 'X', "not an idtally batch"},
                   {4, 2, "version 2, newer"},
                   {5, 3, "unknown value"},
                   {7, 1, "unknown value"},
                   {6, 200, "name has"},
                   {66, 0, "name is"},
                   {66, '\n', "name is"},
                   {40, 0x80, "out of range"},
                   {51, 3, "out of range"},
                   {56, 0xff, "too short"},
                   {59, 1, "after its last"},
                   {79, 5, "too long"}};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        memcpy(body, version_1, sizeof body);
        body[changes[i].at] = (char)changes[i].value;
        assert_fails(read_copy(body, sizeof body, true), IDT_ERR_PARSE, changes[i].cause);
    }
    memcpy(body, version_1, sizeof body);
    memcpy(mempcpy(body + 69, version_1 + 79, 12), version_1 + 69, 10);
    assert_fails(read_copy(body, sizeof body, true), IDT_ERR_PARSE, "do not ascend");
}

typedef struct splitting {
    bool by_key;
    uint32_t messages;
    uint64_t digest; /* of all of them */
} splitting;

/* Each delta is its key's number, so that every key can be ticked off. */
static int split_and_check(void *context, const idt_store_part *part, uint64_t *rejects) {
    (void)rejects;
    splitting *self = context;
    idti_split split;
    idti_text body = {};
    bool *seen = calloc(part->keys.count + 1, 1);
    size_t keys = 0;
    assert_ok(idti_split_start(&split, part, self->by_key));
    for (uint32_t index = 0; index < split.messages; index++) {
        unsigned partition;
        idti_message message;
        assert_ok(idti_split_next(&split, "views", &body, &partition));
        assert_ok(idti_message_read(body.data, body.length, &message));
        const idt_store_part *got = &message.part;
        assert_true(got->index == index && got->parts == split.messages);
        assert_true(got->keys.count <= 10000 && body.length < (1 << 20) + 200);
        for (size_t i = 0; i < got->keys.count; i++, keys++) {
            size_t key = (size_t)got->deltas[i], length = got->keys.numbers ? 8 : got->keys.lengths[i];
            uint64_t number = got->keys.numbers ? htobe64(got->keys.numbers[i]) : 0;
            const void *bytes = got->keys.numbers ? (const void *)&number : got->keys.bytes[i];
            require(key < part->keys.count && !seen[key]);
            require(got->keys.numbers
                        ? got->keys.numbers[i] == part->keys.numbers[key]
                        : length == part->keys.lengths[key] && !memcmp(bytes, part->keys.bytes[key], length));
            require((!self->by_key && split.messages == 1) || XXH64(bytes, length, 0) % 32 == partition);
            seen[key] = true;
        }
        self->digest = XXH64(body.data, body.length, self->digest);
        free(message.arrays);
    }
    assert_int_equal(keys, part->keys.count);
    self->messages = split.messages;
    idti_text_free(&body);
    free(split.order);
    free(seen);
    return IDT_STORE_DONE;
}

static splitting split_batch(uint32_t kind, size_t count, size_t text_length, bool by_key) {
    idt_batch *batch;
    assert_ok(idti_batch_new(kind, count, count * (text_length + 16), &batch));
    batch->label.sequence = 1;
    for (size_t i = 0; i < count; i++) {
        uint8_t key[IDT_KEY_MAX] = {};
        idti_store_big64(key, i);
        if (kind == IDT_KEY_NUMBER)
            idti_batch_append(batch, i << 22, (int64_t)i);
        else
            idti_batch_append_key(batch, key, kind == IDT_KEY_UUID ? 16 : text_length, (int64_t)i);
    }
    splitting result = {.by_key = by_key};
    idt_store *store;
    assert_ok(idt_store_open(
        &(idt_store_functions){.size = sizeof(idt_store_functions), .apply = split_and_check}, &result,
        &(idt_store_options){.size = sizeof(idt_store_options), .key_kind = kind}, &store));
    assert_ok(idt_store_apply(store, batch));
    idt_store_close(store);
    idt_batch_free(batch);
    return result;
}

static void a_split_has_each_key_once_and_depends_on_the_batch_alone(void **) {
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        assert_int_equal(split_batch(kind, 0, 9, true).messages, 1);
        assert_int_equal(split_batch(kind, 10000, 9, false).messages, 1);
        assert_int_equal(split_batch(kind, 1000, 9, true).messages, 32);
        assert_int_equal(split_batch(kind, 10001, 9, false).digest, split_batch(kind, 10001, 9, true).digest);
    }
    assert_int_equal(split_batch(IDT_KEY_NUMBER, 400000, 0, false).messages, 64);
    assert_int_equal(split_batch(IDT_KEY_TEXT, 40000, IDT_KEY_MAX, false).messages, 64);
}

static void bad_arguments_are_refused_before_any_connection(void **) {
    static const char *const refused[][2] = {{"redis://u:secret@127.0.0.1:1", "not amqp://"},
                                             {"amqp://u:secret@127.0.0.1:1?exchang=x", "unknown parameter"},
                                             {"amqp://u:secret@127.0.0.1:1?cacert=a", "needs amqps://"},
                                             {"amqps://u:secret@127.0.0.1:1?key=a", "no cert"},
                                             {"amqp://u:secret@127.0.0.1:1?queue=", "1 to 249 bytes"},
                                             {"amqp://u:secret@127.0.0.1:1?exchange=", "1 to 249 bytes"}};
    const char *url = " AMQP://127.0.0.1:1/%2F\r\n";
    idt_store *store, *none;
    idt_amqp_relay *relay;
    assert_ok(idt_amqp_open(url, NULL, &store));
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_fails(idt_amqp_open(refused[i][0], NULL, &none), IDT_ERR_ARGUMENT, refused[i][1]);
        assert_fails(idt_amqp_relay_open(refused[i][0], store, NULL, &relay), IDT_ERR_ARGUMENT,
                     refused[i][1]);
        assert_true(!none && !relay && !strstr(idt_last_error(), "secret"));
    }
    assert_fails(
        idt_amqp_open(url, &(idt_store_options){.size = sizeof(idt_store_options), .table = "t"}, &none),
        IDT_ERR_ARGUMENT, "no tables");
    assert_fails(idt_amqp_open(url, NULL, NULL), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_store_totals(store, (uint64_t[]){1}, 1, &(int64_t){0}), IDT_ERR_UNSUPPORTED, "totals");
    assert_fails(idt_amqp_relay_open(url, NULL, NULL, &relay), IDT_ERR_ARGUMENT, "store is NULL");
    assert_fails(idt_amqp_relay_open(
                     url, store, &(idt_amqp_relay_options){sizeof(idt_amqp_relay_options), 65536, 0}, &relay),
                 IDT_ERR_ARGUMENT, "prefetch");
    assert_fails(idt_amqp_relay_step(NULL, 0, NULL), IDT_ERR_ARGUMENT, "relay is NULL");
    assert_fails(idt_amqp_relay_get_stats(NULL, NULL), IDT_ERR_ARGUMENT, "NULL");
    idt_amqp_relay_close(NULL);
    idt_store_close(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_is_read_and_written),
        cmocka_unit_test(damage_is_refused_with_its_cause),
        cmocka_unit_test(a_split_has_each_key_once_and_depends_on_the_batch_alone),
        cmocka_unit_test(bad_arguments_are_refused_before_any_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void) {
    return 0;
}
#endif
