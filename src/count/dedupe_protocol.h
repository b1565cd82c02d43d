/* How the duplicate filter finds and places entries.
 *
 * An entry is one word: (fingerprint << 28) + 2 x tick + pending. Subtracting it from the word that the same
 * pair would have now gives its exact age, however old it is. Everybody else sees only the low 27 bits of
 * the tick, reads them as the latest time up to `newest`, and so may take a slot for younger than it is.
 *
 * Invariants:
 * 1. A slot's tick never falls and no slot is emptied, so a word that was replaced does not come back.
 * 2. Before an entry is placed beyond a bucket, that bucket is marked until the entry expires. So a search
 *    ends at the first bucket without a mark.
 * 3. A view is first only if it places an entry and then finds no rival in a new search. Of two rivals at
 *    least one sees the other, because both store before they search and every access to a slot or mark is
 *    sequentially consistent.
 * 4. A view whose entry is spoiled starts again. So of views that give way to each other, the last finds no
 *    entry and places another, and anybody may take any entry for a repeat without waiting for its owner.
 * 5. Only a view's first entry can be finished from the start, and its owner spoils it on seeing a rival.
 *    Later ones are pending until their owner clears that bit with a CAS. Of two pending rivals the one at
 *    the higher address is spoiled, so they cannot give way to each other for ever.
 *
 * It is compiled once for each instruction set, by a file that has defined these:
 *   slots_near(copy, top)    a set with every slot whose word lies up to TIME_MASK below `top`
 *   first_slot(slots)        the index of the slot that the lowest bit of such a set stands for
 *   oldest_slot(copy, top)   the index of the last empty slot, or else of the tick farthest below `top`
 *   shows_repeat(filter, bucket, copy, top)   true only if an entry makes the view a repeat
 */
#ifndef IDT_COUNT_DEDUPE_PROTOCOL_H
#define IDT_COUNT_DEDUPE_PROTOCOL_H

#include "base/atomic.h"
#include "count/dedupe_bucket.h"
#include "count/dedupe_hash.h"

#define AGE_OF_EMPTY INT64_MAX

typedef _Atomic uint64_t slot;

typedef struct view {
    idti_dedupe_bucket *home;
    uint64_t word; /* of the entry that it would leave */
    uint64_t now;
} view;

typedef struct entry {
    slot *slot;
    uint64_t word;
    int64_t age;
} entry;

/* The largest word that makes this view a repeat. */
HOT uint64_t ceiling(view seen) {
    return seen.word + PENDING + UINT64_C(2) * IDTI_DEDUPE_STEP_BACK;
}

/* `newest` must be read after `word`, and then covers it: writers raise that before they place an entry. */
HOT int64_t age_of(uint64_t word, uint64_t newest, uint64_t now) {
    return word ? (int64_t)(((2 * newest + PENDING - word) & TIME_MASK) / 2 + now - newest) : AGE_OF_EMPTY;
}

/* Racers who miss each other in their copies choose the same word, and one fails before it takes a slot. */
HOT entry oldest(idti_dedupe_bucket *bucket, const snapshot *copy, uint64_t newest, uint64_t now) {
    uint64_t index = oldest_slot(copy, 2 * newest + PENDING);
    return (entry){&bucket->slots[index], copy->words[index], age_of(copy->words[index], newest, now)};
}

HOT bool replace(slot *place, uint64_t word, uint64_t with) {
    return atomic_compare_exchange_strong(place, &word, with);
}

/* Turns an entry into that of no pair. It keeps its tick, for invariant 1. */
static bool spoil(slot *place, uint64_t word) {
    return replace(place, word, word ^ TOP_BIT);
}

/* A mark from far in the future is from before the clock was set back. It does not count. */
HOT bool is_passed(const idt_dedupe *filter, idti_dedupe_bucket *bucket, uint64_t now) {
    return atomic_load(&bucket->passed_until) - now - 1 < filter->repeat_span;
}

/* Only such a mark is lowered. It is judged by `newest`, as a caller that was stopped has an old `now`. */
static void mark_passed(const idt_dedupe *filter, idti_dedupe_bucket *bucket, uint64_t now) {
    uint64_t known = atomic_load(&bucket->passed_until), until = now + filter->window;
    while ((known < until ||
            known > atomic_load(&filter->file->newest) + filter->window + IDTI_DEDUPE_STEP_BACK) &&
           !atomic_compare_exchange_weak(&bucket->passed_until, &known, until))
        continue;
}

/* Whether a rival beats the pending entry at `place`. One that does not is spoiled. */
HOT bool prevails(slot *rival, uint64_t word, const slot *place) {
    return !(word & PENDING) || rival < place ||
           (!spoil(rival, word) && atomic_load(rival) == word - PENDING);
}

