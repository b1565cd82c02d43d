/* One command on its way to a server, and then its reply. Start it zeroed. */
#ifndef IDT_REDIS_COMMAND_H
#define IDT_REDIS_COMMAND_H

#include <hiredis.h>

#include "adaptors/common/text.h"
#include "base/status.h"

enum {
    IDTI_REDIS_SLOTS = 16384,
    IDTI_REDIS_DIGITS = 20 /* of the largest 64-bit number */
};

typedef struct idti_redis_command {
    idti_text arguments; /* as they go over the wire */
    size_t count;
    redisReply *reply;
    uint64_t server; /* differs between servers, and after a restart */
    struct idti_redis_node *node;
    uint16_t slot; /* of its keys */
    bool asking;   /* `node` is importing the slot */
} idti_redis_command;

void idti_redis_add_bytes(idti_redis_command *command, const void *bytes, size_t length);
void idti_redis_add(idti_redis_command *command, const char *string);
void idti_redis_add_signed(idti_redis_command *command, int64_t number);
/* With leading zeros, so that a script can compare numbers that its doubles would round. */
void idti_redis_add_padded(idti_redis_command *command, uint64_t number);
void idti_redis_add_key(idti_redis_command *command, const void *key, size_t length);

/* Starts an EVAL. Scripts are sent whole, so nothing depends on a server's script cache. */
void idti_redis_add_script(idti_redis_command *command, const char *script, size_t keys);

/* Leaves the commands zeroed. */
void idti_redis_commands_free(idti_redis_command *commands, size_t count);

/* Writes the digits, at least `width` of them, so that they end at `end`. Returns their start. */
char *idti_redis_digits(char *end, uint64_t number, size_t width);

/* False unless the text is all digits and fits. */
bool idti_redis_parse_unsigned(const char *text, size_t length, uint64_t *number);
bool idti_redis_parse_signed(const char *text, size_t length, int64_t *number);

/* The CRC-16 that a cluster maps keys to slots with. */
uint16_t idti_redis_crc(const void *bytes, size_t length);

/* These fail with the cause if the reply has another shape. */
int idti_redis_expect(const redisReply *reply, int type);
int idti_redis_expect_strings(const redisReply *reply, size_t multiple);

static inline int idti_redis_unexpected(void) {
    return idti_fail(IDT_ERR_STORE, "Redis gave a reply of an unexpected form");
}

#endif
