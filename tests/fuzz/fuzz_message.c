/* The queue's message reader. What it accepts, a store must accept, and the writer must write the same. */
#include "support/test.h"

#ifdef IDT_WITH_AMQP
#include "adaptors/amqp/message.h"
#include "base/bytes.h"
#include "base/hash.h"

static int accept_part(void *context, const idt_store_part *part, uint64_t *rejects) {
    (void)context, (void)part, (void)rejects;
    return IDT_STORE_DONE;
}

static void check_accepted(idti_message *message, const uint8_t *body, size_t length) {
    idt_store_functions functions = {.size = sizeof functions, .apply = accept_part};
    idt_store_options options = {.size = sizeof options, .key_kind = message->part.key_kind};
    idt_store *store;
    require(idt_store_open(&functions, NULL, &options, &store) == IDT_OK);
    message->part.name = NULL;
    require(idt_store_apply_part(store, &message->part, NULL) == IDT_OK);
    idt_store_close(store);

    idti_split split;
    idti_text again = {};
    require(idti_split_start(&split, &message->part, false) == IDT_OK);
    require(idti_split_next(&split, message->name, &again, &(unsigned){0}) == IDT_OK);
    require(split.messages > 1 || (again.length == length && memcmp(again.data, body, length) == 0));
    idti_text_free(&again);
    free(split.order);
}

static void read_message(const uint8_t *body, size_t length) {
    idti_message message;
    int status = idti_message_read(body, length, &message);
    require(status == IDT_OK || status == IDT_ERR_PARSE);
    if (!status)
        check_accepted(&message, body, length);
    free(message.arrays);
}

/* Gives the input a right checksum, after the first `kept` bytes of a valid header. */
static void read_sealed(const uint8_t *data, size_t size, size_t kept) {
    uint8_t header[65] = {'I',       'D', 'T', 'B', 1, data[0] % 3, 1, [47] = 1, [55] = 1, [59] = data[0] / 3,
                          [64] = 'v'};
    size_t length = kept + size - 1;
    uint8_t *body = malloc(length + 8);
    require(body);
    memcpy(mempcpy(body, header, kept), data + 1, size - 1);
    idti_store_big64(body + length, XXH64(body, length, 0));
    read_message(body, length + 8);
    free(body);
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    (void)data, (void)size;
#ifdef IDT_WITH_AMQP
    read_message(data, size);
    if (size) {
        read_sealed(data, size, 4);
        read_sealed(data, size, 65);
    }
#endif
    return 0;
}
