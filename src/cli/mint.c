/* The commands that print new IDs. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "schemes.h"

enum {
    BATCH = 4096,
    PIPE_BYTES = 1 << 20
};

static const char *count_text, *prefix;
static idt_snowflake *generator;

static const cli_option count_option[] = {{"count", "N", "print N IDs, not one", &count_text, 'n'}, {0}};

typedef int batch_minter(size_t count, char separator, char *text, size_t capacity, size_t *length);

static int mint(batch_minter *next_batch) {
    static char text[BATCH * IDT_TYPEID_TEXT_SIZE];
    uint64_t left = cli_number(&count_text, 0, UINT64_MAX, 1);
    setvbuf(stdout, NULL, _IONBF, 0);
    /* A pipe that holds several batches lets us and the reader work at once. Other files refuse the call. */
    if (left > BATCH)
        fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BYTES);
    while (left) {
        size_t count = left < BATCH ? left : BATCH, length;
        cli_check(next_batch(count, '\n', text, sizeof text, &length));
        text[length] = '\n';
        fwrite(text, 1, length + 1, stdout);
        cli_flush();
        left -= count;
    }
    return EXIT_SUCCESS;
}

static int mint_plain(int argc, char **argv, const char *help, batch_minter *next_batch) {
    cli_parse(argc, argv, &(cli_syntax){"", help, 0, 0, {count_option}});
    return mint(next_batch);
}

int run_uuid4(int argc, char **argv) {
    return mint_plain(argc, argv, "Print random UUIDs, one a line.", idt_uuid4_text_many);
}

int run_uuid7(int argc, char **argv) {
    return mint_plain(argc, argv, "Print time-ordered UUIDs, one a line.", idt_uuid7_text_many);
}

int run_ulid(int argc, char **argv) {
    return mint_plain(argc, argv, "Print ULIDs, one a line.", idt_ulid_text_many);
}

static int next_typeids(size_t count, char separator, char *text, size_t capacity, size_t *length) {
    return idt_typeid_many(prefix, count, separator, text, capacity, length);
}

static int next_prefixed_ulids(size_t count, char separator, char *text, size_t capacity, size_t *length) {
    return idt_prefixed_ulid_many(prefix, count, separator, text, capacity, length);
}

int run_typeid(int argc, char **argv) {
    static const char *as_ulid;
    static const cli_option options[] = {{"ulid", NULL, "put a ULID after the prefix", &as_ulid, 0}, {0}};
    static const cli_syntax syntax = {
        "[PREFIX]",
        "Print TypeIDs, one a line. PREFIX has up to 63 lower-case letters and\n"
        "inner underscores.",
        0,
        1,
        {count_option, options}};
    char **operands = cli_parse(argc, argv, &syntax);
    prefix = *operands ? *operands : "";
    return mint(as_ulid ? next_prefixed_ulids : next_typeids);
}

static int next_snowflakes(size_t count, char separator, char *text, size_t capacity, size_t *length) {
    return idt_snowflake_next_text_many(generator, count, separator, text, capacity, length);
}

int run_snowflake(int argc, char **argv) {
    static const char *worker, *state_path;
    static const cli_option options[] = {
        {"worker", "N", "the worker number; required", &worker, 'w'},
        {"state", "FILE", "keep a state file, to stay safe across reboots", &state_path, 0},
        {0}};
    static const cli_syntax syntax = {
        "",
        "Print Snowflakes, one a line, by default in Twitter's layout. No other\n"
        "host may use the same worker number.",
        0,
        0,
        {count_option, options, layout_options}};
    cli_parse(argc, argv, &syntax);
    idt_snowflake_layout layout;
    chosen_layout(&layout);
    if (!worker && layout.worker_bits)
        cli_fail_usage("give --worker N, a number that no other host uses: no default is safe");
    uint32_t number = (uint32_t)cli_number(&worker, 0, (UINT64_C(1) << layout.worker_bits) - 1, 0);
    idt_snowflake_options settings = {.size = sizeof settings, .path = state_path, .layout = &layout};
    cli_check(idt_snowflake_open(number, &settings, &generator));
    int status = mint(next_snowflakes);
    idt_snowflake_close(generator);
    return status;
}
