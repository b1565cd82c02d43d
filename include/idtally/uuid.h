/* UUIDs (RFC 9562).
 *
 * UUID v7, ULID and TypeID come from one generator, which needs no handle and holds across threads and fork:
 * - If one call returns before another starts, in any threads of a process, the later ID is greater.
 * - The millisecond in an ID lies between clock readings taken just before and after the call. After the
 *   clock steps back, order wins until it has caught up.
 * - Each ID ends in at least 52 cryptographic random bits of its own.
 * Generating fails with IDT_ERR_RANDOM if OpenSSL gives no random bytes, and with IDT_ERR_CLOCK if the clock
 * is outside 1970 to 2109 or stands still for over a million IDs.
 *
 * A call that writes many IDs as text puts `separator` between them and a NUL after the last. So it needs
 * `count` times the size of one text, and the separator '\0' fills an array of strings.
 * Times are Unix milliseconds, from 0 to 2^48 - 1. Calls that return nothing do nothing when given NULL.
 */
#ifndef IDTALLY_UUID_H
#define IDTALLY_UUID_H

#include <stddef.h>
#include <stdint.h>

#include <idtally/status.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    IDT_UUID_TEXT_SIZE = 37,      /* with the NUL */
    IDT_UUID_NAME_MAX = 268435456 /* bytes in the name of a version 3 or 5 */
};

/* Version 4: 122 random bits. `ids` takes 16 bytes for each. */
int idt_uuid4(uint8_t id[16]);
int idt_uuid4_many(uint8_t *ids, size_t count);
int idt_uuid4_text(char text[37]);
int idt_uuid4_text_many(size_t count, char separator, char *text, size_t capacity, size_t *length);

/* Version 7: the time, a counter and random bits. A batch is in rising order. */
int idt_uuid7(uint8_t id[16]);
int idt_uuid7_many(uint8_t *ids, size_t count);
int idt_uuid7_text(char text[37]);
int idt_uuid7_text_many(size_t count, char separator, char *text, size_t capacity, size_t *length);

/* A random version 7 for that time, for backfills; and the least and the greatest of that time, for range
 * queries. None of them moves the generator. */
int idt_uuid7_at(uint64_t unix_ms, uint8_t id[16]);
int idt_uuid7_floor(uint64_t unix_ms, uint8_t id[16]);
int idt_uuid7_ceiling(uint64_t unix_ms, uint8_t id[16]);

/* Versions 5 (SHA-1) and 3 (MD5): the same namespace and name always give the same UUID. The namespace is
 * any UUID; idt_uuid_namespace gives the standard ones, "dns", "url", "oid" and "x500". */
int idt_uuid5(const uint8_t name_space[16], const void *name, size_t length, uint8_t id[16]);
int idt_uuid3(const uint8_t name_space[16], const void *name, size_t length, uint8_t id[16]);
int idt_uuid_namespace(const char *name, uint8_t id[16]);

/* Lower case, 8-4-4-4-12. */
void idt_uuid_format(const uint8_t id[16], char text[37]);
int idt_uuid_format_many(const uint8_t *ids, size_t count, char separator, char *text, size_t capacity,
                         size_t *length);

/* Takes either case, with all four hyphens or none, bare, in braces or after "urn:uuid:", and any version.
 * Anything else, white space too, is IDT_ERR_PARSE and leaves `id` as it was. */
int idt_uuid_parse(const char *text, size_t length, uint8_t id[16]);

/* Parses the 36 characters at text, text + stride and so on, and reads nothing between or after them.
 * `*parsed` counts the IDs before the first malformed one, and only those are valid. It may be NULL. */
int idt_uuid_parse_many(const char *text, size_t stride, size_t count, uint8_t *ids, size_t *parsed);

/* The time in a version 1, 6 or 7. IDT_ERR_ARGUMENT for other versions, IDT_ERR_RANGE before 1970. */
int idt_uuid_time(const uint8_t id[16], uint64_t *unix_ms);

/* 1 to 15, or 0 for what has no version: nil, max, the other variants and NULL. */
int idt_uuid_version(const uint8_t id[16]);

/* All bits clear, and all bits set. The tests return 1 or 0. */
void idt_uuid_nil(uint8_t id[16]);
void idt_uuid_max(uint8_t id[16]);
int idt_uuid_is_nil(const uint8_t id[16]);
int idt_uuid_is_max(const uint8_t id[16]);

/* Microsoft's byte order, with the first three groups little-endian. Both arguments may be one buffer. */
void idt_uuid_to_guid(const uint8_t id[16], uint8_t guid[16]);
void idt_uuid_from_guid(const uint8_t guid[16], uint8_t id[16]);

#ifdef __cplusplus
}
#endif
#endif
