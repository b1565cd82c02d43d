#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_LINE = 1 << 20,
    READ_SIZE = 1 << 16,
    MAX_QUOTED = 100
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

static bool starts_with(cli_item item, const char *mark) {
    return item.length >= strlen(mark) && memcmp(item.text, mark, strlen(mark)) == 0;
}

static bool ends_with(cli_item item, const char *mark) {
    size_t length = strlen(mark);
    return item.length >= length && memcmp(item.text + item.length - length, mark, length) == 0;
}

static cli_item cut(cli_item item, size_t front, size_t back) {
    return (cli_item){item.text + front, item.length - front - back, item.line};
}

static cli_item trim_blanks(cli_item item, const char *keep) {
    /* Text pasted from a page brings no-break and zero-width spaces. */
    static const char *const blanks[] = {" ", "\t", "\r", "\n", "\xc2\xa0", "\xe2\x80\x8b", byte_order_mark};
    for (size_t before = 0; before != item.length;) {
        before = item.length;
        for (size_t i = 0; i < COUNT_OF(blanks); i++) {
            if (starts_with(item, blanks[i]) && !strstr(keep, blanks[i]))
                item = cut(item, strlen(blanks[i]), 0);
            if (ends_with(item, blanks[i]) && !strstr(keep, blanks[i]))
                item = cut(item, 0, strlen(blanks[i]));
        }
    }
    return item;
}

static cli_item trim(cli_item item, const char *keep) {
    item = trim_blanks(item, keep);
    bool quoted = item.length > 2 && (item.text[0] == '"' || item.text[0] == '\'') &&
                  item.text[item.length - 1] == item.text[0] && !strchr(keep, item.text[0]);
    return quoted ? trim_blanks(cut(item, 1, 1), keep) : item;
}

typedef struct reader {
    const char *name;
    const char *keep; /* NULL leaves lines untrimmed */
    cli_visit *visit;
    void *context;
    uint64_t line;
    size_t length;
    bool after_return;
    char *text;
} reader;

static void end_line(reader *lines) {
    cli_item item = {lines->text, lines->length, ++lines->line};
    lines->length = 0;
    if (starts_with(item, "\xff\xfe") || starts_with(item, "\xfe\xff") || memchr(item.text, 0, item.length))
        cli_fail("%s is UTF-16 or not text; save it as UTF-8", lines->name);
    if (starts_with(item, byte_order_mark))
        item = cut(item, strlen(byte_order_mark), 0);
    if (lines->keep)
        item = trim(item, lines->keep);
    if (item.length)
        lines->visit(item, lines->context);
}

static void take_byte(reader *lines, char byte) {
    if (byte == '\r' || (byte == '\n' && !lines->after_return)) {
        end_line(lines);
    } else if (byte != '\n') {
        if (lines->length == MAX_LINE)
            cli_fail("line %" PRIu64 " of %s is longer than 1 MiB", lines->line + 1, lines->name);
        lines->text[lines->length++] = byte;
    }
    lines->after_return = byte == '\r';
}

static void read_lines(int file, const char *name, const char *keep, cli_visit *visit, void *context) {
    static char line[MAX_LINE], chunk[READ_SIZE];
    reader lines = {.name = name, .keep = keep, .visit = visit, .context = context, .text = line};
    for (ssize_t got; (got = read(file, chunk, sizeof chunk)) != 0;) {
        if (got < 0)
            cli_fail("cannot read %s: %s", name, strerror(errno));
        for (ssize_t i = 0; i < got; i++)
            take_byte(&lines, chunk[i]);
        /* Whoever writes our input may be waiting for these answers. */
        cli_flush();
    }
    end_line(&lines);
}

static void read_file(const char *path, const char *keep, cli_visit *visit, void *context) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        cli_fail("cannot open %s: %s", path, strerror(errno));
    read_lines(file, path, keep, visit, context);
    close(file);
}

void cli_each_item(char **operands, const char *keep, cli_visit *visit, void *context) {
    static char *standard_input[] = {"-", NULL};
    keep = keep ? keep : "";
    for (char **operand = *operands ? operands : standard_input; *operand; operand++) {
        if (strcmp(*operand, "-") == 0)
            read_lines(STDIN_FILENO, "the input", keep, visit, context);
        else
            visit(trim((cli_item){*operand, strlen(*operand), 0}, keep), context);
    }
}

void cli_each_line(const char *path, cli_visit *visit, void *context) {
    read_file(path, "", visit, context);
}

typedef struct secret {
    const char *path;
    char *text;
} secret;

static void keep_secret(cli_item item, void *context) {
    secret *found = context;
    if (found->text)
        cli_fail("%s has more than one line", found->path);
    found->text = cli_grow(NULL, item.length + 1);
    memcpy(found->text, item.text, item.length);
    found->text[item.length] = '\0';
}

char *cli_read_secret(const char *path) {
    secret found = {path, NULL};
    read_file(path, NULL, keep_secret, &found);
    if (!found.text)
        cli_fail("%s is empty", path);
    return found.text;
}

void cli_refuse(cli_item item, const char *cause) {
    char place[32] = "";
    if (item.line)
        snprintf(place, sizeof place, "line %" PRIu64 ": ", item.line);
    bool whole = item.length <= MAX_QUOTED;
    cli_warn("%s'%.*s%s': %s", place, whole ? (int)item.length : MAX_QUOTED, item.text, whole ? "" : "...",
             cause);
}
