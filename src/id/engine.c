#include "id/engine.h"

#include <inttypes.h>

#include "text/codec.h"

enum {
    START_BITS = IDTI_COUNTER_BITS - 1,
    JUMP_BITS = 20,
    PAUSE_NS = 50000,
    MOST_PAUSES = 10000 /* within one millisecond, before the clock counts as stuck */
};

idti_engine_state idti_engine;

static uint64_t load_stamp(void) {
    return atomic_load_explicit(&idti_engine.stamp, memory_order_relaxed);
}

static bool replace_stamp(uint64_t seen, uint64_t stamp) {
    return atomic_compare_exchange_strong_explicit(&idti_engine.stamp, &seen, stamp, memory_order_relaxed,
                                                   memory_order_relaxed);
}

static uint64_t random_bits(idti_random_pool *pool, unsigned bits) {
    return idti_load64(idti_random_take(pool, sizeof(uint64_t))) >> (64 - bits);
}

/* A forked child or a clone must not count in step with its twin. */
static void follow_generation(idti_random_pool *pool) {
    if (atomic_load_explicit(&idti_engine.generation, memory_order_acquire) >= pool->generation)
        return;
    uint64_t jump = random_bits(pool, JUMP_BITS), last, counter;
    do {
        last = load_stamp();
        counter = (last & IDTI_COUNTER_MASK) + jump;
    } while (!replace_stamp(last, (last & ~(uint64_t)IDTI_COUNTER_MASK) |
                                      (counter < IDTI_COUNTER_FULL ? counter : IDTI_COUNTER_FULL)));
    /* Release: read above and in idti_engine_next. */
    atomic_store_explicit(&idti_engine.generation, pool->generation, memory_order_release);
}

/* Takes the stamps from `*first` on: at least one, at most `*count`. It may use 8 bytes of the pool. */
static int reserve(idti_random_pool *pool, uint64_t *first, size_t *count) {
    uint64_t now = idti_clock_ms(), start = UINT64_MAX, full_ms = 0;
    for (unsigned pauses = 0;;) {
        uint64_t last = load_stamp(), last_ms = last >> IDTI_COUNTER_BITS;
        if (now <= last_ms && (last & IDTI_COUNTER_MASK) >= IDTI_COUNTER_FULL - 1) {
            if ((last & IDTI_COUNTER_MASK) > IDTI_COUNTER_FULL)
                replace_stamp(last, last_ms << IDTI_COUNTER_BITS | IDTI_COUNTER_FULL);
            /* Read after the word, so a reading below it means that the clock is behind. Waiting for that
             * could take hours, and the time in the ID is ahead already. */
            now = idti_clock_refresh();
            if (now < last_ms)
                now = last_ms + 1;
            if (now == last_ms) {
                pauses = full_ms == last_ms ? pauses + 1 : 0;
                full_ms = last_ms;
                if (pauses > MOST_PAUSES)
                    return idti_fail(IDT_ERR_CLOCK,
                                     "the clock stands still and its millisecond has no IDs left");
                idti_sleep_fully(PAUSE_NS);
                continue;
            }
        }
        if (now >> (64 - IDTI_COUNTER_BITS))
            return idti_fail(IDT_ERR_CLOCK, "the clock is outside the years 1970 to 2109");
        if (now > last_ms && start == UINT64_MAX)
            start = random_bits(pool, START_BITS);
        *first = now > last_ms ? now << IDTI_COUNTER_BITS | start : last + 1;
        size_t room = IDTI_COUNTER_FULL - (*first & IDTI_COUNTER_MASK);
        size_t taken = *count < room ? *count : room;
        if (replace_stamp(last, *first + taken - 1)) {
            *count = taken;
            return IDT_OK;
        }
    }
}

static inline void write_run(idti_id_form form, uint64_t first, const uint8_t *tails, size_t count,
                             uint8_t *ids) {
    for (size_t i = 0; i < count; i++)
        idti_engine_write(form, first + i, idti_load64(tails + i * IDTI_TAIL_BYTES), ids + i * IDTI_ID_BYTES);
}

int idti_engine_many(idti_id_form form, uint8_t *ids, size_t count) {
    const size_t counter_bytes = 2 * sizeof(uint64_t); /* for a jump and a start */
    while (count) {
        idti_random_pool *pool;
        int status = idti_random_prepare(counter_bytes + IDTI_TAIL_BYTES, &pool);
        if (status != IDT_OK)
            return status;
        size_t run = (pool->left - counter_bytes) / IDTI_TAIL_BYTES;
        run = count < run ? count : run;
        follow_generation(pool);
        uint64_t first;
        if ((status = reserve(pool, &first, &run)) != IDT_OK)
            return status;
        const uint8_t *tails = idti_random_take(pool, run * IDTI_TAIL_BYTES);
        if (form == IDTI_FORM_ULID) /* a loop of its own for each form */
            write_run(IDTI_FORM_ULID, first, tails, run, ids);
        else
            write_run(IDTI_FORM_UUID7, first, tails, run, ids);
        ids += run * IDTI_ID_BYTES;
        count -= run;
    }
    return IDT_OK;
}

int idti_engine_at(idti_id_form form, uint64_t unix_ms, idti_id_rest rest, uint8_t *id) {
    if (!id)
        return idti_fail_null("id");
    if (unix_ms >> 48)
        return idti_fail(IDT_ERR_RANGE, "the time %" PRIu64 " is not in 0 to 2^48 - 1 milliseconds", unix_ms);
    uint64_t bits[2] = {};
    if (rest == IDTI_REST_ONES)
        bits[0] = bits[1] = UINT64_MAX;
    int status = rest == IDTI_REST_RANDOM ? idti_random_bytes(bits, sizeof bits) : IDT_OK;
    if (status != IDT_OK)
        return status;
    /* A stamp holds only 42 bits of the time, so that is added afterwards. */
    idti_engine_write(form, bits[0] & IDTI_COUNTER_MASK, bits[1], id);
    idti_store_big64(id, unix_ms << 16 | idti_load_big64(id));
    return IDT_OK;
}

void idt_set_clock(idt_clock_function *now_ns, void *context) {
    idti_clock_replace(now_ns, context, false);
    atomic_store_explicit(&idti_engine.stamp, 0, memory_order_relaxed);
}