/* Invariants 3 and 5, for the view's pending entry at `place`. False only if that entry is gone. */
HOT bool confirm(const idt_dedupe *filter, view seen, slot *place) {
    uint64_t top = ceiling(seen), pending = seen.word + PENDING;
    for (idti_dedupe_bucket *bucket = seen.home;; bucket++) {
        snapshot copy;
        read_bucket(bucket, &copy);
        for (unsigned near = slots_near(&copy, top); near; near &= near - 1) {
            size_t i = first_slot(near);
            slot *rival = &bucket->slots[i];
            if (idti_unlikely(rival != place) && top - copy.words[i] < filter->repeat_span &&
                prevails(rival, copy.words[i], place)) {
                spoil(place, pending);
                return false;
            }
        }
        if (!is_passed(filter, bucket, seen.now) || bucket == seen.home + IDTI_DEDUPE_REACH - 1)
            return replace(place, pending, seen.word);
    }
}

typedef enum finding {
    REPEAT,
    EXPIRED, /* the pair's own old entry */
    ROOM,
    NO_ROOM
} finding;

HOT finding search(const idt_dedupe *filter, view seen, entry *found) {
    uint64_t top = ceiling(seen);
    finding result = NO_ROOM;
    *found = (entry){.age = INT64_MIN};
    for (idti_dedupe_bucket *bucket = seen.home; bucket < seen.home + IDTI_DEDUPE_REACH; bucket++) {
        snapshot copy;
        read_bucket(bucket, &copy);
        for (unsigned near = slots_near(&copy, top); near; near &= near - 1) {
            size_t i = first_slot(near);
            uint64_t distance = top - copy.words[i];
            if (distance < filter->repeat_span)
                return REPEAT;
            if (distance <= TIME_MASK && result == NO_ROOM) {
                *found = (entry){.slot = &bucket->slots[i], .word = copy.words[i]};
                result = EXPIRED;
            }
        }
        entry eldest = oldest(bucket, &copy, atomic_load(&filter->file->newest), seen.now);
        if (result == NO_ROOM && eldest.age > found->age) {
            *found = eldest;
            result = eldest.age >= filter->reusable_age ? ROOM : NO_ROOM;
        }
        if (result != NO_ROOM && !is_passed(filter, bucket, seen.now))
            return result;
    }
    /* The grace gives way before a view goes unrecorded. */
    return result == NO_ROOM && found->age >= (int64_t)filter->window ? ROOM : result;
}

HOT bool is_step_too_far(uint64_t newest, uint64_t now) {
    return idti_unlikely(newest > now + IDTI_DEDUPE_STEP_BACK);
}

/* A step back beyond the limit means that the clock was set, or that an earlier time was wrong. Going along
 * with it keeps one time far in the future from making every slot look young. */
HOT bool follow_clock(idti_dedupe_file *file, uint64_t now) {
    if (!is_step_too_far(atomic_load(&file->newest), now)) {
        idti_raise(&file->newest, now);
        return false;
    }
    atomic_store(&file->forgotten, 0);
    atomic_store(&file->newest, now);
    return true;
}

HOT bool place(const idt_dedupe *filter, view seen, entry room) {
    for (idti_dedupe_bucket *bucket = seen.home; room.slot >= bucket[1].slots; bucket++)
        mark_passed(filter, bucket, seen.now);
    return replace(room.slot, room.word, seen.word + PENDING) && confirm(filter, seen, room.slot);
}

/* The tick at which an entry of this age expired. It is negative for an empty slot. */
HOT int64_t expiry(const idt_dedupe *filter, uint64_t now, int64_t age) {
    return (int64_t)(now + filter->window) - age;
}

HOT void note_forgotten(const idt_dedupe *filter, uint64_t now, int64_t age) {
    if (expiry(filter, now, age) > 0)
        idti_raise(&filter->file->forgotten, (uint64_t)expiry(filter, now, age));
}

HOT int count_view(idti_dedupe_file *file, uint64_t now, bool clock_was_set, int *first) {
    if (idti_unlikely(clock_was_set || now < atomic_load(&file->forgotten)))
        atomic_fetch_add(&file->late, 1);
    *first = 1;
    return IDT_OK;
}

/* With its unused parameter, the others arrive in the registers where a check has them. `used` keeps GCC from
 * dropping that or the constant result, after which a check could not end in a jump here. */
[[gnu::noinline, gnu::used]] static int admit(const idt_dedupe *filter, idti_dedupe_bucket *home,
                                              uint64_t word, size_t, uint64_t now, int *first) {
    idti_dedupe_file *file = filter->file;
    view seen = {home, word, now};
    bool clock_was_set = follow_clock(file, now);
    for (;;) {
        entry found;
        finding result = search(filter, seen, &found);
        if (idti_unlikely(result == REPEAT)) {
            *first = 0;
            return IDT_OK;
        }
        if (idti_unlikely(result == NO_ROOM)) {
            atomic_fetch_add(&file->full, 1);
            break;
        }
        if (result == ROOM)
            note_forgotten(filter, now, found.age);
        if (idti_likely(place(filter, seen, found)))
            break;
    }
    return count_view(file, now, clock_was_set, first);
}

