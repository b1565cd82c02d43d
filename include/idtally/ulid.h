/* ULIDs: 48 bits of time and 80 more, written as 26 characters of Crockford's base32.
 *
 * The promises, the errors and the form of the batch calls are those of UUID v7 in uuid.h. A ULID is 16 bytes
 * like a UUID, so idt_uuid_format writes it for a uuid column.
 */
#ifndef IDTALLY_ULID_H
#define IDTALLY_ULID_H

#include <stddef.h>
#include <stdint.h>

#include <idtally/status.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    IDT_ULID_TEXT_SIZE = 27 /* with the NUL */
};

int idt_ulid(uint8_t id[16]);
int idt_ulid_many(uint8_t *ids, size_t count);
int idt_ulid_text(char text[27]);
int idt_ulid_text_many(size_t count, char separator, char *text, size_t capacity, size_t *length);

/* A random ULID for that time, and the least and the greatest of it. None of them moves the generator. */
int idt_ulid_at(uint64_t unix_ms, uint8_t id[16]);
int idt_ulid_floor(uint64_t unix_ms, uint8_t id[16]);
int idt_ulid_ceiling(uint64_t unix_ms, uint8_t id[16]);

int idt_ulid_time(const uint8_t id[16], uint64_t *unix_ms);

/* Upper case. */
void idt_ulid_format(const uint8_t id[16], char text[27]);
int idt_ulid_format_many(const uint8_t *ids, size_t count, char separator, char *text, size_t capacity,
                         size_t *length);

/* Takes either case, and reads I and L as 1 and O as 0. U, a hyphen, white space and a first character above
 * 7 are IDT_ERR_PARSE, which leaves `id` as it was. */
int idt_ulid_parse(const char *text, size_t length, uint8_t id[16]);

/* Parses the 26 characters at text, text + stride and so on, and reads nothing between or after them.
 * `*parsed` counts the IDs before the first malformed one, and only those are valid. It may be NULL. */
int idt_ulid_parse_many(const char *text, size_t stride, size_t count, uint8_t *ids, size_t *parsed);

#ifdef __cplusplus
}
#endif
#endif
