/* A growing buffer for statements and messages. Start it zeroed, append freely, and check `failed` once. */
#ifndef IDT_ADAPTORS_TEXT_H
#define IDT_ADAPTORS_TEXT_H

#include <stddef.h>
#include <stdint.h>

typedef struct idti_text {
    char *data; /* NUL-terminated once anything has been appended */
    size_t length, capacity;
    bool failed; /* out of memory */
} idti_text;

/* Makes the text `length` bytes longer and returns where they go, or NULL. */
char *idti_text_extend(idti_text *text, size_t length);

void idti_text_bytes(idti_text *text, const void *bytes, size_t length);
void idti_text_add(idti_text *text, const char *string);
void idti_text_signed(idti_text *text, int64_t number);
void idti_text_unsigned(idti_text *text, uint64_t number);
void idti_text_hex(idti_text *text, const void *bytes, size_t length);

/* Empties it and keeps the memory. */
void idti_text_clear(idti_text *text);
void idti_text_free(idti_text *text);

#endif
