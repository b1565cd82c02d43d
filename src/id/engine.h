/* The one generator behind UUID v7, ULID and TypeID.
 *
 * An ID is a stamp and a random tail. A stamp is 42 bits of milliseconds above a 22-bit counter, and one
 * atomic word holds the last stamp given out. Invariants:
 * - The word only changes by atomic operations that give their caller stamps above every earlier one. So its
 *   order of modification is the order of IDs, and relaxed accesses are enough: they guard no other data.
 * - Its millisecond is one that some thread read from the clock, unless the clock is behind it.
 * - Counters from IDTI_COUNTER_FULL up are never used. Each caller adds at most 1 there before it pulls the
 * word back, so an add cannot carry into the time.
 * - The counter starts each millisecond at 21 random bits, and jumps by 20 when the generation of the random
 *   bytes changes. With a tail of 52, two processes differ by at least 72 bits, even just after a fork.
 */
#ifndef IDT_ID_ENGINE_H
#define IDT_ID_ENGINE_H

#include "base/bytes.h"
#include "base/clock.h"
#include "base/random.h"

#pragma GCC visibility push(hidden)

enum {
    IDTI_COUNTER_BITS = 22,
    IDTI_COUNTER_MASK = (1 << IDTI_COUNTER_BITS) - 1,
    IDTI_COUNTER_FULL = 3 << 20,
    IDTI_TAIL_BYTES = 8
};

typedef enum idti_id_form {
    IDTI_FORM_UUID7,
    IDTI_FORM_ULID
} idti_id_form;

typedef struct idti_engine_state {
    alignas(128) _Atomic uint64_t stamp;
    alignas(128) _Atomic uint64_t generation; /* of the random bytes that the counter last jumped for */
} idti_engine_state;

extern idti_engine_state idti_engine;

/* Uses the top 52 bits of `tail` for a UUID, and 58 for a ULID. */
static inline void idti_engine_write(idti_id_form form, uint64_t stamp, uint64_t tail, uint8_t *id) {
    uint64_t high, low;
    if (form == IDTI_FORM_ULID) {
        high = stamp >> 6;
        low = stamp << 58 | tail >> 6;
    } else {
        high = stamp >> IDTI_COUNTER_BITS << 16 | 0x7000 | (stamp >> 10 & 0xfff);
        low = UINT64_C(1) << 63 | (stamp & 0x3ff) << 52 | tail >> 12;
    }
    /* In one store, which a codec's load of all 16 bytes does not stall on. */
    typedef uint64_t halves __attribute__((vector_size(16)));
    halves bytes = {htobe64(high), htobe64(low)};
    memcpy(id, &bytes, sizeof bytes);
}

int idti_engine_many(idti_id_form form, uint8_t *ids, size_t count);

static inline int idti_engine_next(idti_id_form form, uint8_t *id) {
    const idti_clock_cache *clock = &idti_this_thread.clock;
    idti_random_pool *pool = idti_random_ready(IDTI_TAIL_BYTES);
    /* Acquire: the jump in follow_generation comes before our add. */
    if (idti_likely(pool &&
                    pool->generation == atomic_load_explicit(&idti_engine.generation, memory_order_acquire) &&
                    clock->good_for)) {
        /* Before the look at the cycle counter, which then overlaps the wait for a contended word. */
        uint64_t stamp = atomic_fetch_add_explicit(&idti_engine.stamp, 1, memory_order_relaxed) + 1;
        if (idti_likely(idti_clock_is_fresh(clock) && stamp >> IDTI_COUNTER_BITS >= clock->ms &&
                        (stamp & IDTI_COUNTER_MASK) < IDTI_COUNTER_FULL)) {
            idti_engine_write(form, stamp, idti_load64(idti_random_take(pool, IDTI_TAIL_BYTES)), id);
            return IDT_OK;
        }
    }
    return idti_engine_many(form, id, 1);
}

/* An ID of the time `unix_ms`, outside the order. */
typedef enum idti_id_rest {
    IDTI_REST_ZEROS,
    IDTI_REST_ONES,
    IDTI_REST_RANDOM
} idti_id_rest;

int idti_engine_at(idti_id_form form, uint64_t unix_ms, idti_id_rest rest, uint8_t *id);

#pragma GCC visibility pop

#endif
