#include <idtally/uuid.h>

#include <strings.h>
#include <uuid/uuid.h>

#include "id/batch_text.h"
#include "id/engine.h"

static const idti_text_form hex_form = {};

typedef uint8_t id_vector __attribute__((vector_size(IDTI_ID_BYTES)));

static inline void write_version4(const uint8_t *random, uint8_t *id) {
    id_vector bits;
    memcpy(&bits, random, sizeof bits);
    const id_vector fixed = {0, 0, 0, 0, 0, 0, 0xf0, 0, 0xc0},
                    version_and_variant = {0, 0, 0, 0, 0, 0, 0x40, 0, 0x80};
    bits = (bits & ~fixed) | version_and_variant;
    memcpy(id, &bits, sizeof bits);
}

[[gnu::noinline]] int idt_uuid4_many(uint8_t *ids, size_t count) {
    if (!ids && count)
        return idti_fail_null("the buffer for IDs");
    while (count) {
        idti_random_pool *pool;
        int status = idti_random_prepare(IDTI_ID_BYTES, &pool);
        if (status != IDT_OK)
            return status;
        size_t run = pool->left / IDTI_ID_BYTES < count ? pool->left / IDTI_ID_BYTES : count;
        const uint8_t *random = idti_random_take(pool, run * IDTI_ID_BYTES);
#pragma GCC unroll 4
        for (size_t i = 0; i < run; i++)
            write_version4(random + i * IDTI_ID_BYTES, ids + i * IDTI_ID_BYTES);
        ids += run * IDTI_ID_BYTES;
        count -= run;
    }
    return IDT_OK;
}

int idt_uuid4(uint8_t id[16]) {
    idti_random_pool *pool = idti_random_ready(IDTI_ID_BYTES);
    if (idti_unlikely(!pool || !id))
        return idt_uuid4_many(id, 1);
    write_version4(idti_random_take(pool, IDTI_ID_BYTES), id);
    return IDT_OK;
}

int idt_uuid7(uint8_t id[16]) {
    return id ? idti_engine_next(IDTI_FORM_UUID7, id) : idti_fail_null("id");
}

int idt_uuid7_many(uint8_t *ids, size_t count) {
    return ids || !count ? idti_engine_many(IDTI_FORM_UUID7, ids, count) : idti_fail_null("ids");
}

static inline int make_text(int (*make)(uint8_t *id), char *text) {
    if (!text)
        return idti_fail_null("text");
    uint8_t id[IDTI_ID_BYTES];
    int status = make(id);
    if (status == IDT_OK)
        idti_codec.hex_encode(id, text);
    else
        text[0] = '\0';
    return status;
}

int idt_uuid4_text(char text[37]) {
    return make_text(idt_uuid4, text);
}

int idt_uuid7_text(char text[37]) {
    return make_text(idt_uuid7, text);
}

int idt_uuid4_text_many(size_t count, char separator, char *text, size_t capacity, size_t *length) {
    return idti_text_make_many(&hex_form, idt_uuid4_many, count, separator, text, capacity, length);
}

int idt_uuid7_text_many(size_t count, char separator, char *text, size_t capacity, size_t *length) {
    return idti_text_make_many(&hex_form, idt_uuid7_many, count, separator, text, capacity, length);
}

int idt_uuid7_at(uint64_t unix_ms, uint8_t id[16]) {
    return idti_engine_at(IDTI_FORM_UUID7, unix_ms, IDTI_REST_RANDOM, id);
}

int idt_uuid7_floor(uint64_t unix_ms, uint8_t id[16]) {
    return idti_engine_at(IDTI_FORM_UUID7, unix_ms, IDTI_REST_ZEROS, id);
}

int idt_uuid7_ceiling(uint64_t unix_ms, uint8_t id[16]) {
    return idti_engine_at(IDTI_FORM_UUID7, unix_ms, IDTI_REST_ONES, id);
}

static int hash_name(void (*hash)(uuid_t, const uuid_t, const char *, size_t), const uint8_t *name_space,
                     const void *name, size_t length, uint8_t *id) {
    if (!name_space || (!name && length) || !id)
        return idti_fail_null("name_space, name or id");
    /* libuuid would cut a length that needs more than 32 bits. */
    if (length > IDT_UUID_NAME_MAX)
        return idti_fail(IDT_ERR_RANGE, "the name is longer than %d bytes", IDT_UUID_NAME_MAX);
    hash(id, name_space, name ? name : "", length);
    return IDT_OK;
}

int idt_uuid5(const uint8_t name_space[16], const void *name, size_t length, uint8_t id[16]) {
    return hash_name(uuid_generate_sha1, name_space, name, length, id);
}

int idt_uuid3(const uint8_t name_space[16], const void *name, size_t length, uint8_t id[16]) {
    return hash_name(uuid_generate_md5, name_space, name, length, id);
}

