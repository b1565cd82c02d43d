/* What the calls that write or read many IDs as text have in common. */
#ifndef IDT_ID_BATCH_TEXT_H
#define IDT_ID_BATCH_TEXT_H

#include <stddef.h>
#include <stdint.h>

#include "text/codec.h"

enum {
    IDTI_HEAD_BLOCK = 16
};

typedef struct idti_text_form {
    const idti_base32_dialect *dialect; /* NULL: hex */
    const char *head;                   /* a prefix with its underscore, in whole IDTI_HEAD_BLOCKs */
    size_t head_length;
} idti_text_form;

typedef int idti_id_maker(uint8_t *ids, size_t count);

/* Checks that `count` texts of `size` bytes fit, and leaves "" and a length of 0 until they are written. */
int idti_text_begin(size_t count, size_t size, char *text, size_t capacity, size_t *length);
/* Turns the last separator of the `written` bytes into a NUL. Returns IDT_OK. */
int idti_text_finish(size_t written, char *text, size_t *length);

int idti_text_format_many(const idti_text_form *form, const uint8_t *ids, size_t count, char separator,
                          char *text, size_t capacity, size_t *length);
int idti_text_make_many(const idti_text_form *form, idti_id_maker *make, size_t count, char separator,
                        char *text, size_t capacity, size_t *length);
int idti_text_parse_many(const idti_base32_dialect *dialect, const char *text, size_t stride, size_t count,
                         uint8_t *ids, size_t *parsed);

#endif
