/* Sqids: short text for one or more numbers, such as 86Rf07 for 1, 2, 3.
 *
 * The text is what the specification (sqids.org) gives, for all 64-bit numbers. It hides nothing: anyone can
 * decode it, and a shuffled alphabet only slows them down. To hide row numbers, see sealed.h.
 */
#ifndef IDTALLY_SQIDS_H
#define IDTALLY_SQIDS_H

#include <stddef.h>
#include <stdint.h>

#include <idtally/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idt_sqids idt_sqids;

enum {
    IDT_SQIDS_SIZE = 256,         /* holds the ID of one number, whatever the options */
    IDT_SQIDS_ALPHABET_SIZE = 128 /* holds any alphabet */
};

/* Changing any of these changes the text of IDs. */
typedef struct idt_sqids_options {
    size_t size;
    const char *alphabet; /* 3 or more distinct ASCII characters; default a-z, A-Z, 0-9 */
    /* Words to keep out of IDs, in any case; NULL-terminated, at most 4 MiB in all. It replaces the default
     * list, so {NULL} blocks nothing. */
    const char *const *blocklist;
    uint32_t min_length; /* up to 255; shorter IDs are padded */
} idt_sqids_options;

int idt_sqids_open(const idt_sqids_options *options, idt_sqids **sqids);
void idt_sqids_close(idt_sqids *sqids);

/* The Sqids form of a salt: orders the characters of `alphabet` (NULL: the default) by a secret. The result
 * is an ordinary alphabet, so other Sqids libraries can be given it. It is the same in every release. */
int idt_sqids_shuffle_alphabet(const char *alphabet, const void *secret, size_t secret_length,
                               char shuffled[128]);

/* A capacity that holds the ID of any `count` numbers, with its NUL. 0 if `sqids` is NULL. */
size_t idt_sqids_capacity(const idt_sqids *sqids, size_t count);

/* No numbers give "". IDT_ERR_RANGE: every ID of these numbers holds a blocked word. */
int idt_sqids_encode(const idt_sqids *sqids, const uint64_t *numbers, size_t count, char *text,
                     size_t capacity, size_t *length);
int idt_sqids_encode_one(const idt_sqids *sqids, uint64_t number, char *text, size_t capacity,
                         size_t *length);

/* Decodes as the specification does: many texts give the same numbers, and empty text or a foreign
 * character gives IDT_OK and a count of 0. A capacity of length / 2 is always enough.
 * IDT_ERR_RANGE: a number needs more than 64 bits. */
int idt_sqids_decode(const idt_sqids *sqids, const char *text, size_t length, uint64_t *numbers,
                     size_t capacity, size_t *count);

/* For URLs: accepts only the one text that the number encodes to under these options, so a page has one
 * address. Everything else is IDT_ERR_PARSE, or IDT_ERR_RANGE beyond 64 bits. */
int idt_sqids_decode_one(const idt_sqids *sqids, const char *text, size_t length, uint64_t *number);

/* Batches of one-number IDs, joined by a `separator` that is not in the alphabet (NUL never is). Encoding
 * needs a capacity of at most count * idt_sqids_capacity(sqids, 1), or 1 for no numbers. Decoding is as
 * strict as idt_sqids_decode_one; after a failure, `*count` is the index of the ID at fault. */
int idt_sqids_encode_many(const idt_sqids *sqids, const uint64_t *numbers, size_t count, char separator,
                          char *text, size_t capacity, size_t *length);
int idt_sqids_decode_many(const idt_sqids *sqids, const char *text, size_t length, char separator,
                          uint64_t *numbers, size_t capacity, size_t *count);

#ifdef __cplusplus
}
#endif
#endif
