#include "adaptors/amqp/message.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/hash.h"
#include "count/keys.h"

/* The limits decide how a batch is split, so they are part of the format. */
enum {
    VERSION = 1,
    MAX_KEYS = 10000,
    MAX_ENTRY_BYTES = 1 << 20,
    CHECKSUM_SIZE = 8
};

/* Numbers are big-endian. The name follows, then the entries and the checksum. */
typedef struct header {
    char magic[4];
    uint8_t version, key_kind, name_length, reserved;
    uint8_t batch_id[16], source[16];
    uint64_t sequence;
    uint32_t index, parts, count, padding;
} header;
static_assert(sizeof(header) == 64, "the header has no gaps");

static const char magic[4] = {'I', 'D', 'T', 'B'};

static size_t entry_size(const idt_store_part *part, size_t key) {
    if (part->key_kind == IDT_KEY_NUMBER)
        return 16;
    return 8 + part->keys.lengths[key] + (part->key_kind == IDT_KEY_TEXT ? 2 : 0);
}

static uint8_t partition_of(const idt_store_part *part, size_t key) {
    uint8_t number[8];
    if (part->key_kind != IDT_KEY_NUMBER)
        return XXH64(part->keys.bytes[key], part->keys.lengths[key], 0) % IDTI_MESSAGE_PARTITIONS;
    idti_store_big64(number, part->keys.numbers[key]);
    return XXH64(number, sizeof number, 0) % IDTI_MESSAGE_PARTITIONS;
}

/* Where the message that starts at `place` ends. A part of a batch that is split already stays whole. */
static size_t message_end(const idti_split *split, size_t place, size_t *bytes) {
    const idt_store_part *part = split->part;
    size_t end = place;
    for (*bytes = 0; end < part->keys.count; end++) {
        size_t key = split->order[end], size = entry_size(part, key);
        if (part->parts == 1 && (end - place == MAX_KEYS || *bytes + size > MAX_ENTRY_BYTES ||
                                 split->partitions[key] != split->partitions[split->order[place]]))
            break;
        *bytes += size;
    }
    return end;
}

static void sort_by_partition(idti_split *split) {
    size_t ends[IDTI_MESSAGE_PARTITIONS] = {}, count = split->part->keys.count;
    for (size_t key = 0; key < count; key++)
        ends[split->partitions[key] = partition_of(split->part, key)]++;
    for (size_t i = 1; i < IDTI_MESSAGE_PARTITIONS; i++)
        ends[i] += ends[i - 1];
    for (size_t key = count; key--;)
        split->order[--ends[split->partitions[key]]] = key;
}

int idti_split_start(idti_split *split, const idt_store_part *part, bool by_key) {
    size_t count = part->keys.count, bytes;
    *split = (idti_split){.part = part, .order = calloc(count + 1, sizeof(size_t) + 1)};
    if (!split->order)
        return idti_fail_memory();
    split->partitions = (uint8_t *)(split->order + count);
    for (size_t key = 0; key < count; key++)
        split->order[key] = key;
    if (part->parts == 1 && (by_key || message_end(split, 0, &bytes) < count))
        sort_by_partition(split);
    /* An empty batch is sent too, so that the ledger has no gap to remember. */
    for (size_t place = 0; place < count || !split->messages; split->messages++)
        place = message_end(split, place, &bytes);
    return IDT_OK;
}

static char *write_entry(char *out, const idt_store_part *part, size_t key) {
    if (part->key_kind == IDT_KEY_NUMBER) {
        idti_store_big64(out, part->keys.numbers[key]);
        out += 8;
    } else {
        if (part->key_kind == IDT_KEY_TEXT)
            out = mempcpy(out, &(uint16_t){htobe16((uint16_t)part->keys.lengths[key])}, 2);
        if (part->keys.lengths[key])
            out = mempcpy(out, part->keys.bytes[key], part->keys.lengths[key]);
    }
    idti_store_big64(out, (uint64_t)part->deltas[key]);
    return out + 8;
}

int idti_split_next(idti_split *split, const char *name, idti_text *body, unsigned *partition) {
    const idt_store_part *part = split->part;
    size_t bytes, end = message_end(split, split->place, &bytes), name_length = strlen(name);
    header head = {.version = VERSION,
                   .key_kind = (uint8_t)part->key_kind,
                   .name_length = (uint8_t)name_length,
                   .sequence = htobe64(part->sequence),
                   .index = htobe32(part->index + split->written),
                   .parts = htobe32(part->parts * split->messages),
                   .count = htobe32((uint32_t)(end - split->place))};
    memcpy(head.magic, magic, sizeof magic);
    memcpy(head.batch_id, part->batch_id, sizeof head.batch_id);
    memcpy(head.source, part->source, sizeof head.source);

    idti_text_clear(body);
    char *out = idti_text_extend(body, sizeof head + name_length + bytes + CHECKSUM_SIZE);
    if (!out)
        return idti_fail_memory();
    out = mempcpy(mempcpy(out, &head, sizeof head), name, name_length);
    *partition = end > split->place ? partition_of(part, split->order[split->place]) : 0;
    for (; split->place < end; split->place++)
        out = write_entry(out, part, split->order[split->place]);
    idti_store_big64(out, XXH64(body->data, body->length - CHECKSUM_SIZE, 0));
    split->written++;
    return IDT_OK;
}

