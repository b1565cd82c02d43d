#include "adaptors/common/text.h"

#include <stdlib.h>
#include <string.h>

char *idti_text_extend(idti_text *text, size_t length) {
    if (text->failed)
        return NULL;
    if (length >= text->capacity - text->length) {
        size_t capacity = 2 * text->capacity + length + 256;
        char *data = realloc(text->data, capacity);
        text->failed = !data;
        if (!data)
            return NULL;
        text->data = data;
        text->capacity = capacity;
    }
    text->length += length;
    text->data[text->length] = '\0';
    return text->data + text->length - length;
}

void idti_text_bytes(idti_text *text, const void *bytes, size_t length) {
    char *out = idti_text_extend(text, length);
    if (out && length)
        memcpy(out, bytes, length);
}

void idti_text_add(idti_text *text, const char *string) {
    idti_text_bytes(text, string, strlen(string));
}

void idti_text_unsigned(idti_text *text, uint64_t number) {
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    idti_text_bytes(text, first, (size_t)(digits + sizeof digits - first));
}

void idti_text_signed(idti_text *text, int64_t number) {
    if (number < 0)
        idti_text_bytes(text, "-", 1);
    idti_text_unsigned(text, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void idti_text_hex(idti_text *text, const void *bytes, size_t length) {
    static const char digits[] = "0123456789abcdef";
    char *out = idti_text_extend(text, 2 * length);
    for (const uint8_t *byte = bytes; out && length--; byte++) {
        *out++ = digits[*byte >> 4];
        *out++ = digits[*byte & 15];
    }
}

void idti_text_clear(idti_text *text) {
    text->length = 0;
    text->failed = false;
    if (text->data)
        text->data[0] = '\0';
}

void idti_text_free(idti_text *text) {
    free(text->data);
    *text = (idti_text){};
}
