#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <idtally/amqp.h>

#include "../counter_file.h"
#include "stores.h"

static const char *key_kind, *prefetch, *drain;

#ifdef IDT_WITH_AMQP
enum {
    STEP_MS = 200,
    DRAINED_MS = 1000,
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 6400
};

static idt_store *store;
static idt_amqp_relay *relay;

static uint32_t chosen_key_kind(void) {
    if (!key_kind)
        return IDT_KEY_NUMBER;
    for (uint32_t kind = 0; kind < COUNT_OF(key_kind_names); kind++)
        if (strcasecmp(key_kind, key_kind_names[kind]) == 0)
            return kind;
    cli_fail_usage("--key-kind is number, uuid or text, not '%s'", key_kind);
}

static void open_relay(char **operands) {
    static char *url;
    idt_store_options final = chosen_store_options("", chosen_key_kind());
    idt_amqp_relay_options options = {.size = sizeof options,
                                      .prefetch = (uint32_t)cli_number(&prefetch, 1, UINT16_MAX, 0),
                                      .timeout_ms = final.timeout_ms};
    url = resolve_url(operands[1]);
    if (strncasecmp(url, "amqp", 4) == 0 && strstr(url, "://"))
        cli_fail_usage("the queue comes first, and then the final store");
    store = open_store(url, &final);
    free(url);
    url = resolve_url(operands[0]);
    cli_check(idt_amqp_relay_open(url, store, &options, &relay));
    free(url);
}

static void report_rejects(void) {
    static uint64_t reported;
    idt_amqp_relay_stats stats = {.size = sizeof stats};
    cli_check(idt_amqp_relay_get_stats(relay, &stats));
    warn_of_rejects(stats.rejects - reported);
    reported = stats.rejects;
}

static uint32_t longer(uint32_t pause_ms) {
    if (!pause_ms)
        return FIRST_PAUSE_MS;
    return pause_ms < LONGEST_PAUSE_MS ? 2 * pause_ms : pause_ms;
}

static int relay_messages(void) {
    int exit_status = EXIT_SUCCESS;
    for (uint32_t pause_ms = 0, outcome; !stop_requested(pause_ms);) {
        if (idt_amqp_relay_step(relay, drain ? DRAINED_MS : STEP_MS, &outcome) != IDT_OK) {
            cli_warn("%s; %s", idt_last_error(), drain ? "the messages stay in the queue" : "trying again");
            if (drain)
                return EXIT_FAILURE;
            pause_ms = longer(pause_ms);
            continue;
        }
        if (outcome == IDT_RELAY_SET_ASIDE) {
            cli_warn("a message is set aside: %s", idt_last_error());
            exit_status = drain ? EXIT_FAILURE : EXIT_SUCCESS;
        }
        if (drain && outcome == IDT_RELAY_IDLE)
            break;
        if (pause_ms)
            cli_warn("relaying works again");
        pause_ms = 0;
        report_rejects();
    }
    return exit_status;
}

static int serve(char **operands) {
    defer_stop_signals();
    open_relay(operands);
    int exit_status = relay_messages();
    idt_amqp_relay_close(relay);
    idt_store_close(store);
    return exit_status;
}
#else
static int serve(char **operands) {
    (void)operands;
    cli_fail("this idtally was built without its RabbitMQ adaptor");
}
#endif

int run_relay(int argc, char **argv) {
    static const cli_option options[] = {
        {"key-kind", "KIND", "number (the default), uuid or text", &key_kind, 0},
        {"prefetch", "N", "messages that the broker sends ahead; default 16", &prefetch, 0},
        {"drain", NULL, "stop once the queue is empty, or on a failure", &drain, 0},
        {0}};
    static const cli_syntax syntax = {
        "QUEUE STORE",
        "Apply the counts in the RabbitMQ queue at the URL QUEUE to STORE, exactly\n"
        "once, until SIGTERM or SIGINT.\n\n" URL_HELP,
        2,
        2,
        {options, store_options}};
    return serve(cli_parse(argc, argv, &syntax));
}
