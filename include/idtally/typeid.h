/* IDs that name their type: a prefix, an underscore and 26 characters.
 *
 * A prefix has up to 63 lower-case letters and underscores, with a letter first and last. The prefix "" means
 * none, and then there is no underscore. A malformed `prefix` argument is IDT_ERR_ARGUMENT.
 *
 * Parsing refuses any prefix but the expected one with IDT_ERR_PARSE, and leaves `id` as it was. An expected
 * prefix of NULL accepts every well-formed one; it is then all but the last 27 characters of the text.
 *
 * The promises, the errors and the form of the batch calls are those of UUID v7 in uuid.h.
 */
#ifndef IDTALLY_TYPEID_H
#define IDTALLY_TYPEID_H

#include <stddef.h>
#include <stdint.h>

#include <idtally/status.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    IDT_PREFIX_MAX = 63,
    IDT_TYPEID_TEXT_SIZE = 91 /* the longest, with the NUL */
};

/* TypeID 0.3, such as post_01h455vb4pex5vsknk084sn02q: a UUID v7, in lower case only. Any 16 bytes format and
 * parse. A batch needs strlen(prefix) + 28 bytes for each ID, or 27 with no prefix. */
int idt_typeid(const char *prefix, char text[91]);
int idt_typeid_many(const char *prefix, size_t count, char separator, char *text, size_t capacity,
                    size_t *length);
int idt_typeid_format(const char *prefix, const uint8_t id[16], char text[91]);
int idt_typeid_parse(const char *prefix, const char *text, size_t length, uint8_t id[16]);

/* A prefix and a ULID, such as post_01ARZ3NDEKTSV4RRFFQ69G5FAV. The ULID is read as idt_ulid_parse does. */
int idt_prefixed_ulid(const char *prefix, char text[91]);
int idt_prefixed_ulid_many(const char *prefix, size_t count, char separator, char *text, size_t capacity,
                           size_t *length);
int idt_prefixed_ulid_format(const char *prefix, const uint8_t id[16], char text[91]);
int idt_prefixed_ulid_parse(const char *prefix, const char *text, size_t length, uint8_t id[16]);

#ifdef __cplusplus
}
#endif
#endif
