#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_OPTIONS = 24,
    FIRST_LONG_CODE = 256 /* getopt_long's code for options[i] is this plus i, unless it has a letter */
};

static const char *command;
static cli_option options[MAX_OPTIONS];
static size_t option_count;

static void warn_list(const char *format, va_list arguments) {
    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);
    /* Messages quote input, which must not steer the terminal. */
    for (char *at = message; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = isspace((unsigned char)*at) ? ' ' : '?';
    fflush(stdout);
    fprintf(stderr, "idtally%s%s: %s\n", command ? " " : "", command ? command : "", message);
}

#define WARN_WITH_ARGUMENTS(format)                                                                          \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    warn_list(format, arguments);                                                                            \
    va_end(arguments)

void cli_warn(const char *format, ...) {
    WARN_WITH_ARGUMENTS(format);
}

void cli_fail(const char *format, ...) {
    WARN_WITH_ARGUMENTS(format);
    exit(EXIT_FAILURE);
}

void cli_fail_usage(const char *format, ...) {
    WARN_WITH_ARGUMENTS(format);
    fprintf(stderr, "Try 'idtally%s%s --help'.\n", command ? " " : "", command ? command : "");
    exit(EXIT_USAGE);
}

void cli_check(int status) {
    if (status == IDT_ERR_ARGUMENT)
        cli_fail_usage("%s", idt_last_error());
    if (status != IDT_OK)
        cli_fail("%s", idt_last_error());
}

void *cli_grow(void *memory, size_t size) {
    void *grown = realloc(memory, size ? size : 1);
    if (!grown)
        cli_fail("out of memory");
    return grown;
}

void cli_flush(void) {
    if (!ferror(stdout) && fflush(stdout) == 0)
        return;
    /* Only if the parent ignores SIGPIPE; end as that signal would have. */
    if (errno == EPIPE)
        _Exit(128 + SIGPIPE);
    cli_fail("cannot write the output: %s", strerror(errno));
}

bool cli_parse_number(const char *text, size_t length, uint64_t *number) {
    return idt_snowflake_parse(text, length, number) == IDT_OK;
}

uint64_t cli_number(const char *const *value, uint64_t least, uint64_t most, uint64_t absent) {
    if (!*value)
        return absent;
    uint64_t number;
    if (cli_parse_number(*value, strlen(*value), &number) && number >= least && number <= most)
        return number;
    const cli_option *option = options;
    while (option->value != value)
        option++;
    cli_fail_usage("--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option->name, least,
                   most, *value);
}

[[noreturn]] static void print_help(const cli_syntax *syntax) {
    printf("Usage: idtally %s [OPTION]...%s%s\n\n%s\n\n", command, *syntax->operands ? " " : "",
           syntax->operands, syntax->help);
    for (const cli_option *option = options; option < options + option_count; option++) {
        char form[64];
        snprintf(form, sizeof form, "%s %s", option->name, option->argument ? option->argument : "");
        if (option->letter)
            printf("  -%c, --%-20s %s\n", option->letter, form, option->help);
        else
            printf("      --%-20s %s\n", form, option->help);
    }
    cli_flush();
    exit(EXIT_SUCCESS);
}

static int code_of(size_t index) {
    return options[index].letter ? options[index].letter : FIRST_LONG_CODE + (int)index;
}

static const cli_option *option_with(int code) {
    for (size_t i = 0; i < option_count; i++)
        if (code_of(i) == code)
            return &options[i];
    return NULL;
}

/* The message leaves out what follows "=", which may be a password. */
[[noreturn]] static void refuse_option(const char *word) {
    const cli_option *option = option_with(optopt);
    if (option)
        cli_fail_usage("--%s %s", option->name, option->argument ? "needs a value" : "takes no value");
    if (optopt)
        cli_fail_usage("unknown option -%c", optopt);
    cli_fail_usage("unknown option %.*s", (int)strcspn(word, "="), word);
}

/* If one of them is closed, a counter file could get its number, and with it our messages. Opened the wrong
 * way round, the stand-ins still fail when they are used. */
static void occupy_standard_files(void) {
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
        if (fcntl(file, F_GETFD) < 0 && open("/dev/null", file == STDIN_FILENO ? O_WRONLY : O_RDONLY) != file)
            exit(EXIT_FAILURE);
}

char **cli_parse(int argc, char **argv, const cli_syntax *syntax) {
    static const char *help;
    command = argv[0];
    occupy_standard_files();
    for (size_t list = 0; list < COUNT_OF(syntax->options); list++)
        for (const cli_option *option = syntax->options[list]; option && option->name; option++)
            options[option_count++] = *option;
    options[option_count++] = (cli_option){"help", NULL, "show this help", &help, 'h'};

    struct option long_forms[MAX_OPTIONS + 1] = {};
    char letters[2 * MAX_OPTIONS + 2] = ":", *end = letters + 1;
    for (size_t i = 0; i < option_count; i++) {
        long_forms[i] = (struct option){options[i].name, options[i].argument != NULL, NULL, code_of(i)};
        if (options[i].letter)
            *end++ = options[i].letter;
        if (options[i].letter && options[i].argument)
            *end++ = ':';
    }
    for (int code; (code = getopt_long(argc, argv, letters, long_forms, NULL)) != -1;) {
        const cli_option *option = option_with(code);
        if (!option)
            refuse_option(argv[optind - 1]);
        *option->value = option->argument ? optarg : "";
    }
    if (help)
        print_help(syntax);

    size_t count = (size_t)(argc - optind);
    if (count < syntax->min_operands || count > syntax->max_operands)
        cli_fail_usage("too %s arguments; it takes %s", count < syntax->min_operands ? "few" : "many",
                       *syntax->operands ? syntax->operands : "only options");
    return argv + optind;
}