/* True only if a search would find nothing of the pair after its home bucket. */
HOT bool is_clear_beyond(idti_dedupe_bucket *home, uint64_t top, uint64_t now) {
    if (idti_likely(atomic_load(&home->passed_until) <= now))
        return true;
    snapshot next;
    glance_at(home + 1, &next);
    return idti_likely(!slots_near(&next, top)) && idti_likely(atomic_load(&home[1].passed_until) <= now);
}

/* Whether the slot is free to take, and taking it leaves `forgotten` as it is. Its age counts from the
 * ceiling, which `newest` must have been seen not to exceed after `word` was read. */
HOT bool is_spare(const idt_dedupe *filter, view seen, uint64_t word) {
    if (idti_unlikely(!word))
        return true;
    uint64_t distance = (uint32_t)(ceiling(seen) - word) & TIME_MASK;
    return idti_likely(distance >= filter->reusable_distance) &&
           idti_likely((int64_t)(distance + 2 * (atomic_load(&filter->file->forgotten) - seen.now)) >=
                       (int64_t)filter->repeat_span);
}

/* The steps of admit without its search, and with one CAS. Nearly always the home bucket has room, and no
 * rival turns up. `copy` only guides the choice of a slot. On false, the view has no entry. */
HOT bool admit_at_home(const idt_dedupe *filter, view seen, snapshot *copy) {
    uint64_t top = ceiling(seen), now = seen.now;
    if (idti_unlikely(slots_near(copy, top)) || !is_clear_beyond(seen.home, top, now))
        return false;
    slot *room = &seen.home->slots[oldest_slot(copy, top)];
    uint64_t word = atomic_load(room);
    while (idti_unlikely(atomic_load(&filter->file->newest) - now > IDTI_DEDUPE_STEP_BACK)) {
        if (is_step_too_far(atomic_load(&filter->file->newest), now))
            return false;
        idti_raise(&filter->file->newest, now);
        word = atomic_load(room); /* keeping it would take one register too many */
    }
    if (!is_spare(filter, seen, word) || idti_unlikely(!replace(room, word, seen.word)))
        return false;
    glance_at(seen.home, copy);
    unsigned near = slots_near(copy, top);
    if (idti_likely(!(near & (near - 1))) && is_clear_beyond(seen.home, top, now))
        return true;
    spoil(room, seen.word);
    return false;
}

/* The processor looks some 100 instructions past a load that waits for memory. If it gets as far as this
 * prefetch in the next view, both wait at once. So whatever can be done between the prefetch and the load
 * is done there, and each instruction elsewhere counts. */
HOT idti_dedupe_bucket *fetch_home(const idt_dedupe *filter, uint64_t *hash) {
    size_t offset = idti_multiply(*hash, filter->home_bytes).high & -sizeof(idti_dedupe_bucket);
    idti_dedupe_bucket *home = (void *)((char *)filter->buckets + offset);
    __builtin_prefetch(home);
    __asm__ volatile("" : "+r"(*hash), "+r"(home));
    __builtin_prefetch(home + 1);
    return home;
}

/* A repeat in the home bucket is answered with no store to shared memory. */
HOT int decide(const idt_dedupe *filter, idti_dedupe_bucket *home, uint64_t hash, uint64_t now, int *first) {
    /* Flipping the fingerprint's top bit cancels the flip that AVX2's comparison needs. */
    view seen = {home, (hash << TIME_BITS) + 2 * now + TOP_BIT, now};
    snapshot copy;
    glance_at(home, &copy);
    if (__builtin_expect_with_probability(shows_repeat(filter, home, &copy, ceiling(seen)), true, 0.7)) {
        *first = 0;
        return IDT_OK;
    }
    if (idti_likely(admit_at_home(filter, seen, &copy)))
        return count_view(filter->file, now, false, first);
    return admit(filter, home, seen.word, 0, now, first);
}

static int check_hash(const idt_dedupe *filter, uint64_t hash, uint64_t now, int *first) {
    idti_dedupe_bucket *home = fetch_home(filter, &hash);
    return decide(filter, home, hash, now, first);
}

/* The usual view of a number key, with no call between its hash and its bucket. */
static int check_number(const idt_dedupe *filter, uint64_t key, const void *viewer, size_t length,
                        uint64_t unix_ms, int *first) {
    uint64_t hash;
    if (idti_unlikely(!viewer) || !idti_dedupe_hash_usual(filter, key, viewer, length, &hash))
        return idti_dedupe_check_any_number(filter, key, viewer, length, unix_ms, first);
    idti_dedupe_bucket *home = fetch_home(filter, &hash);
    if (idti_unlikely(unix_ms >= filter->quick_until_ms) || idti_unlikely(!first))
        return idti_dedupe_check_hashed_number(filter, unix_ms, hash, first);
    return decide(filter, home, hash, unix_ms, first);
}

#endif
