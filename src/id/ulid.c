#include <idtally/ulid.h>

#include "id/batch_text.h"
#include "id/engine.h"

static const idti_text_form ulid_form = {.dialect = &idti_base32_ulid};

int idt_ulid(uint8_t id[16]) {
    return id ? idti_engine_next(IDTI_FORM_ULID, id) : idti_fail_null("id");
}

int idt_ulid_many(uint8_t *ids, size_t count) {
    return ids || !count ? idti_engine_many(IDTI_FORM_ULID, ids, count) : idti_fail_null("ids");
}

int idt_ulid_text(char text[27]) {
    if (!text)
        return idti_fail_null("text");
    uint8_t id[IDTI_ID_BYTES];
    int status = idti_engine_next(IDTI_FORM_ULID, id);
    if (status == IDT_OK)
        idti_codec.base32_encode(id, text, &idti_base32_ulid);
    else
        text[0] = '\0';
    return status;
}

int idt_ulid_text_many(size_t count, char separator, char *text, size_t capacity, size_t *length) {
    return idti_text_make_many(&ulid_form, idt_ulid_many, count, separator, text, capacity, length);
}

int idt_ulid_at(uint64_t unix_ms, uint8_t id[16]) {
    return idti_engine_at(IDTI_FORM_ULID, unix_ms, IDTI_REST_RANDOM, id);
}

int idt_ulid_floor(uint64_t unix_ms, uint8_t id[16]) {
    return idti_engine_at(IDTI_FORM_ULID, unix_ms, IDTI_REST_ZEROS, id);
}

int idt_ulid_ceiling(uint64_t unix_ms, uint8_t id[16]) {
    return idti_engine_at(IDTI_FORM_ULID, unix_ms, IDTI_REST_ONES, id);
}

int idt_ulid_time(const uint8_t id[16], uint64_t *unix_ms) {
    if (!id || !unix_ms)
        return idti_fail_null("id or unix_ms");
    *unix_ms = idti_load_big64(id) >> 16;
    return IDT_OK;
}

void idt_ulid_format(const uint8_t id[16], char text[27]) {
    if (idti_likely(id && text))
        idti_codec.base32_encode(id, text, &idti_base32_ulid);
}

int idt_ulid_format_many(const uint8_t *ids, size_t count, char separator, char *text, size_t capacity,
                         size_t *length) {
    return idti_text_format_many(&ulid_form, ids, count, separator, text, capacity, length);
}

[[gnu::cold, gnu::noinline]] static int refuse_arguments(const char *text, size_t length, const uint8_t *id) {
    if (!text || !id)
        return idti_fail_null("text or id");
    return idti_fail(IDT_ERR_PARSE, "a ULID has 26 characters and no hyphens; this text has %zu", length);
}

int idt_ulid_parse(const char *text, size_t length, uint8_t id[16]) {
    if (idti_likely(length == IDTI_BASE32_LENGTH && text && id))
        return idti_codec.base32_decode(text, id, &idti_base32_ulid);
    return refuse_arguments(text, length, id);
}

int idt_ulid_parse_many(const char *text, size_t stride, size_t count, uint8_t *ids, size_t *parsed) {
    return idti_text_parse_many(&idti_base32_ulid, text, stride, count, ids, parsed);
}
