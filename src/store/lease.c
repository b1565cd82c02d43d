/* Invariants:
 * - The generator may use a time only after the store has acknowledged, under our fence, a ceiling at or
 * above it. Each holder starts above the stored ceiling. That alone keeps IDs apart: no clock is trusted for
 * it.
 * - The ceiling is lowered only by a release, after the generator has been stopped.
 * - The generator's deadline counts from before the request was sent, on a clock that runs through pauses and
 *   suspends, and ends a fifth of the TTL early. So it stops before the store can give the worker away.
 * - One thread at a time talks to the store: the opener, then the keeper, then the closer.
 * - `stats` is shared with forked children. One thread writes it, into the copy that `version` does not
 *   name; readers retry if `version` moved. All atomics are sequentially consistent. */
#include <idtally/lease.h>

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/options.h"
#include "base/random.h"
#include "base/thread.h"
#include "id/snowflake.h"
#include "store/store.h"

enum {
    DEFAULT_TTL_MS = 30000,
    MIN_TTL_MS = 100,
    MAX_TTL_MS = 24 * 60 * 60 * 1000,
    MARGIN_SHARE = 5,  /* generation stops this part of the TTL before it ends */
    RENEWAL_SHARE = 3, /* renew after this part of the TTL */
    MAX_PAUSE_MS = 250 /* between tries, and between looks at the clocks */
};

typedef struct report {
    idt_lease_stats stats;
    uint64_t ceiling_ms, deadline_ns;
} report;

typedef struct shared_report {
    _Atomic uint64_t version;
    _Atomic uint64_t copies[2][sizeof(report) / sizeof(uint64_t)];
} shared_report;

typedef struct lease {
    idt_store *store;
    idt_snowflake *generator;
    idt_store_lease terms;
    char pool[IDT_STORE_LABEL_MAX + 1];
    uint32_t tick_ms;

    bool held;         /* the store gave us terms.worker, and has not said otherwise */
    bool granted;      /* and the generator has been told */
    uint64_t floor_ms; /* this lease's IDs have later times */
    uint64_t renewed_ns;
    report latest;
    shared_report *shared;

    bool has_keeper, closing;
    pthread_t keeper;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
} lease;

static uint64_t boot_ns(void) {
    return idti_read_ns(CLOCK_BOOTTIME);
}

