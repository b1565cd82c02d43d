#include <stdckdint.h>
#include <stdlib.h>

#include "adaptors/redis/functions.h"
#include "adaptors/redis/layout.h"

enum {
    DEFAULT_PART_KEYS =
        2000, /* a script holds up the whole server, and this many take a millisecond or two */
    MAX_PART_KEYS = 100000,
    DEFAULT_KEPT_PERIODS = 7,
    DAY_S = 86400
};

static void close_store(void *context) {
    idti_redis *store = context;
    idti_redis_client_close(&store->client);
    if (store->c_locale)
        freelocale(store->c_locale);
    free(store);
}

/* The URL's parameters take the place of the options. */
static int read_ranking_parameters(idti_redis *store) {
    const idti_url *url = &store->client.url;
    idt_redis_ranking_options *ranking = &store->ranking;
    int64_t ranked = 0, period = ranking->period_s, keep = ranking->keep_s, offset = ranking->utc_offset_s;
    if (idti_redis_parameter(url, "ranking", 0, 1, &ranked) ||
        idti_redis_parameter(url, "period_s", 0, UINT32_MAX, &period) ||
        idti_redis_parameter(url, "keep_s", 0, UINT32_MAX, &keep) ||
        idti_redis_parameter(url, "utc_offset_s", INT32_MIN, INT32_MAX, &offset))
        return IDT_ERR_ARGUMENT;
    const char *separator = idti_url_parameter(url, "group_separator");
    if (separator && strlen(separator) != 1)
        return idti_fail(IDT_ERR_ARGUMENT, "the URL's group_separator is not one byte");
    store->ranked |= ranked == 1;
    ranking->period_s = (uint32_t)period;
    ranking->keep_s = (uint32_t)keep;
    ranking->utc_offset_s = (int32_t)offset;
    if (separator)
        ranking->group_separator = (uint8_t)*separator;
    return IDT_OK;
}

static int settle_form(idti_redis *store) {
    idt_redis_ranking_options *ranking = &store->ranking;
    if (!store->ranked && (ranking->period_s || ranking->group_separator))
        return idti_fail(IDT_ERR_ARGUMENT, "the URL's period_s and group_separator need ranking=1");
    if (!ranking->period_s && (ranking->keep_s || ranking->utc_offset_s))
        return idti_fail(IDT_ERR_ARGUMENT, "keep_s and utc_offset_s need a period_s");
    if (ranking->utc_offset_s <= -DAY_S || ranking->utc_offset_s >= DAY_S)
        return idti_fail(IDT_ERR_ARGUMENT, "utc_offset_s must be less than a day either way");
    if (ranking->group_separator > UINT8_MAX || (ranking->group_separator && store->key_kind != IDT_KEY_TEXT))
        return idti_fail(IDT_ERR_ARGUMENT, "a group_separator is one byte, and needs text keys");
    if (store->ranked && !ranking->group_separator && store->wanted_shards > 1)
        return idti_fail(IDT_ERR_ARGUMENT, "a ranking without groups is one sorted set, and has one shard");
    if (!ranking->keep_s && ckd_mul(&ranking->keep_s, ranking->period_s, DEFAULT_KEPT_PERIODS))
        ranking->keep_s = UINT32_MAX;
    if (ranking->period_s)
        snprintf(store->form, sizeof store->form, "ranking%u", ranking->period_s);
    else
        snprintf(store->form, sizeof store->form, "%s", store->ranked ? "ranking" : "totals");
    return IDT_OK;
}

static int set_up(idti_redis *store, const char *url, const idt_store_options *given) {
    static const char *const parameters[] = {"shards", "socket",       "allow_eviction",  "cacert",
                                             "cert",   "key",          "ranking",         "period_s",
                                             "keep_s", "utc_offset_s", "group_separator", NULL};
    idt_store_options options;
    int status = idti_store_options_read(&options, given);
    if (status)
        return status;
    if (options.table || options.key_column || options.count_column)
        return idti_fail(IDT_ERR_ARGUMENT,
                         "Redis has no tables: leave table, key_column and count_column NULL");
    memcpy(store->name, options.name, strlen(options.name));
    store->key_kind = options.key_kind;
    store->part_keys = options.part_keys ? options.part_keys : DEFAULT_PART_KEYS;
    if (store->part_keys > MAX_PART_KEYS)
        store->part_keys = MAX_PART_KEYS;
    store->c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    if (!store->c_locale)
        return idti_fail_memory();

    int64_t shards = 0;
    status = idti_url_parse(url, parameters, &store->client.url);
    if (!status)
        status = idti_redis_client_open(&store->client, options.timeout_ms);
    if (!status)
        status = idti_redis_parameter(&store->client.url, "shards", 1, IDTI_REDIS_MAX_SHARDS, &shards);
    store->wanted_shards = (unsigned)shards;
    if (!status)
        status = read_ranking_parameters(store);
    return status ? status : settle_form(store);
}

static int open_store(const char *url, const idt_store_options *options, bool ranked,
                      const idt_redis_ranking_options *ranking, idt_store **store) {
    static const idt_store_functions functions = {.size = sizeof functions,
                                                  .apply = idti_redis_apply,
                                                  .totals = idti_redis_totals,
                                                  .scan = idti_redis_scan,
                                                  .rejects = idti_redis_rejects,
                                                  .remove_rejects = idti_redis_remove_rejects,
                                                  .lease_take = idti_redis_lease_take,
                                                  .lease_renew = idti_redis_lease_renew,
                                                  .reserve = idti_redis_reserve,
                                                  .close = close_store,
                                                  .abandon = close_store};
    if (!store)
        return idti_fail_null("store");
    *store = NULL;
    idti_redis *made = calloc(1, sizeof *made);
    if (!made)
        return idti_fail_memory();
    made->ranked = ranked;
    int status = idti_options_read(&made->ranking, sizeof made->ranking, ranking);
    if (!status)
        status = set_up(made, url, options);
    if (!status)
        status = idt_store_open(&functions, made, options, store);
    if (status)
        close_store(made);
    return status;
}

int idt_redis_open(const char *url, const idt_store_options *options, idt_store **store) {
    return open_store(url, options, false, NULL, store);
}

int idt_redis_ranking_open(const char *url, const idt_store_options *options,
                           const idt_redis_ranking_options *ranking, idt_store **store) {
    return open_store(url, options, true, ranking, store);
}
