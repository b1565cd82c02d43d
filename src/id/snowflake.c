/* The Snowflake generator.
 *
 * A place is a tick above a sequence number, and `last` is one atomic word with the greatest place given out.
 * - A caller owns the places that its compare-and-swap moved `last` over. With a state file it must win the
 *   file's word too, so it repeats nothing of a handle that shares either word with it.
 * - No place is taken at or past `end_tick`, which stands for the layout's end, the synced ceiling and the
 * lease.
 * - A caller reads `last`, then `end_tick`, then `worker`, and then swaps. Revoking clears `end_tick` and
 * then moves `last`, and only then may `worker` change. So a swap that succeeds saw a worker with its own
 * limit. All accesses are sequentially consistent, which costs nothing more here on x86-64.
 * - A caller lends its clock only after it has taken a place in that clock's tick. So while the loan lasts,
 * the tick of `last` is not behind the time, and others go on in it without a clock of their own.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/options.h"
#include "id/snowflake_state.h"

enum {
    STUCK_AFTER_MS = 500, /* beyond two ticks */
    SHORTEST_SLEEP_NS = 20000,
    MOST_TICKS_WAITED = 10000
};

/* What a handle shares with its copies in forked children. */
typedef struct family {
    alignas(128) _Atomic uint64_t last; /* unless the host's is used */
    alignas(128) _Atomic uint64_t end_tick;
    _Atomic uint64_t deadline_ns; /* of a lease */
    _Atomic uint64_t worker;      /* shifted into place */
    idti_clock_loan clock;
} family;

struct idt_snowflake {
    _Atomic uint64_t *last;
    family *family;
    idti_snowflake_state *file, *host; /* either may be NULL */
    idt_snowflake_layout layout;
    uint64_t sequence_mask;
    uint32_t time_shift, sequence_shift;
    int host_claim;
    void (*on_close)(void *context);
    void *lease;
};

static int create(const idt_snowflake_layout *given, idt_snowflake **created) {
    idt_snowflake_layout layout;
    int status = idti_snowflake_layout_read(given, &layout);
    if (status != IDT_OK)
        return status;
    idt_snowflake *generator = malloc(sizeof *generator);
    if (!generator)
        return idti_fail_memory();
    family *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        free(generator);
        return idti_fail_memory();
    }
    *generator = (idt_snowflake){.last = &shared->last,
                                 .family = shared,
                                 .layout = layout,
                                 .sequence_mask = idti_low_bits(layout.sequence_bits),
                                 .time_shift = idti_time_shift(&layout),
                                 .sequence_shift = idti_sequence_shift(&layout),
                                 .host_claim = -1};
    *created = generator;
    return IDT_OK;
}

void idt_snowflake_close(idt_snowflake *generator) {
    if (!generator)
        return;
    if (generator->on_close)
        generator->on_close(generator->lease);
    idti_snowflake_unmap(generator->file);
    idti_snowflake_unmap(generator->host);
    if (generator->host_claim >= 0)
        close(generator->host_claim);
    munmap(generator->family, sizeof *generator->family);
    free(generator);
}

static int fail_exhausted(const idt_snowflake_layout *layout) {
    return idti_fail(IDT_ERR_RANGE, "the epoch is exhausted: its %u bits of time have run out",
                     (unsigned)layout->time_bits);
}

static int check_time_left(const idt_snowflake_layout *layout) {
    uint64_t now_ms = idti_clock_ms();
    bool exhausted = now_ms >= layout->epoch_ms && idti_tick_at(layout, now_ms) >= idti_end_tick(layout);
    return exhausted ? fail_exhausted(layout) : IDT_OK;
}

