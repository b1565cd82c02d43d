/* Hashids, the forerunner of Sqids, so that links made with it keep working.
 *
 * The text is what hashids.js gives, for all 64-bit numbers. Like Sqids it hides nothing. The two read each
 * other's IDs as other numbers, so never try one and then the other on the same text.
 */
#ifndef IDTALLY_HASHIDS_H
#define IDTALLY_HASHIDS_H

#include <stddef.h>
#include <stdint.h>

#include <idtally/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idt_hashids idt_hashids;

/* All text is UTF-8, and counts by code point as in hashids.js. */
typedef struct idt_hashids_options {
    size_t size;
    const char *salt;
    const char *alphabet;   /* 16 to 128 distinct characters; default a-z, A-Z, 1-9, 0 */
    const char *separators; /* default cfhistuCFHISTU */
    uint32_t min_length;    /* up to 65,535 characters; shorter IDs are padded */
} idt_hashids_options;

int idt_hashids_open(const idt_hashids_options *options, idt_hashids **hashids);
void idt_hashids_close(idt_hashids *hashids);

/* A capacity that holds the ID of any `count` numbers, with its NUL. 0 if `hashids` is NULL. */
size_t idt_hashids_capacity(const idt_hashids *hashids, size_t count);

/* No numbers give "". */
int idt_hashids_encode(const idt_hashids *hashids, const uint64_t *numbers, size_t count, char *text,
                       size_t capacity, size_t *length);

/* Accepts only the one text that the numbers encode to. Everything else, empty text included, is
 * IDT_ERR_PARSE, or IDT_ERR_RANGE beyond 64 bits. A capacity of length / 2 is always enough. */
int idt_hashids_decode(const idt_hashids *hashids, const char *text, size_t length, uint64_t *numbers,
                       size_t capacity, size_t *count);

/* The same for an ID that must hold exactly one number. */
int idt_hashids_decode_one(const idt_hashids *hashids, const char *text, size_t length, uint64_t *number);

/* Hex digits of any length, such as a MongoDB ObjectId. Each 12 of them, or fewer at the end, count as one
 * number. They come back in lower case, for which a capacity of 6 * length + 1 is always enough. An ID that
 * was not made from hex is IDT_ERR_PARSE where that shows. */
int idt_hashids_encode_hex(const idt_hashids *hashids, const char *hex, size_t hex_length, char *text,
                           size_t capacity, size_t *length);
int idt_hashids_decode_hex(const idt_hashids *hashids, const char *text, size_t length, char *hex,
                           size_t capacity, size_t *hex_length);

#ifdef __cplusplus
}
#endif
#endif
