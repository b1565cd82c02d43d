/* The inspect command: offers an ID to every scheme, and prints a reading for each that takes it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "record.h"
#include "schemes.h"

enum {
    BASE32_LENGTH = IDT_ULID_TEXT_SIZE - 1,
    MAX_SQIDS_PADDING = 255
};

static record out = {.name_width = sizeof "min_length" - 1};
static short_ids sqids, hashids;
static idt_snowflake_layout layout;
static const char *layout_name; /* NULL: try every preset */
static size_t readings;         /* of the ID at hand */
static bool printed_any, refused_any;

static void start_json(cli_item item) {
    fputs("{\"id\":", stdout);
    print_json_string(item.text, item.length);
    fputs(",\"readings\":[", stdout);
}

static void start_reading(cli_item item, const char *kind) {
    if (out.json && readings)
        putchar(',');
    if (!out.json && printed_any)
        putchar('\n');
    if (!out.json)
        record_text(&out, "id", item.text, item.length);
    record_string(&out, "kind", kind);
    readings++;
    printed_any = true;
}

static void print_as_uuid(const uint8_t id[16]) {
    char text[IDT_UUID_TEXT_SIZE];
    idt_uuid_format(id, text);
    record_string(&out, "uuid", text);
}

static void print_uuid_parts(const uint8_t id[16]) {
    uint64_t unix_ms;
    if (idt_uuid_time(id, &unix_ms) == IDT_OK)
        record_time(&out, unix_ms);
    if (idt_uuid_version(id))
        record_number(&out, "version", (uint64_t)idt_uuid_version(id));
    print_as_uuid(id);
}

static void read_uuid(cli_item item) {
    uint8_t id[16];
    if (idt_uuid_parse(item.text, item.length, id) != IDT_OK)
        return;
    char text[IDT_ULID_TEXT_SIZE] = "uuid";
    if (idt_uuid_version(id))
        snprintf(text, sizeof text, "uuid%d", idt_uuid_version(id));
    start_reading(item, idt_uuid_is_nil(id) ? "nil-uuid" : idt_uuid_is_max(id) ? "max-uuid" : text);
    print_uuid_parts(id);
    idt_ulid_format(id, text);
    record_string(&out, "ulid", text);
    record_end(&out);
}

static void print_prefix(cli_item item) {
    record_text(&out, "prefix", item.text, item.length > BASE32_LENGTH ? item.length - BASE32_LENGTH - 1 : 0);
}

static void read_typeid(cli_item item) {
    uint8_t id[16];
    if (idt_typeid_parse(NULL, item.text, item.length, id) != IDT_OK)
        return;
    start_reading(item, "typeid");
    print_prefix(item);
    print_uuid_parts(id);
    record_end(&out);
}

static void read_ulid(cli_item item) {
    uint8_t id[16];
    uint64_t unix_ms;
    if (idt_prefixed_ulid_parse(NULL, item.text, item.length, id) != IDT_OK)
        return;
    start_reading(item, item.length > BASE32_LENGTH ? "prefixed-ulid" : "ulid");
    if (item.length > BASE32_LENGTH)
        print_prefix(item);
    cli_check(idt_ulid_time(id, &unix_ms));
    record_time(&out, unix_ms);
    print_as_uuid(id);
    record_end(&out);
}

static void read_in_layout(cli_item item, uint64_t id, const char *name) {
    uint64_t unix_ms;
    uint32_t worker, sequence;
    if (idt_snowflake_decompose(&layout, id, &unix_ms, &worker, &sequence) != IDT_OK)
        return;
    start_reading(item, "snowflake");
    record_string(&out, "layout", name);
    record_time(&out, unix_ms);
    record_number(&out, "worker", worker);
    record_number(&out, "sequence", sequence);
    record_end(&out);
}

static void read_snowflake(cli_item item) {
    uint64_t id;
    if (idt_snowflake_parse(item.text, item.length, &id) != IDT_OK)
        return;
    if (layout_name) {
        read_in_layout(item, id, layout_name);
        return;
    }
    const char *name;
    for (size_t i = 0; (name = idt_snowflake_preset_name(i)); i++) {
        cli_check(idt_snowflake_preset(name, &layout));
        read_in_layout(item, id, name);
    }
}

