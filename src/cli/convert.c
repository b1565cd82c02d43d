/* The sqids and hashids commands. They stop at the first bad item, so that the nth line of output always
 * belongs to the nth item. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "record.h"
#include "schemes.h"

static const char *strict, *hex;
static short_ids codec;

[[noreturn]] static void stop_at(cli_item item, const char *cause) {
    cli_refuse(item, cause);
    exit(EXIT_FAILURE);
}

static void check_item(cli_item item, int status) {
    if (status != IDT_OK)
        stop_at(item, idt_last_error());
}

/* 1,234 may be one number or two. */
static bool groups_thousands(const char *word, size_t length) {
    if (length < 5 || length % 4 == 0)
        return false;
    for (size_t i = 0; i < length; i++)
        if ((length - i) % 4 == 0 ? word[i] != ',' : !isdigit((unsigned char)word[i]))
            return false;
    return true;
}

static void add_word(cli_item item, const char *word, size_t length) {
    if (groups_thousands(word, length))
        stop_at(item,
                "this may be one number or several; drop the commas, or put spaces between the numbers");
    for (size_t start = 0, end; start < length; start = end + 1) {
        const char *comma = memchr(word + start, ',', length - start);
        end = comma ? (size_t)(comma - word) : length;
        if (end > start && !cli_parse_number(word + start, end - start, &codec.numbers[codec.count++]))
            stop_at(item, "expected whole numbers from 0 to 18446744073709551615");
    }
}

static void add_numbers(cli_item item, void *context) {
    (void)context;
    size_t before = codec.count;
    codec.numbers = cli_grow(codec.numbers, (before + item.length / 2 + 1) * sizeof *codec.numbers);
    for (size_t start = 0, end; start < item.length; start = end + 1) {
        for (end = start; end < item.length && !isspace((unsigned char)item.text[end]);)
            end++;
        add_word(item, item.text + start, end - start);
    }
    if (codec.count == before)
        stop_at(item, "expected a number");
}

static void encode_line(cli_item item, void *context) {
    codec.count = 0;
    add_numbers(item, context);
    check_item(item, encode_short_id(&codec));
    puts(codec.text);
}

static void decode(cli_item item, void *context) {
    (void)context;
    check_item(item, decode_short_id(&codec, item));
    if (strict && !encodes_to(&codec, item))
        stop_at(item, "its numbers have another ID under these options");
    print_numbers(codec.numbers, codec.count);
}

static void encode_hex(cli_item item, void *context) {
    (void)context;
    size_t capacity = idt_hashids_capacity(codec.hashids, item.length / 12 + 1);
    codec.text = cli_grow(codec.text, capacity);
    if (!item.length)
        stop_at(item, "expected hex digits");
    check_item(item,
               idt_hashids_encode_hex(codec.hashids, item.text, item.length, codec.text, capacity, NULL));
    puts(codec.text);
}

static void decode_hex(cli_item item, void *context) {
    (void)context;
    size_t capacity = 6 * item.length + 1;
    codec.text = cli_grow(codec.text, capacity);
    check_item(item,
               idt_hashids_decode_hex(codec.hashids, item.text, item.length, codec.text, capacity, NULL));
    puts(codec.text);
}

static void encode_operands(char **operands) {
    for (char **operand = operands; *operand; operand++)
        if (strcmp(*operand, "-") == 0)
            cli_fail_usage("give numbers or \"-\", not both");
    cli_each_item(operands, NULL, add_numbers, NULL);
    cli_check(encode_short_id(&codec));
    puts(codec.text);
}

static int convert(char **operands) {
    const char *action = *operands++;
    if (strcasecmp(action, "decode") == 0)
        cli_each_item(operands, chosen_alphabet(), hex ? decode_hex : decode, NULL);
    else if (strcasecmp(action, "encode") != 0)
        cli_fail_usage("the first argument is encode or decode, not '%s'", action);
    else if (hex || !operands[0] || (strcmp(operands[0], "-") == 0 && !operands[1]))
        cli_each_item(operands, NULL, hex ? encode_hex : encode_line, NULL);
    else
        encode_operands(operands);
    close_short_ids(&codec);
    return EXIT_SUCCESS;
}

static char **parse(int argc, char **argv, const cli_option *options) {
    cli_syntax syntax = {"encode [NUMBER]... | decode [ID]...",
                         "Encode the NUMBERs as one ID, or decode each ID to a line of numbers.\n"
                         "Without them, do so for each line of standard input.",
                         1,
                         SIZE_MAX,
                         {short_id_options, options}};
    return cli_parse(argc, argv, &syntax);
}

int run_sqids(int argc, char **argv) {
    static const cli_option options[] = {
        {"blocklist", "FILE", "block these words, one a line, not the default ones", &blocklist_path, 0},
        {"strict", NULL, "decode only the one ID that the numbers encode to", &strict, 0},
        {0}};
    char **operands = parse(argc, argv, options);
    cli_check(open_sqids(&codec, 0));
    return convert(operands);
}

int run_hashids(int argc, char **argv) {
    static const cli_option options[] = {
        {"separators", "TEXT", "the characters between numbers", &hashids_separators, 0},
        {"hex", NULL, "hex digits in place of numbers, one ID each", &hex, 0},
        {0}};
    char **operands = parse(argc, argv, options);
    cli_check(open_hashids(&codec));
    return convert(operands);
}
