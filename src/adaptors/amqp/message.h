/* A batch as messages. docs/queue.md describes the format. */
#ifndef IDT_AMQP_MESSAGE_H
#define IDT_AMQP_MESSAGE_H

#include <idtally/custom_store.h>

#include "adaptors/common/text.h"
#include "store/store_options.h"

enum {
    IDTI_MESSAGE_PARTITIONS = 32
};

/* A batch's keys in the order of its messages. The split depends on nothing but the batch, so every process
 * that offers it again sends the same messages, or the one message that holds it whole. */
typedef struct idti_split {
    const idt_store_part *part;
    size_t *order;       /* the keys' indexes by partition, ascending within each */
    uint8_t *partitions; /* of each key */
    uint32_t messages;
    uint32_t written;
    size_t place; /* in `order`, of the next message's first key */
} idti_split;

/* Without `by_key`, a batch that fits one message is not split. Free `order` afterwards. */
int idti_split_start(idti_split *split, const idt_store_part *part, bool by_key);

/* Replaces `body` with the next message, which counts `name`. */
int idti_split_next(idti_split *split, const char *name, idti_text *body, unsigned *partition);

/* A message that has been read. Its keys point into the body. */
typedef struct idti_message {
    idt_store_part part;
    char name[IDTI_STORE_NAME_MAX + 1];
    void *arrays;
} idti_message;

/* IDT_ERR_PARSE unless a store of that name and key kind would take the part. Free `arrays` afterwards,
 * after a failure too. */
int idti_message_read(const void *body, size_t length, idti_message *message);

#endif
