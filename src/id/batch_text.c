#include "id/batch_text.h"

#include <stdckdint.h>

#include "base/status.h"

enum {
    IDS_AT_ONCE = 128
};

int idti_text_begin(size_t count, size_t size, char *text, size_t capacity, size_t *length) {
    if (length)
        *length = 0;
    if (!text)
        return idti_fail_null("text");
    if (capacity)
        text[0] = '\0';
    size_t needed;
    if (ckd_mul(&needed, count, size) || needed > capacity || !capacity)
        return idti_fail(IDT_ERR_BUFFER, "%zu IDs of %zu bytes each do not fit in %zu bytes", count, size,
                         capacity);
    return IDT_OK;
}

static size_t size_of(const idti_text_form *form) {
    return form->head_length + (form->dialect ? IDTI_BASE32_LENGTH : IDTI_HEX_LENGTH) + 1;
}

static void encode(const idti_text_form *form, const uint8_t *ids, size_t count, char separator, char *text) {
    if (!form->dialect) {
        idti_codec.hex_encode_many(ids, count, separator, text);
        return;
    }
    size_t size = size_of(form);
    /* Whole blocks are quicker to copy, and the digits then cover what they spill. */
    for (size_t offset = 0; offset < form->head_length; offset += IDTI_HEAD_BLOCK)
        for (size_t i = 0; i < count; i++)
            memcpy(text + i * size + offset, form->head + offset, IDTI_HEAD_BLOCK);
    idti_codec.base32_encode_many(ids, count, separator, text + form->head_length, size, form->dialect);
}

int idti_text_finish(size_t written, char *text, size_t *length) {
    size_t end = written ? written - 1 : 0;
    text[end] = '\0';
    if (length)
        *length = end;
    return IDT_OK;
}

int idti_text_format_many(const idti_text_form *form, const uint8_t *ids, size_t count, char separator,
                          char *text, size_t capacity, size_t *length) {
    int status = idti_text_begin(count, size_of(form), text, capacity, length);
    if (status != IDT_OK)
        return status;
    if (!ids && count)
        return idti_fail_null("ids");
    encode(form, ids, count, separator, text);
    return idti_text_finish(count * size_of(form), text, length);
}

int idti_text_make_many(const idti_text_form *form, idti_id_maker *make, size_t count, char separator,
                        char *text, size_t capacity, size_t *length) {
    size_t size = size_of(form);
    int status = idti_text_begin(count, size, text, capacity, length);
    if (status != IDT_OK)
        return status;
    for (size_t done = 0; done < count; done += IDS_AT_ONCE) {
        alignas(64) uint8_t ids[IDS_AT_ONCE * IDTI_ID_BYTES];
        size_t run = count - done < IDS_AT_ONCE ? count - done : IDS_AT_ONCE;
        if ((status = make(ids, run)) != IDT_OK) {
            text[0] = '\0';
            return status;
        }
        encode(form, ids, run, separator, text + done * size);
    }
    return idti_text_finish(count * size, text, length);
}

int idti_text_parse_many(const idti_base32_dialect *dialect, const char *text, size_t stride, size_t count,
                         uint8_t *ids, size_t *parsed) {
    size_t width = dialect ? IDTI_BASE32_LENGTH : IDTI_HEX_LENGTH;
    if (parsed)
        *parsed = 0;
    if (count && (!text || !ids))
        return idti_fail_null("text or ids");
    if (stride < width)
        return idti_fail(IDT_ERR_ARGUMENT, "the stride is %zu, less than the %zu characters of an ID", stride,
                         width);
    size_t done = dialect ? idti_codec.base32_decode_many(text, stride, count, ids, dialect)
                          : idti_codec.hex_decode_many(text, stride, count, ids);
    if (parsed)
        *parsed = done;
    if (done == count)
        return IDT_OK;
    uint8_t unused[IDTI_ID_BYTES];
    int status = dialect ? idti_codec.base32_decode(text + done * stride, unused, dialect)
                         : idti_codec.hex_decode(text + done * stride, unused);
    return idti_fail(status, "at index %zu: %s", done, idt_last_error());
}
