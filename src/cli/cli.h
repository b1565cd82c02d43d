/* What the parts of the idtally command share: options, failing, and the commands themselves. */
#ifndef IDT_CLI_H
#define IDT_CLI_H

#include <stddef.h>
#include <stdint.h>

#include <idtally.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(place) [[gnu::format(printf, place, (place) + 1)]]

enum {
    EXIT_USAGE = 2
};

typedef struct cli_option {
    const char *name;
    const char *argument; /* its name in the help; NULL for a switch */
    const char *help;
    const char **value; /* left NULL unless the option is given; "" for a switch */
    char letter;
} cli_option;

typedef struct cli_syntax {
    const char *operands;
    const char *help;
    size_t min_operands, max_operands;
    const cli_option *options[3]; /* lists that end with a NULL name */
} cli_syntax;

/* argv[0] is the command's name. Returns the operands, which end with NULL. Ends the program on --help and
 * on wrong usage. */
char **cli_parse(int argc, char **argv, const cli_syntax *syntax);

/* Decimal digits and nothing else, up to 2^64 - 1. */
bool cli_parse_number(const char *text, size_t length, uint64_t *number);

/* The value of an option that takes a number, or `absent` if it was not given. */
uint64_t cli_number(const char *const *value, uint64_t least, uint64_t most, uint64_t absent);

/* One line on standard error. */
PRINTF_LIKE(1) void cli_warn(const char *format, ...);
PRINTF_LIKE(1) [[noreturn]] void cli_fail(const char *format, ...);
PRINTF_LIKE(1) [[noreturn]] void cli_fail_usage(const char *format, ...);

/* Ends the program with the library's last error, unless `status` is IDT_OK. */
void cli_check(int status);

/* realloc that ends the program if it fails. */
void *cli_grow(void *memory, size_t size);

/* Writes what standard output holds, and ends the program if anything could not be written. */
void cli_flush(void);

/* Each returns the exit status. */
typedef int cli_command(int argc, char **argv);
cli_command run_uuid4, run_uuid7, run_ulid, run_typeid, run_snowflake, run_sqids, run_hashids, run_inspect,
    run_stats, run_flush, run_relay;

#endif
