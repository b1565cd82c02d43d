#include <stdio.h>
#include <stdlib.h>

#include "counter_file.h"
#include "record.h"

static void print_stats(idt_counter *counter, bool json) {
    idt_counter_stats stats = stats_of(counter);
    record out = {.json = json, .name_width = sizeof "flush_failures" - 1};
    record_string(&out, "name", idt_counter_name(counter));
    record_string(&out, "key_kind", key_kind_names[idt_counter_key_kind(counter)]);
    record_number(&out, "keys_waiting", stats.keys_waiting);
    record_number(&out, "bytes_waiting", stats.bytes_waiting);
    record_number(&out, "max_bytes", stats.max_bytes);
    record_number(&out, "oldest_age_ms", stats.oldest_age_ms);
    record_number(&out, "lanes", stats.lanes);
    record_number(&out, "refused_adds", stats.refused_adds);
    record_number(&out, "flushes", stats.flushes);
    record_number(&out, "flush_failures", stats.flush_failures);
    record_number(&out, "rejects", stats.rejects);
    record_string(&out, "last_error", stats.last_error);
    record_end(&out);
    if (json)
        putchar('\n');
}

static void print_metrics(idt_counter *counter) {
    char text[IDT_COUNTER_METRICS_SIZE];
    cli_check(idt_counter_metrics(counter, text, sizeof text, NULL));
    fputs(text, stdout);
}

int run_stats(int argc, char **argv) {
    static const char *json, *prometheus;
    static const cli_option options[] = {{"json", NULL, "print JSON", &json, 0},
                                         {"prometheus", NULL, "print Prometheus text", &prometheus, 0},
                                         {0}};
    static const cli_syntax syntax = {
        "FILE", "Show what waits in a counter file, and how its flushes have gone.", 1, 1, {options}};
    char **operands = cli_parse(argc, argv, &syntax);
    if (json && prometheus)
        cli_fail_usage("give --json or --prometheus, not both");
    idt_counter *counter = open_counter_file(operands[0]);
    if (prometheus)
        print_metrics(counter);
    else
        print_stats(counter, json != NULL);
    cli_check(idt_counter_close(counter));
    return EXIT_SUCCESS;
}
