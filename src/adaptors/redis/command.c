#include "adaptors/redis/command.h"

#include <stdckdint.h>

char *idti_redis_digits(char *end, uint64_t number, size_t width) {
    char *first = end;
    do
        *--first = (char)('0' + number % 10);
    while ((number /= 10) || (size_t)(end - first) < width);
    return first;
}

void idti_redis_add_bytes(idti_redis_command *command, const void *bytes, size_t length) {
    char digits[IDTI_REDIS_DIGITS];
    const char *first = idti_redis_digits(digits + sizeof digits, length, 1);
    size_t width = (size_t)(digits + sizeof digits - first);
    char *out = idti_text_extend(&command->arguments, width + length + 5);
    if (!out)
        return;
    *out++ = '$';
    out = mempcpy(mempcpy(out, first, width), "\r\n", 2);
    out = mempcpy(out, bytes, length);
    out[0] = '\r';
    out[1] = '\n';
    command->count++;
}

void idti_redis_add(idti_redis_command *command, const char *string) {
    idti_redis_add_bytes(command, string, strlen(string));
}

void idti_redis_add_signed(idti_redis_command *command, int64_t number) {
    char text[IDTI_REDIS_DIGITS], *end = text + sizeof text;
    char *first = idti_redis_digits(end, number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
    if (number < 0)
        *--first = '-';
    idti_redis_add_bytes(command, first, (size_t)(end - first));
}

void idti_redis_add_padded(idti_redis_command *command, uint64_t number) {
    char text[IDTI_REDIS_DIGITS];
    idti_redis_add_bytes(command, idti_redis_digits(text + sizeof text, number, sizeof text), sizeof text);
}

uint16_t idti_redis_crc(const void *bytes, size_t length) {
    unsigned crc = 0;
    for (const uint8_t *byte = bytes; length--; byte++) {
        unsigned top = (crc >> 8) ^ *byte;
        top ^= top >> 4;
        crc = ((crc << 8) ^ (top << 12) ^ (top << 5) ^ top) & 0xffff;
    }
    return (uint16_t)crc;
}

void idti_redis_add_key(idti_redis_command *command, const void *key, size_t length) {
    idti_redis_add_bytes(command, key, length);
    const char *open = memchr(key, '{', length), *end = (const char *)key + length;
    const char *close = open ? memchr(open, '}', (size_t)(end - open)) : NULL;
    if (close && close > open + 1) {
        key = open + 1;
        length = (size_t)(close - open - 1);
    }
    command->slot = idti_redis_crc(key, length) % IDTI_REDIS_SLOTS;
}

void idti_redis_add_script(idti_redis_command *command, const char *script, size_t keys) {
    idti_redis_add(command, "EVAL");
    idti_redis_add(command, script);
    idti_redis_add_signed(command, (int64_t)keys);
}

void idti_redis_commands_free(idti_redis_command *commands, size_t count) {
    for (size_t i = 0; i < count; i++) {
        idti_text_free(&commands[i].arguments);
        freeReplyObject(commands[i].reply);
        commands[i] = (idti_redis_command){};
    }
}

bool idti_redis_parse_unsigned(const char *text, size_t length, uint64_t *number) {
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned digit = (unsigned)(text[i] - '0');
        if (digit > 9 || ckd_mul(&sum, sum, 10) || ckd_add(&sum, sum, digit))
            return false;
    }
    *number = sum;
    return length > 0;
}

bool idti_redis_parse_signed(const char *text, size_t length, int64_t *number) {
    size_t negative = length && *text == '-';
    uint64_t size;
    if (!idti_redis_parse_unsigned(text + negative, length - negative, &size) ||
        size > (uint64_t)INT64_MAX + negative)
        return false;
    *number = (int64_t)(negative ? -size : size);
    return true;
}

int idti_redis_expect(const redisReply *reply, int type) {
    return reply->type == type ? IDT_OK : idti_redis_unexpected();
}

int idti_redis_expect_strings(const redisReply *reply, size_t multiple) {
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements % multiple)
        return idti_redis_unexpected();
    for (size_t i = 0; i < reply->elements; i++)
        if (reply->element[i]->type != REDIS_REPLY_STRING)
            return idti_redis_unexpected();
    return IDT_OK;
}