static int attach(idt_snowflake *generator, uint32_t worker, const idt_snowflake_options *options) {
    const idt_snowflake_layout *layout = &generator->layout;
    bool host_wide = !(options->flags & IDT_SNOWFLAKE_PRIVATE);
    int status = idti_snowflake_check_field("worker", worker, layout->worker_bits);
    if (status == IDT_OK)
        status = check_time_left(layout);
    if (status == IDT_OK && options->path)
        status = idti_snowflake_map_path(layout, worker, options->path, &generator->file);
    if (status == IDT_OK && host_wide)
        status = idti_snowflake_map_host(layout, worker, &generator->host, &generator->host_claim);
    if (status != IDT_OK)
        return status;
    if (host_wide)
        generator->last = &generator->host->last;
    else if (!options->path)
        idti_snowflake_skip_tick(layout);
    atomic_store(&generator->family->worker, (uint64_t)worker << idti_worker_shift(layout));
    atomic_store(&generator->family->end_tick, options->path ? 0 : idti_end_tick(layout));
    return IDT_OK;
}

int idt_snowflake_open(uint32_t worker, const idt_snowflake_options *options, idt_snowflake **generator) {
    if (!generator)
        return idti_fail_null("generator");
    *generator = NULL;
    idt_snowflake_options chosen;
    int status = idti_options_read(&chosen, sizeof chosen, options);
    if (status != IDT_OK)
        return status;
    if (chosen.flags & ~(uint64_t)IDT_SNOWFLAKE_PRIVATE)
        return idti_fail(IDT_ERR_ARGUMENT, "unknown option: the flags are %#llx",
                         (unsigned long long)chosen.flags);
    if ((status = create(chosen.layout, generator)) != IDT_OK)
        return status;
    if ((status = attach(*generator, worker, &chosen)) != IDT_OK) {
        idt_snowflake_close(*generator);
        *generator = NULL;
    }
    return status;
}

uint32_t idt_snowflake_worker(const idt_snowflake *generator) {
    if (!generator)
        return 0;
    return (uint32_t)(atomic_load(&generator->family->worker) >> idti_worker_shift(&generator->layout));
}

typedef enum attempt {
    TAKEN,
    RACED,
    PAST_END,
    USED_UP
} attempt;

/* IDs of one tick, in a row. */
typedef struct run {
    uint64_t tick, first;
    size_t count; /* wanted, and then taken */
} run;

[[gnu::cold, gnu::noinline]] static bool lease_ended(const idt_snowflake *generator) {
    return idti_read_ns(CLOCK_BOOTTIME) >= atomic_load(&generator->family->deadline_ns);
}

/* Without `now_ms`, the time is that of the last ID. */
[[gnu::always_inline]] static inline attempt try_take(idt_snowflake *generator, idti_snowflake_state *file,
                                                      const uint64_t *now_ms, run *ids) {
    uint32_t sequence_bits = generator->layout.sequence_bits;
    uint64_t seen = atomic_load(generator->last);
    uint64_t filed = file ? atomic_load(&file->last) : 0;
    uint64_t last = seen > filed ? seen : filed, last_tick = last >> sequence_bits;
    uint64_t now = now_ms ? idti_tick_at(&generator->layout, *now_ms) : last_tick;
    uint64_t sequence = now > last_tick ? 0 : (last & generator->sequence_mask) + 1;
    uint64_t tick = ids->tick = now > last_tick ? now : last_tick;
    if (idti_unlikely(tick >= atomic_load(&generator->family->end_tick)))
        return PAST_END;
    /* A clock that is behind would keep the IDs under the limit long after the lease has ended. */
    if (idti_unlikely(now != last_tick && generator->on_close) && lease_ended(generator))
        return PAST_END;
    if (idti_unlikely(sequence > generator->sequence_mask))
        return USED_UP;
    uint64_t worker = atomic_load(&generator->family->worker);
    uint64_t room = generator->sequence_mask - sequence; /* after the first */
    uint64_t more = ids->count - 1 < room ? ids->count - 1 : room;
    uint64_t place = (now > last_tick ? tick << sequence_bits : last + 1) + more;
    if (!atomic_compare_exchange_strong(generator->last, &seen, place) ||
        (file && !atomic_compare_exchange_strong(&file->last, &filed, place)))
        return RACED;
    ids->first = tick << generator->time_shift | worker | sequence << generator->sequence_shift;
    ids->count = more + 1;
    return TAKEN;
}

