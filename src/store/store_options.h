/* A store's options with their defaults. Adaptors use this header too. */
#ifndef IDT_STORE_OPTIONS_H
#define IDT_STORE_OPTIONS_H

#include <idtally/store.h>

#include "base/options.h"

enum {
    IDTI_STORE_NAME_MAX = 55 /* idtally_<name> must fit PostgreSQL's 63 bytes */
};

/* The strings still belong to the caller. */
static inline int idti_store_options_read(idt_store_options *options, const idt_store_options *given) {
    int status = idti_options_read(options, sizeof *options, given);
    if (status)
        return status;
    options->size = sizeof *options;
    if (!options->name)
        options->name = "views";
    if (!options->timeout_ms)
        options->timeout_ms = 5000;
    if (!options->lock_timeout_ms)
        options->lock_timeout_ms = 100;

    size_t length =
        strspn(options->name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:");
    if (options->name[length] || length > IDTI_STORE_NAME_MAX || strchr("_-.:", options->name[0]))
        return idti_fail(
            IDT_ERR_ARGUMENT,
            "the name \"%.80s\" is not 1 to %d ASCII letters, digits and \"_-.:\" with a letter or "
            "digit first",
            options->name, IDTI_STORE_NAME_MAX);
    if (options->key_kind > IDT_KEY_TEXT)
        return idti_fail(IDT_ERR_ARGUMENT, "key_kind %u is not one of IDT_KEY_*", options->key_kind);
    return IDT_OK;
}

#endif
