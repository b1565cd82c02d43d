/* Named values on standard output, as aligned "name: value" lines or as a JSON object. */
#ifndef IDT_CLI_RECORD_H
#define IDT_CLI_RECORD_H

#include "cli.h"

typedef struct record {
    bool json;
    int name_width;
    size_t fields;
} record;

void record_text(record *out, const char *name, const char *text, size_t length);
void record_string(record *out, const char *name, const char *text);

/* For what stays below 2^53, which every JSON reader holds exactly. */
void record_number(record *out, const char *name, uint64_t number);

/* For any 64-bit numbers: JSON gets an array of strings. */
void record_numbers(record *out, const char *name, const uint64_t *numbers, size_t count);

/* The fields "time", in ISO 8601, and "unix_ms". */
void record_time(record *out, uint64_t unix_ms);

/* The next field starts another record. */
void record_end(record *out);

void print_json_string(const char *text, size_t length);

/* Separated by spaces, on one line. */
void print_numbers(const uint64_t *numbers, size_t count);

#endif
