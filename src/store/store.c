/* The handle around a table of store functions: it checks what goes in and what comes back. */
#include "store/store.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/fork.h"
#include "store/store_options.h"

struct idt_store {
    idt_store_functions functions;
    void *context;
    char name[IDTI_NAME_SIZE];
    uint32_t key_kind;
    uint64_t forks;
    atomic_size_t references;
    pthread_mutex_t watchers_lock;
    idti_store_watcher *watchers;
};

int idt_store_open(const idt_store_functions *functions, void *context, const idt_store_options *options,
                   idt_store **store) {
    if (!store)
        return idti_fail_null("store");
    *store = NULL;
    idt_store_functions table;
    idt_store_options settings;
    int status = idti_options_read(&table, sizeof table, functions);
    if (!status)
        status = idti_store_options_read(&settings, options);
    if (!status)
        status = idti_forks_watch();
    if (status)
        return status;
    if (!table.apply)
        return idti_fail_null("the store's apply function");

    idt_store *made = malloc(sizeof *made);
    if (!made)
        return idti_fail_memory();
    *made = (idt_store){.functions = table,
                        .context = context,
                        .key_kind = settings.key_kind,
                        .forks = idti_forks,
                        .references = 1,
                        .watchers_lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(made->name, settings.name, strlen(settings.name));
    *store = made;
    return IDT_OK;
}

void idti_store_retain(idt_store *store) {
    atomic_fetch_add(&store->references, 1);
}

void idti_store_release(idt_store *store) {
    if (atomic_fetch_sub(&store->references, 1) != 1)
        return;
    void (*end)(void *) = store->forks == idti_forks ? store->functions.close : store->functions.abandon;
    if (end)
        end(store->context);
    free(store);
}

void idt_store_close(idt_store *store) {
    if (store)
        idti_store_release(store);
}

int idti_store_check(const idt_store *store) {
    if (!store)
        return idti_fail_null("store");
    if (store->forks != idti_forks)
        return idti_fail(IDT_ERR_FORKED, "the store was opened before a fork: open another in this process");
    return IDT_OK;
}

const char *idt_store_name(const idt_store *store) {
    return store ? store->name : NULL;
}

uint32_t idt_store_key_kind(const idt_store *store) {
    return store ? store->key_kind : 0;
}

int idt_store_context(idt_store *store, const idt_store_functions *functions, void **context) {
    int status = idti_store_check(store);
    if (status)
        return status;
    if (!functions || !context)
        return idti_fail_null("functions or context");
    if (functions->apply != store->functions.apply)
        return idti_fail(IDT_ERR_ARGUMENT, "the store is of another kind than this call needs");
    *context = store->context;
    return IDT_OK;
}

static int outcome(int result, const char *function) {
    if (result == IDT_STORE_DONE)
        return IDT_OK;
    if (result >= 0)
        return idti_fail(IDT_ERR_STORE, "the store's %s function returned %d, not IDT_STORE_DONE", function,
                         result);
    if (!*idt_last_error())
        idti_describe("the store's %s function failed: %s", function, idt_strerror(result));
    return result;
}

/* The last error is cleared first, so that a function that sets none is not blamed for an older one. */
#define CALL(store, function, ...)                                                                           \
    ((store)->functions.function                                                                             \
         ? (idt_set_error(IDT_OK, ""),                                                                       \
            outcome((store)->functions.function((store)->context, __VA_ARGS__), #function))                  \
         : idti_fail(IDT_ERR_UNSUPPORTED, "this store has no " #function " function"))

static int check_destination(const idt_store *store, uint32_t key_kind, const char *name) {
    int status = idti_store_check(store);
    if (status)
        return status;
    if (key_kind != store->key_kind)
        return idti_fail(IDT_ERR_ARGUMENT, "wrong key kind: the batch has %s keys, but the store has %s keys",
                         idti_key_kind_name(key_kind), idti_key_kind_name(store->key_kind));
    if (name && *name && strcmp(name, store->name) != 0)
        return idti_fail(IDT_ERR_ARGUMENT, "the batch counts \"%.80s\", but the store counts \"%s\"", name,
                         store->name);
    return IDT_OK;
}

static int apply_and_tell(idt_store *store, const idt_store_part *part, uint64_t *rejects) {
    int status = CALL(store, apply, part, rejects);
    if (status)
        return status;
    pthread_mutex_lock(&store->watchers_lock);
    for (const idti_store_watcher *watcher = store->watchers; watcher; watcher = watcher->next)
        watcher->applied(watcher->context, part);
    pthread_mutex_unlock(&store->watchers_lock);
    return IDT_OK;
}

int idti_store_apply(idt_store *store, const idt_batch *batch, uint64_t *rejects) {
    *rejects = 0;
    if (!batch)
        return idti_fail_null("batch");
    int status = check_destination(store, batch->key_kind, batch->name);
    if (status)
        return status;
    idt_store_part part = {.size = sizeof part,
                           .sequence = batch->label.sequence,
                           .name = batch->name,
                           .key_kind = batch->key_kind,
                           .parts = 1,
                           .keys = {.count = batch->count, .numbers = idt_batch_numbers(batch)},
                           .deltas = batch->deltas};
    memcpy(part.batch_id, batch->label.id, sizeof part.batch_id);
    memcpy(part.source, batch->label.source, sizeof part.source);

    const void **bytes = NULL;
    if (batch->key_kind != IDT_KEY_NUMBER && batch->count) {
        bytes = malloc(batch->count * (sizeof *bytes + sizeof(size_t)));
        if (!bytes)
            return idti_fail_memory();
        size_t *lengths = (size_t *)(bytes + batch->count);
        for (size_t i = 0; i < batch->count; i++)
            bytes[i] = idt_batch_key(batch, i, &lengths[i]);
        part.keys.bytes = bytes;
        part.keys.lengths = lengths;
    }
    status = apply_and_tell(store, &part, rejects);
    free(bytes);
    return status;
}

int idt_store_apply(idt_store *store, const idt_batch *batch) {
    uint64_t rejects;
    return idti_store_apply(store, batch, &rejects);
}

static bool follows(const idti_keys *keys, size_t i) {
    if (!keys->are_bytes)
        return keys->numbers[i - 1] < keys->numbers[i];
    return idti_key_compare(keys->bytes[i - 1], keys->lengths[i - 1], keys->bytes[i], keys->lengths[i]) < 0;
}

static idt_store_keys public_keys(const idti_keys *keys) {
    if (keys->are_bytes)
        return (idt_store_keys){.count = keys->count, .bytes = keys->bytes, .lengths = keys->lengths};
    return (idt_store_keys){.count = keys->count, .numbers = keys->numbers};
}

static int check_part(idt_store_part *part) {
    if (part->index >= part->parts)
        return idti_fail(IDT_ERR_ARGUMENT, "a batch of %u parts has no part %u", part->parts, part->index);
    if (part->sequence < 1 || part->sequence > INT64_MAX)
        return idti_fail(IDT_ERR_ARGUMENT, "a batch's sequence must be 1 to 2^63 - 1");
    if (part->reserved)
        return idti_fail(IDT_ERR_ARGUMENT, "a part's reserved field must be 0");
    if (part->keys.count && !part->deltas)
        return idti_fail_null("deltas");
    idti_keys keys = {part->keys.count, part->key_kind != IDT_KEY_NUMBER, part->keys.numbers,
                      part->keys.bytes, part->keys.lengths};
    int status = idti_keys_check(part->key_kind, &keys);
    for (size_t i = 1; !status && i < keys.count; i++)
        if (!follows(&keys, i))
            return idti_fail(IDT_ERR_ARGUMENT, "a part's keys must ascend, and key %zu does not", i);
    part->size = sizeof *part;
    part->keys = public_keys(&keys);
    if (!part->name)
        part->name = "";
    return status;
}

int idt_store_apply_part(idt_store *store, const idt_store_part *part, uint64_t *rejects) {
    uint64_t unwanted;
    if (!rejects)
        rejects = &unwanted;
    *rejects = 0;
    if (!part)
        return idti_fail_null("part");
    idt_store_part copy;
    int status = idti_options_read(&copy, sizeof copy, part);
    if (!status)
        status = check_destination(store, copy.key_kind, copy.name);
    if (!status)
        status = check_part(&copy);
    return status ? status : apply_and_tell(store, &copy, rejects);
}

int idti_store_read(idt_store *store, const idti_keys *keys, const idti_batch_label *in_flight,
                    int64_t *totals, uint8_t *included) {
    enum {
        UNSET = 0xff
    };
    int status = idti_store_check(store);
    if (!status)
        status = idti_keys_check(store->key_kind, keys);
    if (status || !keys->count)
        return status;
    if (!totals)
        return idti_fail_null("totals");
    memset(totals, 0, keys->count * sizeof *totals);
    idt_store_read read = {.keys = public_keys(keys), .totals = totals};
    if (in_flight) {
        read.included = memset(included, UNSET, keys->count);
        memcpy(read.batch_id, in_flight->id, sizeof read.batch_id);
        memcpy(read.source, in_flight->source, sizeof read.source);
        read.sequence = in_flight->sequence;
    }
    status = CALL(store, totals, &read);
    if (!status && in_flight && memchr(included, UNSET, keys->count))
        return idti_fail(IDT_ERR_UNSUPPORTED,
                         "the store's totals function does not set `included`, so a batch "
                         "on its way there could be counted twice");
    return status;
}

int idt_store_totals(idt_store *store, const uint64_t *keys, size_t count, int64_t *totals) {
    return idti_store_read(store, &(idti_keys){.count = count, .numbers = keys}, NULL, totals, NULL);
}

int idt_store_totals_keys(idt_store *store, const void *const *keys, const size_t *lengths, size_t count,
                          int64_t *totals) {
    idti_keys wanted = {.count = count, .are_bytes = true, .bytes = keys, .lengths = lengths};
    return idti_store_read(store, &wanted, NULL, totals, NULL);
}

/* Stores see only IDT_OK or a negative status from a visitor, so that its 1 cannot pass for IDT_STORE_DONE.
 */
typedef struct visitor {
    idt_store_visit *visit;
    void *argument;
    int result;
} visitor;

static int forward_visit(void *argument, const idt_store_keys *keys, const int64_t *totals) {
    visitor *caller = argument;
    if (!caller->result)
        caller->result = caller->visit(caller->argument, keys, totals);
    return caller->result > 0 ? IDT_ERR_STORE : caller->result;
}

int idt_store_scan(idt_store *store, idt_store_visit *visit, void *argument) {
    int status = idti_store_check(store);
    if (status)
        return status;
    if (!visit)
        return idti_fail_null("visit");
    visitor caller = {visit, argument, IDT_OK};
    status = CALL(store, scan, forward_visit, &caller);
    return caller.result ? caller.result : status;
}

int idt_store_rejects(idt_store *store, uint64_t after, idt_store_reject *rejects, size_t capacity,
                      size_t *count) {
    if (!rejects || !count)
        return idti_fail_null("rejects or count");
    *count = 0;
    int status = idti_store_check(store);
    if (status)
        return status;
    if (!capacity)
        return idti_fail(IDT_ERR_BUFFER, "there is no room for a reject: the capacity is 0");
    return CALL(store, rejects, after, rejects, capacity, count);
}

int idt_store_remove_rejects(idt_store *store, const idt_store_reject *rejects, size_t count) {
    int status = idti_store_check(store);
    if (status || !count)
        return status;
    return rejects ? CALL(store, remove_rejects, rejects, count) : idti_fail_null("rejects");
}

int idti_store_watch(idt_store *store, idti_store_watcher *watcher) {
    int status = idti_store_check(store);
    if (status)
        return status;
    pthread_mutex_lock(&store->watchers_lock);
    watcher->next = store->watchers;
    store->watchers = watcher;
    pthread_mutex_unlock(&store->watchers_lock);
    return IDT_OK;
}

void idti_store_unwatch(idt_store *store, idti_store_watcher *watcher) {
    if (store->forks != idti_forks) /* nothing is applied here, and the lock may be held for ever */
        return;
    pthread_mutex_lock(&store->watchers_lock);
    idti_store_watcher **link = &store->watchers;
    while (*link && *link != watcher)
        link = &(*link)->next;
    if (*link)
        *link = watcher->next;
    pthread_mutex_unlock(&store->watchers_lock);
}

static int check_label(const idt_store *store, const char *label, const char *what) {
    int status = idti_store_check(store);
    if (!status && (!label || !*label || strlen(label) > IDT_STORE_LABEL_MAX))
        return idti_fail(IDT_ERR_ARGUMENT, "the name of a %s must be 1 to %d bytes", what,
                         IDT_STORE_LABEL_MAX);
    return status;
}

int idti_store_lease_take(idt_store *store, idt_store_lease *lease) {
    int status = check_label(store, lease->pool, "pool");
    return status ? status : CALL(store, lease_take, lease);
}

int idti_store_lease_renew(idt_store *store, const idt_store_lease *lease) {
    int status = check_label(store, lease->pool, "pool");
    return status ? status : CALL(store, lease_renew, lease);
}

int idti_store_reserve(idt_store *store, const char *name, uint64_t floor, uint64_t count, uint64_t *last) {
    int status = check_label(store, name, "sequence");
    if (status)
        return status;
    if (floor > INT64_MAX || count > INT64_MAX - floor)
        return idti_fail(IDT_ERR_RANGE, "the sequence \"%s\" would pass 2^63 - 1", name);
    return CALL(store, reserve, name, floor, count, last);
}
