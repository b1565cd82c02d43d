/* TypeID, and a prefix with a ULID. They differ in the form of the ID and the dialect of its text. */
#include <idtally/typeid.h>

#include <idtally/ulid.h>
#include <idtally/uuid.h>

#include "id/batch_text.h"
#include "id/engine.h"
#include "id/prefix.h"

static inline int make(idti_id_form form, const idti_base32_dialect *dialect, const char *prefix,
                       char *text) {
    if (!text)
        return idti_fail_null("text");
    uint8_t id[IDTI_ID_BYTES];
    size_t head = 0;
    int status = idti_engine_next(form, id);
    if (status != IDT_OK)
        text[0] = '\0';
    else if ((status = idti_prefix_write(prefix, text, &head)) == IDT_OK)
        idti_codec.base32_encode(id, text + head, dialect);
    return status;
}

static int make_many(idti_id_maker *maker, const idti_base32_dialect *dialect, const char *prefix,
                     size_t count, char separator, char *text, size_t capacity, size_t *length) {
    char head[IDT_PREFIX_MAX + 1] = "";
    idti_text_form form = {.dialect = dialect, .head = head};
    int status = idti_text_begin(0, 0, text, capacity, length);
    if (status == IDT_OK)
        status = idti_prefix_write(prefix, head, &form.head_length);
    return status == IDT_OK ? idti_text_make_many(&form, maker, count, separator, text, capacity, length)
                            : status;
}

static int format(const idti_base32_dialect *dialect, const char *prefix, const uint8_t *id, char *text) {
    if (!id || !text)
        return idti_fail_null("id or text");
    size_t head = 0;
    int status = idti_prefix_write(prefix, text, &head);
    if (status == IDT_OK)
        idti_codec.base32_encode(id, text + head, dialect);
    return status;
}

[[gnu::noinline]] static int parse_any(const char *prefix, const char *text, size_t length, uint8_t *id,
                                       const idti_base32_dialect *dialect) {
    if (!text || !id)
        return idti_fail_null("text or id");
    if (length < IDTI_BASE32_LENGTH)
        return idti_fail(IDT_ERR_PARSE, "the ID has %zu characters, but needs 26 after its prefix", length);
    size_t head = length - IDTI_BASE32_LENGTH;
    int status = idti_prefix_match(prefix, text, head);
    return status == IDT_OK ? idti_codec.base32_decode(text + head, id, dialect) : status;
}

/* The usual case in one pass: the text begins with the expected prefix, which is well-formed. */
static inline int parse(const char *prefix, const char *text, size_t length, uint8_t *id,
                        const idti_base32_dialect *dialect) {
    size_t found = length - IDTI_BASE32_LENGTH - 1, same = 0;
    if (idti_likely(prefix && text && id && found - 1 < IDT_PREFIX_MAX)) {
        /* The text is longer than this bound, and a loop's jumps would cost as much as the decoding. */
#pragma GCC unroll 12
        while (same < 12 && prefix[same] == text[same] && idti_prefix_character(prefix[same]))
            same++;
        while (idti_unlikely(same < found) && prefix[same] == text[same] &&
               idti_prefix_character(prefix[same]))
            same++;
        if (idti_likely(same == found && !prefix[found] && text[found] == '_' &&
                        idti_prefix_ends_fit(text, found)))
            return idti_codec.base32_decode(text + found + 1, id, dialect);
    }
    return parse_any(prefix, text, length, id, dialect);
}

int idt_typeid(const char *prefix, char text[91]) {
    return make(IDTI_FORM_UUID7, &idti_base32_typeid, prefix, text);
}

int idt_typeid_many(const char *prefix, size_t count, char separator, char *text, size_t capacity,
                    size_t *length) {
    return make_many(idt_uuid7_many, &idti_base32_typeid, prefix, count, separator, text, capacity, length);
}

int idt_typeid_format(const char *prefix, const uint8_t id[16], char text[91]) {
    return format(&idti_base32_typeid, prefix, id, text);
}

int idt_typeid_parse(const char *prefix, const char *text, size_t length, uint8_t id[16]) {
    return parse(prefix, text, length, id, &idti_base32_typeid);
}

int idt_prefixed_ulid(const char *prefix, char text[91]) {
    return make(IDTI_FORM_ULID, &idti_base32_ulid, prefix, text);
}

int idt_prefixed_ulid_many(const char *prefix, size_t count, char separator, char *text, size_t capacity,
                           size_t *length) {
    return make_many(idt_ulid_many, &idti_base32_ulid, prefix, count, separator, text, capacity, length);
}

int idt_prefixed_ulid_format(const char *prefix, const uint8_t id[16], char text[91]) {
    return format(&idti_base32_ulid, prefix, id, text);
}

int idt_prefixed_ulid_parse(const char *prefix, const char *text, size_t length, uint8_t id[16]) {
    return parse(prefix, text, length, id, &idti_base32_ulid);
}
