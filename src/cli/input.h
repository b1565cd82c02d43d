/* Reading operands and lines as people type and save them: any line end, a byte-order mark, blank lines. */
#ifndef IDT_CLI_INPUT_H
#define IDT_CLI_INPUT_H

#include "cli.h"

typedef struct cli_item {
    const char *text; /* not NUL-terminated */
    size_t length;
    uint64_t line; /* 0 for an operand */
} cli_item;

typedef void cli_visit(cli_item item, void *context);

/* Visits each operand, or each line of standard input for no operands and for "-". Items come without the
 * blanks and quotes around them, except for characters in `keep`, which may be NULL. Blank lines are skipped.
 */
void cli_each_item(char **operands, const char *keep, cli_visit *visit, void *context);

void cli_each_line(const char *path, cli_visit *visit, void *context);

/* The one line of a file that holds a secret, without its line end and otherwise as it is. */
char *cli_read_secret(const char *path);

/* Says on standard error which item is at fault, and why. */
void cli_refuse(cli_item item, const char *cause);

#endif