static void read_dated(cli_item item) {
    uint32_t month;
    uint64_t number;
    if (!sqids.sqids || idt_dated_parse(sqids.sqids, NULL, item.text, item.length, &month, &number) != IDT_OK)
        return;
    /* A prefix holds no digit, and the month starts with one. */
    size_t length = 0;
    while (item.text[length] < '0' || item.text[length] > '9')
        length++;
    char text[16];
    snprintf(text, sizeof text, "%04u-%02u", month / 100, month % 100);
    start_reading(item, "dated");
    record_text(&out, "prefix", item.text, length ? length - 1 : 0);
    record_string(&out, "month", text);
    record_numbers(&out, "numbers", &number, 1);
    record_end(&out);
}

/* Whether the item is what a minimum length of its own length makes of the ID in `sqids.text`. */
static bool is_padded(cli_item item) {
    static short_ids padded;
    static size_t padded_to;
    if (item.length <= sqids.length || item.length > MAX_SQIDS_PADDING ||
        memcmp(item.text, sqids.text, sqids.length) != 0)
        return false;
    if (padded_to != item.length) {
        close_short_ids(&padded);
        cli_check(open_sqids(&padded, (uint32_t)item.length));
        padded_to = item.length;
    }
    return decode_short_id(&padded, item) == IDT_OK && encodes_to(&padded, item);
}

/* Nearly any word decodes as Sqids, so only what an encoder would have written counts. */
static void read_sqids(cli_item item) {
    if (!sqids.sqids || decode_short_id(&sqids, item) != IDT_OK || encode_short_id(&sqids) != IDT_OK)
        return;
    bool padded = is_padded(item);
    if (!padded && !encodes_to(&sqids, item))
        return;
    start_reading(item, "sqids");
    record_numbers(&out, "numbers", sqids.numbers, sqids.count);
    if (padded)
        record_number(&out, "min_length", item.length);
    record_end(&out);
}

static void read_hashids(cli_item item) {
    if (!hashids.hashids || decode_short_id(&hashids, item) != IDT_OK)
        return;
    start_reading(item, "hashids");
    record_numbers(&out, "numbers", hashids.numbers, hashids.count);
    record_end(&out);
}

/* The complaint of the scheme that the item resembles. */
static const char *why_refused(cli_item item) {
    uint8_t id[16];
    uint64_t number;
    size_t digits = 0;
    while (digits < item.length && item.text[digits] >= '0' && item.text[digits] <= '9')
        digits++;
    int status = IDT_OK;
    if (item.length == BASE32_LENGTH)
        status = idt_ulid_parse(item.text, item.length, id);
    else if (item.length > BASE32_LENGTH && item.text[item.length - BASE32_LENGTH - 1] == '_')
        status = idt_prefixed_ulid_parse(NULL, item.text, item.length, id);
    else if (item.length > BASE32_LENGTH && memchr(item.text, '-', item.length))
        status = idt_uuid_parse(item.text, item.length, id);
    else if (digits && digits == item.length &&
             (status = idt_snowflake_parse(item.text, digits, &number)) == IDT_OK)
        status = idt_snowflake_decompose(&layout, number, NULL, NULL, NULL);
    return status == IDT_OK ? "not an ID of any kind known under these options" : idt_last_error();
}

static void inspect(cli_item item, void *context) {
    static void (*const schemes[])(cli_item) = {read_uuid,  read_typeid, read_ulid,   read_snowflake,
                                                read_dated, read_sqids,  read_hashids};
    (void)context;
    readings = 0;
    if (out.json)
        start_json(item);
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        schemes[i](item);
    if (out.json)
        puts("]}");
    if (!readings) {
        cli_refuse(item, why_refused(item));
        refused_any = true;
    }
}

int run_inspect(int argc, char **argv) {
    static const char *json;
    static const cli_option options[] = {
        {"json", NULL, "print a line of JSON for each ID", &json, 0},
        {"blocklist", "FILE", "the Sqids blocklist, one word a line", &blocklist_path, 0},
        {"separators", "TEXT", "the Hashids separators", &hashids_separators, 0},
        {0}};
    static const cli_syntax syntax = {
        "[ID]...",
        "Print the kind, time and parts of each ID, or of each line of standard\n"
        "input. An ID that fits several kinds or layouts gets a reading for each.",
        0,
        SIZE_MAX,
        {options, layout_options, short_id_options}};
    char **operands = cli_parse(argc, argv, &syntax);
    out.json = json != NULL;
    layout_name = chosen_layout(&layout);
    /* Options that suit only one of the two, such as a short alphabet, leave the other out. */
    int status = open_hashids(&hashids);
    if (open_sqids(&sqids, 0) != IDT_OK)
        cli_check(status);
    cli_each_item(operands, chosen_alphabet(), inspect, NULL);
    close_short_ids(&sqids);
    close_short_ids(&hashids);
    return refused_any ? EXIT_FAILURE : EXIT_SUCCESS;
}