#define malformed(why) idti_fail(IDT_ERR_PARSE, "malformed message: " why)

static int read_header(const uint8_t *body, size_t length, idti_message *message, size_t *size) {
    header head;
    if (length <= sizeof magic || memcmp(body, magic, sizeof magic) != 0)
        return malformed("it is not an idtally batch");
    if (body[sizeof magic] > VERSION)
        return idti_fail(IDT_ERR_PARSE, "the message has version %u, newer than idtally %s reads",
                         body[sizeof magic], IDT_VERSION);
    if (length < sizeof head + CHECKSUM_SIZE ||
        idti_load_big64(body + length - CHECKSUM_SIZE) != XXH64(body, length - CHECKSUM_SIZE, 0))
        return malformed("its checksum is wrong");
    memcpy(&head, body, sizeof head);
    *size = sizeof head + head.name_length;
    if (head.version != VERSION || head.reserved || head.padding || head.key_kind > IDT_KEY_TEXT)
        return malformed("its header has an unknown value");
    if (!head.name_length || head.name_length > IDTI_STORE_NAME_MAX || *size > length - CHECKSUM_SIZE)
        return malformed("its name has a wrong length");
    memcpy(message->name, body + sizeof head, head.name_length);
    for (size_t i = 0; i < head.name_length; i++)
        if (message->name[i] <= ' ' || message->name[i] > '~')
            return malformed("its name is not printable");

    idt_store_part *part = &message->part;
    *part = (idt_store_part){.size = sizeof *part,
                             .sequence = be64toh(head.sequence),
                             .name = message->name,
                             .key_kind = head.key_kind,
                             .index = be32toh(head.index),
                             .parts = be32toh(head.parts),
                             .keys.count = be32toh(head.count)};
    memcpy(part->batch_id, head.batch_id, sizeof part->batch_id);
    memcpy(part->source, head.source, sizeof part->source);
    if (part->sequence < 1 || part->sequence > INT64_MAX || part->index >= part->parts)
        return malformed("its sequence or part number is out of range");
    return IDT_OK;
}

static int read_entries(const uint8_t *at, const uint8_t *end, idti_message *message) {
    idt_store_part *part = &message->part;
    size_t count = part->keys.count;
    bool text = part->key_kind == IDT_KEY_TEXT, of_numbers = part->key_kind == IDT_KEY_NUMBER;
    if (count > (size_t)(end - at) / 10)
        return malformed("it is too short for its count of keys");
    int64_t *deltas = message->arrays = calloc(count + 1, 3 * sizeof(uint64_t));
    if (!deltas)
        return idti_fail_memory();
    uint64_t *numbers = (uint64_t *)(deltas + count);
    const void **keys = (const void **)(deltas + count);
    size_t *lengths = (size_t *)(deltas + 2 * count);

    const uint8_t *previous = NULL;
    for (size_t i = 0, previous_length = 0; i < count; i++) {
        size_t length = of_numbers ? 8 : 16;
        if (text && end - at >= 2) {
            length = (size_t)at[0] << 8 | at[1];
            at += 2;
        }
        if (length > IDT_KEY_MAX || (size_t)(end - at) < length + 8)
            return malformed("a key is too long, or cut short");
        if (previous && idti_key_compare(previous, previous_length, at, length) >= 0)
            return malformed("its keys do not ascend");
        previous = at;
        previous_length = length;
        if (of_numbers) {
            numbers[i] = idti_load_big64(at);
        } else {
            keys[i] = at;
            lengths[i] = length;
        }
        deltas[i] = (int64_t)idti_load_big64(at + length);
        at += length + 8;
    }
    part->deltas = deltas;
    part->keys = of_numbers ? (idt_store_keys){count, numbers, NULL, NULL}
                            : (idt_store_keys){count, NULL, keys, lengths};
    return at == end ? IDT_OK : malformed("there are bytes after its last key");
}

int idti_message_read(const void *body, size_t length, idti_message *message) {
    const uint8_t *bytes = body;
    size_t header_size;
    *message = (idti_message){};
    int status = read_header(bytes, length, message, &header_size);
    return status ? status : read_entries(bytes + header_size, bytes + length - CHECKSUM_SIZE, message);
}
