/* TypeID, and a prefix with a ULID. They differ in the form of the ID and the dialect of its text. */
#include <idtally/typeid.h>

#include <string.h>

#include <idtally/ulid.h>
#include <idtally/uuid.h>

#include "id/batch_text.h"
#include "id/engine.h"
#include "id/prefix.h"

[[gnu::always_inline]] static inline int make(idti_id_form form, const idti_base32_dialect *dialect,
                                              const char *prefix, char *text) {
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

/* A well-formed prefix in one pass. Without an expected one, the text is compared with itself. */
[[gnu::noinline]] static int parse_in_a_loop(const char *prefix, const char *text, size_t length, uint8_t *id,
                                             const idti_base32_dialect *dialect) {
    size_t found = length - IDTI_BASE32_LENGTH - 1, same = 0;
    if (text && id && found - 1 < IDT_PREFIX_MAX) {
        const char *expected = prefix ? prefix : text;
#pragma GCC unroll 8
        while (same < found && expected[same] == text[same] && idti_prefix_character(text[same]))
            same++;
        if (same == found && !(prefix && prefix[found]) && text[found] == '_' &&
            idti_prefix_ends_fit(text, found))
            return idti_codec.base32_decode(text + found + 1, id, dialect);
    }
    return parse_any(prefix, text, length, id, dialect);
}

/* `prefix` begins with that many letters. The number is a constant, so memcmp becomes a load or two. */
[[gnu::always_inline]] static inline int parse_after(size_t letters, const char *prefix, const char *text,
                                                     size_t length, uint8_t *id,
                                                     const idti_base32_dialect *dialect) {
    if (idti_likely(length == letters + 1 + IDTI_BASE32_LENGTH) && idti_likely(!prefix[letters]) &&
        idti_likely(text[letters] == '_') && idti_likely(memcmp(text, prefix, letters) == 0))
        return idti_codec.base32_decode(text + letters + 1, id, dialect);
    return parse_in_a_loop(prefix, text, length, id, dialect);
}

static inline bool is_letter(char character) {
    return character >= 'a' && character <= 'z';
}

/* Code for each usual length of a prefix, because a loop costs as much as the decoding. */
[[gnu::always_inline]] static inline int parse(const char *prefix, const char *text, size_t length,
                                               uint8_t *id, const idti_base32_dialect *dialect) {
    if (idti_unlikely(!text) || idti_unlikely(!prefix) || idti_unlikely(!is_letter(prefix[0])) ||
        idti_unlikely(!id))
        return parse_in_a_loop(prefix, text, length, id, dialect);
#define END_AFTER(letters)                                                                                   \
    if (__builtin_expect_with_probability(!is_letter(prefix[letters]), true, 0.15))                          \
    return parse_after(letters, prefix, text, length, id, dialect)
    END_AFTER(1);
    END_AFTER(2);
    END_AFTER(3);
    END_AFTER(4);
    END_AFTER(5);
    END_AFTER(6);
    END_AFTER(7);
    END_AFTER(8);
    END_AFTER(9);
    END_AFTER(10);
    END_AFTER(11);
    END_AFTER(12);
#undef END_AFTER
    return parse_in_a_loop(prefix, text, length, id, dialect);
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