int idt_uuid_namespace(const char *name, uint8_t id[16]) {
    if (!name || !id)
        return idti_fail_null("name or id");
    static const char *const names[] = {"dns", "url", "oid", "x500"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (strcasecmp(name, names[i]) == 0) {
            memcpy(id, uuid_get_template(names[i]), IDTI_ID_BYTES);
            return IDT_OK;
        }
    return idti_fail(IDT_ERR_ARGUMENT, "the standard namespaces are dns, url, oid and x500");
}

void idt_uuid_format(const uint8_t id[16], char text[37]) {
    if (idti_likely(id && text))
        idti_codec.hex_encode(id, text);
}

int idt_uuid_format_many(const uint8_t *ids, size_t count, char separator, char *text, size_t capacity,
                         size_t *length) {
    return idti_text_format_many(&hex_form, ids, count, separator, text, capacity, length);
}

[[gnu::noinline]] static int parse_pasted(const char *text, size_t length, uint8_t *id) {
    static const char urn[] = "urn:uuid:";
    if (!text || !id)
        return idti_fail_null("text or id");
    if (length >= 2 && text[0] == '{' && text[length - 1] == '}') {
        text++;
        length -= 2;
    } else if (length >= strlen(urn) && strncasecmp(text, urn, strlen(urn)) == 0) {
        text += strlen(urn);
        length -= strlen(urn);
    }
    if (length == IDTI_HEX_LENGTH)
        return idti_codec.hex_decode(text, id);
    if (length != 32)
        return idti_fail(IDT_ERR_PARSE, "a UUID has 36 characters, or 32 without hyphens, not %zu", length);
    char grouped[] = "........-....-....-....-............";
    memcpy(grouped, text, 8);
    for (size_t group = 0; group < 3; group++)
        memcpy(grouped + 9 + 5 * group, text + 8 + 4 * group, 4);
    memcpy(grouped + 24, text + 20, 12);
    if (idti_codec.hex_decode(grouped, id) != IDT_OK)
        return idti_fail(IDT_ERR_PARSE, "a UUID of 32 characters holds only hex digits");
    return IDT_OK;
}

int idt_uuid_parse(const char *text, size_t length, uint8_t id[16]) {
    if (idti_likely(length == IDTI_HEX_LENGTH) && idti_likely(text) && idti_likely(id))
        return idti_codec.hex_decode(text, id);
    return parse_pasted(text, length, id);
}

int idt_uuid_parse_many(const char *text, size_t stride, size_t count, uint8_t *ids, size_t *parsed) {
    return idti_text_parse_many(NULL, text, stride, count, ids, parsed);
}

int idt_uuid_version(const uint8_t id[16]) {
    return id && (id[8] & 0xc0) == 0x80 ? id[6] >> 4 : 0;
}

/* Versions 1 and 6 count 100 ns from 1582. libuuid's uuid_time cannot say that a time is before 1970, and
 * knows version 6 only in its latest releases. */
int idt_uuid_time(const uint8_t id[16], uint64_t *unix_ms) {
    const uint64_t ticks_to_1970 = 0x01b21dd213814000, ticks_per_ms = 10000;
    if (!id || !unix_ms)
        return idti_fail_null("id or unix_ms");
    uint64_t high = idti_load_big64(id), ticks;
    switch (idt_uuid_version(id)) {
    case 7:
        *unix_ms = high >> 16;
        return IDT_OK;
    case 6:
        ticks = high >> 16 << 12 | (high & 0xfff);
        break;
    case 1:
        ticks = (high & 0xfff) << 48 | (high >> 16 & 0xffff) << 32 | high >> 32;
        break;
    default:
        return idti_fail(IDT_ERR_ARGUMENT, "only UUIDs of version 1, 6 and 7 hold a time");
    }
    if (ticks < ticks_to_1970)
        return idti_fail(IDT_ERR_RANGE, "the UUID's time is before 1970");
    *unix_ms = (ticks - ticks_to_1970) / ticks_per_ms;
    return IDT_OK;
}

void idt_uuid_nil(uint8_t id[16]) {
    if (id)
        memset(id, 0, IDTI_ID_BYTES);
}

void idt_uuid_max(uint8_t id[16]) {
    if (id)
        memset(id, 0xff, IDTI_ID_BYTES);
}

int idt_uuid_is_nil(const uint8_t id[16]) {
    return id && (idti_load64(id) | idti_load64(id + 8)) == 0;
}

int idt_uuid_is_max(const uint8_t id[16]) {
    return id && (idti_load64(id) & idti_load64(id + 8)) == UINT64_MAX;
}

void idt_uuid_to_guid(const uint8_t id[16], uint8_t guid[16]) {
    if (!id || !guid)
        return;
    uint64_t high = idti_load_big64(id), low = idti_load64(id + 8);
    idti_store64(guid, htole64(high >> 32 | (high >> 16 & 0xffff) << 32 | high << 48));
    idti_store64(guid + 8, low);
}

void idt_uuid_from_guid(const uint8_t guid[16], uint8_t id[16]) {
    idt_uuid_to_guid(guid, id); /* the swap undoes itself */
}
