#include "record.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

/* What is not UTF-8, such as a message that was cut short, becomes U+FFFD. */
void print_json_string(const char *text, size_t length) {
    putchar('"');
    for (size_t at = 0, width; at < length; at += width) {
        unsigned char byte = (unsigned char)text[at];
        width = byte < 0x80 ? 1 : mbrlen(text + at, length - at, &(mbstate_t){});
        if (width > 4) {
            fputs("\\ufffd", stdout);
            width = 1;
        } else if (byte == '"' || byte == '\\') {
            printf("\\%c", byte);
        } else if (byte < ' ') {
            printf("\\u%04x", byte);
        } else {
            fwrite(text + at, 1, width, stdout);
        }
    }
    putchar('"');
}

void print_numbers(const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char digits[IDT_SNOWFLAKE_TEXT_SIZE];
        size_t length = idt_snowflake_format(numbers[i], digits);
        digits[length] = i + 1 < count ? ' ' : '\n';
        fwrite(digits, 1, length + 1, stdout);
    }
}

static void start_field(record *out, const char *name) {
    if (out->json)
        printf("%c\"%s\":", out->fields ? ',' : '{', name);
    else
        printf("%s: %*s", name, out->name_width - (int)strlen(name), "");
    out->fields++;
}

void record_text(record *out, const char *name, const char *text, size_t length) {
    start_field(out, name);
    if (out->json) {
        print_json_string(text, length);
        return;
    }
    for (size_t i = 0; i < length; i++)
        putchar((unsigned char)text[i] < ' ' ? ' ' : text[i]);
    putchar('\n');
}

void record_string(record *out, const char *name, const char *text) {
    record_text(out, name, text, strlen(text));
}

void record_number(record *out, const char *name, uint64_t number) {
    start_field(out, name);
    printf("%" PRIu64 "%s", number, out->json ? "" : "\n");
}

void record_numbers(record *out, const char *name, const uint64_t *numbers, size_t count) {
    start_field(out, name);
    if (!out->json) {
        print_numbers(numbers, count);
        return;
    }
    putchar('[');
    for (size_t i = 0; i < count; i++)
        printf("%s\"%" PRIu64 "\"", i ? "," : "", numbers[i]);
    putchar(']');
}

void record_time(record *out, uint64_t unix_ms) {
    time_t seconds = (time_t)(unix_ms / 1000);
    struct tm parts;
    char text[64];
    gmtime_r(&seconds, &parts);
    int length = snprintf(text, sizeof text, "%d", parts.tm_year + 1900);
    length += (int)strftime(text + length, 32, "-%m-%dT%H:%M:%S", &parts);
    snprintf(text + length, 8, ".%03uZ", (unsigned)(unix_ms % 1000));
    record_string(out, "time", text);
    record_number(out, "unix_ms", unix_ms);
}

void record_end(record *out) {
    if (out->json)
        putchar('}');
    out->fields = 0;
}