static int move_end(idt_snowflake *generator, uint64_t tick) {
    if (tick >= idti_end_tick(&generator->layout))
        return fail_exhausted(&generator->layout);
    if (!generator->file)
        return idti_fail(IDT_ERR_LEASE, "the lease of the worker number has run out or was given up");
    uint64_t ceiling;
    int status = idti_snowflake_cover(generator->file, &generator->layout, tick, &ceiling);
    if (status == IDT_OK)
        idti_raise(&generator->family->end_tick, ceiling);
    return status;
}

typedef struct waiting {
    uint64_t tick, slept_ns; /* the tick that was last found used up, and the time spent on it */
    unsigned ticks;
} waiting;

/* Sleeps for the tick after `full_tick`, and gives the time to try next. */
static int wait_for_tick(const idt_snowflake_layout *layout, uint64_t full_tick, waiting *so_far,
                         uint64_t *now_ms) {
    uint64_t tick_ns = layout->tick_ms * IDTI_NS_PER_MS;
    if (so_far->tick != full_tick)
        *so_far = (waiting){full_tick, 0, so_far->ticks + 1};
    if (so_far->ticks > MOST_TICKS_WAITED)
        return idti_fail(IDT_ERR_BUSY, "other callers took every ID of this worker for %d ticks",
                         MOST_TICKS_WAITED);
    if (so_far->slept_ns > 2 * tick_ns + STUCK_AFTER_MS * IDTI_NS_PER_MS)
        return idti_fail(IDT_ERR_CLOCK, "the clock stands still and its tick has no IDs left");
    uint64_t left_ns = idti_snowflake_ns_until(layout, full_tick + 1, idti_clock_ns());
    bool behind = left_ns > tick_ns;
    if (left_ns) {
        uint64_t sleep_ns = behind ? tick_ns : left_ns < SHORTEST_SLEEP_NS ? SHORTEST_SLEEP_NS : left_ns;
        idti_sleep_fully(sleep_ns);
        so_far->slept_ns += sleep_ns;
    }
    *now_ms = idti_clock_refresh();
    /* A clock that is behind may take hours. Going on by one tick for each tick slept lets it catch up. */
    if (behind && *now_ms < idti_tick_start(layout, full_tick))
        *now_ms = idti_tick_start(layout, full_tick + 1);
    return IDT_OK;
}

static int take(idt_snowflake *generator, run *ids) {
    waiting so_far = {.tick = UINT64_MAX};
    uint64_t now_ms = idti_clock_ms();
    for (int status = IDT_OK;;) {
        if (now_ms < generator->layout.epoch_ms)
            return idti_fail(IDT_ERR_CLOCK, "the clock is before the layout's epoch");
        attempt result = try_take(generator, generator->file, &now_ms, ids);
        if (result == TAKEN)
            return IDT_OK;
        if (result == PAST_END)
            status = move_end(generator, ids->tick);
        else if (result == USED_UP)
            status = wait_for_tick(&generator->layout, ids->tick, &so_far, &now_ms);
        if (status != IDT_OK)
            return status;
    }
}

static void count_up(uint64_t first, uint64_t step, uint64_t *ids, size_t count) {
    typedef uint64_t pair __attribute__((vector_size(16)));
    pair next[2] = {{first, first + step}, {first + 2 * step, first + 3 * step}};
    size_t done = 0;
#pragma GCC unroll 2
    for (; done + 4 <= count; done += 4) {
        memcpy(ids + done, &next[0], sizeof(pair));
        memcpy(ids + done + 2, &next[1], sizeof(pair));
        next[0] += 4 * step;
        next[1] += 4 * step;
    }
    for (; done < count; done++)
        ids[done] = first + done * step;
}

[[gnu::noinline]] int idt_snowflake_next_many(idt_snowflake *generator, uint64_t *ids, size_t count) {
    if (!generator)
        return idti_fail_null("generator");
    if (!ids && count)
        return idti_fail_null("the buffer for IDs");
    while (count) {
        run taken = {.count = count};
        int status = take(generator, &taken);
        if (status != IDT_OK)
            return status;
        count_up(taken.first, UINT64_C(1) << generator->sequence_shift, ids, taken.count);
        ids += taken.count;
        count -= taken.count;
    }
    return IDT_OK;
}