static uint64_t later(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static void publish(lease *own) {
    uint64_t words[sizeof(report) / sizeof(uint64_t)], next = atomic_load(&own->shared->version) + 1;
    memcpy(words, &own->latest, sizeof words);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        atomic_store(&own->shared->copies[next & 1][i], words[i]);
    atomic_store(&own->shared->version, next);
}

static void read_report(shared_report *shared, report *seen) {
    uint64_t words[sizeof(report) / sizeof(uint64_t)], version;
    do {
        version = atomic_load(&shared->version);
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            words[i] = atomic_load(&shared->copies[version & 1][i]);
    } while (version != atomic_load(&shared->version));
    memcpy(seen, words, sizeof words);
}

static uint64_t pause_ms(const lease *own) {
    return own->terms.ttl_ms / 10 < MAX_PAUSE_MS ? own->terms.ttl_ms / 10 : MAX_PAUSE_MS;
}

/* The clock's last digits are jitter enough to keep processes that started together apart. */
static uint64_t jittered_pause_ns(const lease *own) {
    uint64_t half = pause_ms(own) * IDTI_NS_PER_MS / 2;
    return half + boot_ns() % 1021 * half / 1021;
}

static uint64_t usable_ms(const lease *own) {
    return own->terms.ttl_ms - own->terms.ttl_ms / MARGIN_SHARE;
}

static int take(lease *own) {
    idt_store_lease offer = own->terms;
    int status = idti_store_lease_take(own->store, &offer);
    if (status != IDT_OK)
        return status;
    if (offer.worker < own->terms.first_worker || offer.worker > own->terms.last_worker ||
        offer.ceiling > INT64_MAX - (uint64_t)MAX_TTL_MS)
        return idti_fail(IDT_ERR_STORE,
                         "the store gave an impossible lease: worker %" PRIu32 ", ceiling %" PRIu64,
                         offer.worker, offer.ceiling);
    own->held = true;
    own->latest.stats.worker = own->terms.worker = offer.worker;
    own->latest.stats.fence = own->terms.fence = offer.fence;
    /* In the tick of our own last ID, a lower worker would make lower IDs. */
    own->latest.ceiling_ms = own->floor_ms = later(offer.ceiling, idti_snowflake_latest_ms(own->generator));

    /* The last holder may have used this very tick, or a clock a little ahead. Waiting keeps times honest. */
    uint64_t start_ms = own->floor_ms + own->tick_ms, now_ms = idti_clock_ms();
    if (start_ms > now_ms && start_ms - now_ms <= own->tick_ms + pause_ms(own))
        idti_sleep_fully((start_ms - now_ms) * IDTI_NS_PER_MS);
    return IDT_OK;
}

/* The time in the next ID, which is ahead of the clock while that is behind an earlier ID. */
static uint64_t id_time_ms(const lease *own) {
    return later(later(idti_clock_ms(), own->floor_ms), idti_snowflake_latest_ms(own->generator));
}

static int renew(lease *own) {
    uint64_t asked_ns = boot_ns();
    own->terms.ceiling = later(own->latest.ceiling_ms, id_time_ms(own) + usable_ms(own));
    int status = idti_store_lease_renew(own->store, &own->terms);
    if (status == IDT_ERR_LEASE) {
        idti_snowflake_revoke(own->generator);
        own->held = own->granted = false;
        own->latest.deadline_ns = 0;
        own->latest.stats.losses++;
    }
    if (status != IDT_OK)
        return status;
    own->renewed_ns = asked_ns;
    own->latest.ceiling_ms = own->terms.ceiling;
    own->latest.deadline_ns = asked_ns + usable_ms(own) * IDTI_NS_PER_MS;
    own->latest.stats.renewals += own->granted;
    if (own->granted)
        idti_snowflake_extend(own->generator, own->terms.ceiling, own->latest.deadline_ns);
    else
        idti_snowflake_grant(own->generator, own->terms.worker, own->floor_ms, own->terms.ceiling,
                             own->latest.deadline_ns);
    own->granted = true;
    return IDT_OK;
}

/* Renews the lease that is held, or else takes one. */
static int secure(lease *own) {
    int status = own->held ? renew(own) : IDT_OK;
    if (!own->held && (status = take(own)) == IDT_OK)
        status = renew(own);
    idt_lease_stats *stats = &own->latest.stats;
    stats->failures += status != IDT_OK;
    snprintf(stats->last_error, sizeof stats->last_error, "%s", status == IDT_OK ? "" : idt_last_error());
    publish(own);
    return status;
}

/* The last test is for a wall clock that has jumped towards the ceiling. */
static bool is_due(const lease *own) {
    return !own->granted ||
           boot_ns() - own->renewed_ns >= own->terms.ttl_ms / RENEWAL_SHARE * IDTI_NS_PER_MS ||
           id_time_ms(own) + usable_ms(own) / 2 > own->latest.ceiling_ms;
}

/* It wakes often, since no timed wait follows both a suspend and a step of the wall clock. */
static void *keep(void *argument) {
    lease *own = argument;
    pthread_mutex_lock(&own->mutex);
    while (!own->closing) {
        if (idti_condition_wait(&own->wake, &own->mutex, idti_monotonic_ns() + jittered_pause_ns(own)) ||
            own->closing || !is_due(own))
            continue;
        pthread_mutex_unlock(&own->mutex);
        secure(own);
        pthread_mutex_lock(&own->mutex);
    }
    pthread_mutex_unlock(&own->mutex);
    return NULL;
}

static void give_up(lease *own) {
    if (own->has_keeper) {
        pthread_mutex_lock(&own->mutex);
        own->closing = true;
        pthread_cond_signal(&own->wake);
        pthread_mutex_unlock(&own->mutex);
        pthread_join(own->keeper, NULL);
    }
    pthread_cond_destroy(&own->wake);
    pthread_mutex_destroy(&own->mutex);
    own->latest.deadline_ns = 0;
    publish(own);
    if (!own->held)
        return;
    own->terms.ceiling = later(own->floor_ms, idti_snowflake_revoke(own->generator));
    own->terms.ttl_ms = 0;
    idti_store_lease_renew(own->store, &own->terms); /* if this fails, the lease expires */
}

/* Closing reports nothing, so it leaves the caller's last error as it was. */
static void close_lease(void *context) {
    lease *own = context;
    char cause[IDTI_ERROR_SIZE];
    snprintf(cause, sizeof cause, "%s", idt_last_error());
    if (idti_store_check(own->store) != IDT_ERR_FORKED)
        give_up(own);
    idti_store_release(own->store);
    munmap(own->shared, sizeof *own->shared);
    free(own);
    idt_set_error(IDT_OK, cause);
}

static int choose_terms(const idt_lease_options *chosen, const idt_snowflake_layout *layout,
                        idt_store_lease *terms) {
    uint64_t all = UINT64_C(1) << layout->worker_bits, first = chosen->first_worker;
    if (first >= all || chosen->workers > all - first)
        return idti_fail(IDT_ERR_RANGE, "the layout has only the workers 0 to %" PRIu64, all - 1);
    uint32_t shortest = (uint32_t)later(MIN_TTL_MS, (uint64_t)MARGIN_SHARE * layout->tick_ms);
    *terms = (idt_store_lease){
        .pool = chosen->pool ? chosen->pool : "snowflake",
        .first_worker = chosen->first_worker,
        .last_worker = (uint32_t)((chosen->workers ? first + chosen->workers : all) - 1),
        .ttl_ms = chosen->ttl_ms ? chosen->ttl_ms : (uint32_t)later(DEFAULT_TTL_MS, shortest)};
    if (terms->ttl_ms < shortest || terms->ttl_ms > MAX_TTL_MS)
        return idti_fail(IDT_ERR_ARGUMENT, "ttl_ms must be %" PRIu32 " to %d", shortest, MAX_TTL_MS);
    if (!*terms->pool || strnlen(terms->pool, IDT_STORE_LABEL_MAX + 1) > IDT_STORE_LABEL_MAX)
        return idti_fail(IDT_ERR_ARGUMENT, "a pool's name must be 1 to %d bytes", IDT_STORE_LABEL_MAX);
    /* The owner tells holders apart where a store has lost its fences, and lets a take whose reply was lost
     * get the same worker again. */
    int status = idti_random_bytes(&terms->owner, sizeof terms->owner);
    terms->owner = terms->owner >> 1 | 1;
    return status;
}

static int read_layout(const idt_snowflake_options *options, idt_snowflake_layout *layout) {
    idt_snowflake_options chosen;
    int status = idti_options_read(&chosen, sizeof chosen, options);
    if (status != IDT_OK)
        return status;
    if (chosen.path || chosen.flags)
        return idti_fail(IDT_ERR_ARGUMENT,
                         "a leased generator takes no path or flags: the store keeps its state");
    return idti_snowflake_layout_read(chosen.layout, layout);
}

static int create(idt_store *store, const idt_store_lease *terms, const idt_snowflake_layout *layout,
                  lease **created) {
    lease *own = calloc(1, sizeof *own);
    if (!own)
        return idti_fail_memory();
    own->shared = mmap(NULL, sizeof *own->shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int status = own->shared == MAP_FAILED
                     ? idti_fail_memory()
                     : idti_snowflake_open_leased(layout, close_lease, own, &own->generator);
    if (status != IDT_OK) {
        if (own->shared != MAP_FAILED)
            munmap(own->shared, sizeof *own->shared);
        free(own);
        return status;
    }
    idti_store_retain(own->store = store);
    own->terms = *terms;
    own->terms.pool = memcpy(own->pool, terms->pool, strlen(terms->pool));
    own->tick_ms = layout->tick_ms;
    pthread_mutex_init(&own->mutex, NULL);
    idti_condition_init(&own->wake);
    *created = own;
    return IDT_OK;
}

static bool may_pass(int status) {
    return status == IDT_ERR_BUSY || status == IDT_ERR_TIMEOUT || status == IDT_ERR_STORE ||
           status == IDT_ERR_LEASE;
}

int idt_snowflake_open_leased(idt_store *store, const idt_lease_options *lease_options,
                              const idt_snowflake_options *options, idt_snowflake **generator) {
    if (!generator)
        return idti_fail_null("generator");
    *generator = NULL;
    idt_lease_options chosen;
    idt_snowflake_layout layout;
    idt_store_lease terms;
    lease *own = NULL;
    int status;
    if ((status = idti_store_check(store)) ||
        (status = idti_options_read(&chosen, sizeof chosen, lease_options)) ||
        (status = read_layout(options, &layout)) || (status = choose_terms(&chosen, &layout, &terms)) ||
        (status = create(store, &terms, &layout, &own)))
        return status;

    uint64_t deadline = idti_deadline_in(chosen.wait_ms), now;
    while (may_pass(status = secure(own)) && (now = idti_monotonic_ns()) < deadline) {
        uint64_t pause = jittered_pause_ns(own);
        idti_sleep_ns(pause < deadline - now ? pause : deadline - now);
    }
    if (status == IDT_OK)
        status = idti_thread_start(&own->keeper, keep, own);
    own->has_keeper = status == IDT_OK;
    if (status == IDT_OK)
        *generator = own->generator;
    else
        idt_snowflake_close(own->generator);
    return status;
}

int idt_lease_get_stats(idt_snowflake *generator, idt_lease_stats *stats) {
    if (!generator)
        return idti_fail_null("generator");
    if (!stats)
        return idti_fail_null("stats");
    const lease *own = idti_snowflake_lease(generator);
    if (!own)
        return idti_fail(IDT_ERR_ARGUMENT, "the generator has a worker of its own, not a lease");
    report seen;
    read_report(own->shared, &seen);
    uint64_t now_ns = boot_ns(), now_ms = idti_clock_ms();
    uint64_t by_deadline = (later(seen.deadline_ns, now_ns) - now_ns) / IDTI_NS_PER_MS;
    uint64_t by_ceiling = later(seen.ceiling_ms, now_ms) - now_ms;
    seen.stats.remaining_ms = by_deadline < by_ceiling ? by_deadline : by_ceiling;
    return idti_result_write(stats, &seen.stats, sizeof seen.stats);
}