[[gnu::noinline]] static int next_by_clock(idt_snowflake *generator, uint64_t *id) {
    uint64_t now_ms = idti_clock_ms();
    run taken = {.count = 1};
    if (idti_unlikely(!generator || !id || now_ms < generator->layout.epoch_ms ||
                      try_take(generator, generator->file, &now_ms, &taken) != TAKEN))
        return idt_snowflake_next_many(generator, id, 1);
    if (taken.tick == idti_tick_at(&generator->layout, now_ms))
        idti_clock_lend(&generator->family->clock);
    *id = taken.first;
    return IDT_OK;
}

[[gnu::always_inline]] static inline int next_in_tick(idt_snowflake *generator, idti_snowflake_state *file,
                                                      uint64_t *id) {
    run taken = {.count = 1};
    if (idti_unlikely(try_take(generator, file, NULL, &taken) != TAKEN))
        return idt_snowflake_next_many(generator, id, 1);
    *id = taken.first;
    return IDT_OK;
}

/* Apart, so that a generator without a file saves no registers. */
[[gnu::noinline]] static int next_with_file(idt_snowflake *generator, uint64_t *id) {
    return next_in_tick(generator, generator->file, id);
}

int idt_snowflake_next(idt_snowflake *generator, uint64_t *id) {
    if (idti_unlikely(!generator || !id || !idti_clock_loan_lasts(&generator->family->clock)))
        return next_by_clock(generator, id);
    return idti_unlikely(generator->file) ? next_with_file(generator, id) : next_in_tick(generator, NULL, id);
}

int idti_snowflake_open_leased(const idt_snowflake_layout *layout, void (*on_close)(void *context),
                               void *context, idt_snowflake **generator) {
    *generator = NULL;
    int status = create(layout, generator);
    if (status != IDT_OK)
        return status;
    if ((status = check_time_left(&(*generator)->layout)) != IDT_OK) {
        idt_snowflake_close(*generator);
        *generator = NULL;
        return status;
    }
    (*generator)->on_close = on_close;
    (*generator)->lease = context;
    return IDT_OK;
}

void *idti_snowflake_lease(const idt_snowflake *generator) {
    return generator->lease;
}

/* The first tick that starts after `unix_ms`, or the layout's end. */
static uint64_t tick_after(const idt_snowflake_layout *layout, uint64_t unix_ms) {
    if (unix_ms < layout->epoch_ms)
        return 0;
    uint64_t tick = idti_tick_at(layout, unix_ms);
    return tick < idti_end_tick(layout) ? tick + 1 : idti_end_tick(layout);
}

void idti_snowflake_extend(idt_snowflake *generator, uint64_t limit_ms, uint64_t deadline_ns) {
    atomic_store(&generator->family->deadline_ns, deadline_ns);
    atomic_store(&generator->family->end_tick, tick_after(&generator->layout, limit_ms));
}

uint64_t idti_snowflake_latest_ms(const idt_snowflake *generator) {
    return idti_tick_start(&generator->layout,
                           atomic_load(generator->last) >> generator->layout.sequence_bits);
}

uint64_t idti_snowflake_revoke(idt_snowflake *generator) {
    /* Moving `last` fails the swap of every caller that saw the old limit. */
    bool running = atomic_exchange(&generator->family->end_tick, 0) != 0;
    uint64_t last = atomic_fetch_add(generator->last, running);
    return idti_tick_start(&generator->layout, last >> generator->layout.sequence_bits);
}

void idti_snowflake_grant(idt_snowflake *generator, uint32_t worker, uint64_t above_ms, uint64_t limit_ms,
                          uint64_t deadline_ns) {
    const idt_snowflake_layout *layout = &generator->layout;
    idti_snowflake_revoke(generator);
    uint64_t first_tick = tick_after(layout, above_ms);
    if (first_tick)
        idti_raise(generator->last, (first_tick << layout->sequence_bits) - 1);
    atomic_store(&generator->family->worker, (uint64_t)worker << idti_worker_shift(layout));
    idti_snowflake_extend(generator, limit_ms, deadline_ns);
}
