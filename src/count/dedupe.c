/* The duplicate filter's table.
 *
 * An entry is one word: (fingerprint << 28) + 2 x tick + pending. Subtracting it from the word that the same
 * pair would have now gives its exact age, however old it is. Everybody else sees only the low 27 bits of
 * the tick, reads them as the latest time up to `newest`, and so may take a slot for younger than it is.
 *
 * Invariants:
 * 1. A slot's tick never falls and no slot is emptied, so a word that was replaced does not come back.
 * 2. A caller passes a bucket only if all its entries are younger than a window and a grace. So no live
 *    entry of the pair lies beyond a bucket with a slot that is a window older than that: the search ends.
 * 3. An entry is placed as pending. Whoever then finds no rival in a new search, and clears the bit with a
 *    CAS, is first. Of two rivals at least one sees the other, because both store before they search and
 *    every access to a slot is sequentially consistent; it spoils the later one before it goes on.
 * 4. Anybody may finish a pending entry, so a caller that is stopped or killed holds up nobody.
 */
#include "count/dedupe.h"

#include "base/deadline.h"
#include "base/hash.h"
#include "count/keys.h"

#define TIME_BITS 28
#define TIME_MASK ((UINT64_C(1) << TIME_BITS) - 1)
#define PENDING UINT64_C(1)
#define MAX_STEP_BACK UINT64_C(4200000) /* ticks */
#define MAX_TIME_MS (UINT64_C(1) << 62)
#define AGE_OF_EMPTY INT64_MAX

#define EACH_SLOT(i) _Pragma("GCC unroll 8") for (unsigned i = 0; (i) < IDTI_DEDUPE_SLOTS; (i)++)
#define HOT __attribute__((always_inline)) static inline

typedef _Atomic uint64_t slot;

typedef struct view {
    idti_dedupe_bucket *home;
    uint64_t print; /* the fingerprint, shifted */
    uint64_t now;
} view;

typedef struct entry {
    slot *slot;
    uint64_t word;
    int64_t age;
} entry;

/* The largest word that makes this view a repeat. */
HOT uint64_t ceiling(view seen) {
    return seen.print + 2 * (seen.now + MAX_STEP_BACK) + PENDING;
}

/* The words that make it a repeat lie less than this below the ceiling. */
HOT uint64_t repeat_span(const idt_dedupe *filter) {
    return 2 * (MAX_STEP_BACK + filter->window);
}

/* Slots are kept an eighth of a window longer, for views whose time steps back. */
HOT int64_t reusable_age(const idt_dedupe *filter) {
    return (int64_t)(filter->window + filter->window / 8);
}

HOT int64_t search_ending_age(const idt_dedupe *filter) {
    return reusable_age(filter) + (int64_t)filter->window;
}

/* How far below `top` the nearest word of the bucket lies. No branch: the slot is unpredictable. */
HOT uint64_t nearest(idti_dedupe_bucket *bucket, uint64_t top, uint64_t words[IDTI_DEDUPE_SLOTS]) {
    uint64_t least = UINT64_MAX;
    EACH_SLOT(i) {
        words[i] = atomic_load(&bucket->slots[i]);
        least = top - words[i] < least ? top - words[i] : least;
    }
    return least;
}

HOT uint64_t half_ticks_since(uint64_t word, uint64_t newest) {
    return (2 * newest + PENDING - word) & TIME_MASK;
}

/* `words` were read before this call, so `newest` covers them: its writers raise it before they place one. */
HOT entry oldest(const idt_dedupe *filter, idti_dedupe_bucket *bucket, const uint64_t *words, uint64_t now) {
    uint64_t newest = atomic_load(&filter->file->newest), most = 0;
    EACH_SLOT(i) {
        uint64_t ranked = (half_ticks_since(words[i], newest) | -(uint64_t)!words[i]) << 3 | i;
        most = ranked > most ? ranked : most;
    }
    uint64_t word = words[most & 7];
    return (entry){&bucket->slots[most & 7], word,
                   word ? (int64_t)((most >> 4) + now - newest) : AGE_OF_EMPTY};
}

HOT entry own_entry(idti_dedupe_bucket *bucket, const uint64_t *words, uint64_t top, uint64_t distance) {
    unsigned index = 0;
    EACH_SLOT(i) index = words[i] == top - distance ? i : index;
    return (entry){&bucket->slots[index], top - distance, (int64_t)(distance / 2 - MAX_STEP_BACK)};
}

HOT bool replace(slot *place, uint64_t word, uint64_t with) {
    return atomic_compare_exchange_strong(place, &word, with);
}

/* Turns a pending entry into that of no pair. It keeps its tick, for invariant 1. */
static bool spoil(slot *place, uint64_t word) {
    return replace(place, word, word ^ UINT64_C(1) << 63);
}

HOT void raise_to(_Atomic uint64_t *mark, uint64_t tick) {
    uint64_t known = atomic_load(mark);
    while (known < tick && !atomic_compare_exchange_weak(mark, &known, tick))
        continue;
}

/* Invariant 3. `seen.now` is the tick of the pending entry at `place`, and no rival lies beyond `last`. */
HOT bool confirm(const idt_dedupe *filter, view seen, slot *place, const idti_dedupe_bucket *last) {
    uint64_t top = ceiling(seen), pending = seen.print + 2 * seen.now + PENDING, words[IDTI_DEDUPE_SLOTS];
    for (idti_dedupe_bucket *bucket = seen.home;; bucket++) {
        unsigned matches = 0;
        EACH_SLOT(i) {
            words[i] = atomic_load(&bucket->slots[i]);
            matches += top - words[i] < repeat_span(filter);
        }
        bool holds_ours = (uintptr_t)place - (uintptr_t)bucket < sizeof *bucket;
        for (unsigned i = 0; idti_unlikely(matches != holds_ours) && i < IDTI_DEDUPE_SLOTS; i++) {
            slot *rival = &bucket->slots[i];
            if (rival == place || top - words[i] >= repeat_span(filter))
                continue;
            if (!(words[i] & PENDING) || rival < place) {
                spoil(place, pending);
                return false;
            }
            if (!spoil(rival, words[i]))
                return false;
        }
        if (bucket == last || oldest(filter, bucket, words, seen.now).age >= search_ending_age(filter))
            return replace(place, pending, pending - PENDING);
    }
}

typedef enum finding {
    REPEAT,
    UNFINISHED, /* a pending entry that would make the view a repeat */
    EXPIRED,    /* the pair's own old entry */
    ROOM,
    NO_ROOM
} finding;

HOT finding search(const idt_dedupe *filter, view seen, entry *found) {
    uint64_t top = ceiling(seen), words[IDTI_DEDUPE_SLOTS];
    finding result = NO_ROOM;
    *found = (entry){.age = INT64_MIN};
    for (idti_dedupe_bucket *bucket = seen.home; bucket < seen.home + IDTI_DEDUPE_REACH; bucket++) {
        uint64_t distance = nearest(bucket, top, words);
        if (distance < repeat_span(filter)) {
            *found = own_entry(bucket, words, top, distance);
            return found->word & PENDING ? UNFINISHED : REPEAT;
        }
        entry eldest = oldest(filter, bucket, words, seen.now);
        if (result == NO_ROOM && distance <= TIME_MASK) {
            *found = own_entry(bucket, words, top, distance);
            result = EXPIRED;
        } else if (result == NO_ROOM && eldest.age > found->age) {
            *found = eldest;
            result = eldest.age >= reusable_age(filter) ? ROOM : NO_ROOM;
        }
        if (eldest.age >= search_ending_age(filter))
            return result;
    }
    /* The grace gives way before a view goes unrecorded. */
    return result == NO_ROOM && found->age >= (int64_t)filter->window ? ROOM : result;
}

/* A step back beyond the limit means that the clock was set, or that an earlier time was wrong. Going along
 * with it keeps one time far in the future from making every slot look young. */
HOT bool follow_clock(idti_dedupe_file *file, uint64_t now) {
    if (idti_likely(atomic_load(&file->newest) <= now + MAX_STEP_BACK)) {
        raise_to(&file->newest, now);
        return false;
    }
    atomic_store(&file->forgotten, 0);
    atomic_store(&file->newest, now);
    return true;
}

__attribute__((noinline, cold)) static bool finish_for_other(const idt_dedupe *filter, view seen,
                                                             entry other) {
    seen.now -= (uint64_t)other.age;
    return confirm(filter, seen, other.slot, seen.home + IDTI_DEDUPE_REACH - 1);
}

HOT bool place(const idt_dedupe *filter, view seen, entry room) {
    /* Whoever read that slot before we replaced it cannot have passed its bucket, and the others see us. */
    size_t ahead = (size_t)(room.slot - seen.home->slots) / IDTI_DEDUPE_SLOTS;
    const idti_dedupe_bucket *last =
        seen.home + (room.age >= search_ending_age(filter) ? ahead : IDTI_DEDUPE_REACH - 1);
    return replace(room.slot, room.word, seen.print + 2 * seen.now + PENDING) &&
           confirm(filter, seen, room.slot, last);
}

__attribute__((noinline)) static int admit(const idt_dedupe *filter, idti_dedupe_bucket *home, uint64_t print,
                                           uint64_t now, int *first) {
    idti_dedupe_file *file = filter->file;
    view seen = {home, print, now};
    bool clock_was_set = follow_clock(file, now);
    for (bool counts = false; !counts;) {
        entry found;
        finding result = search(filter, seen, &found);
        if (result == REPEAT) {
            *first = 0;
            return IDT_OK;
        }
        if (result == NO_ROOM) {
            atomic_fetch_add(&file->full, 1);
            break;
        }
        if (result == ROOM && found.word && found.age < (int64_t)(now + filter->window))
            raise_to(&file->forgotten, now + filter->window - (uint64_t)found.age);
        counts = result == UNFINISHED ? finish_for_other(filter, seen, found) : place(filter, seen, found);
    }
    if (idti_unlikely(clock_was_set || now < atomic_load(&file->forgotten)))
        atomic_fetch_add(&file->late, 1);
    *first = 1;
    return IDT_OK;
}

HOT int check(const idt_dedupe *filter, uint64_t key_hash, const void *viewer, size_t length,
              uint64_t unix_ms, int *first) {
    uint64_t hash = idti_hash_bytes(viewer, length, key_hash ^ filter->label.secrets[1]);
    view seen = {&filter->file->buckets[(uint64_t)((__uint128_t)hash * filter->homes >> 64)],
                 hash << TIME_BITS, idti_likely(filter->tick_ms == 1) ? unix_ms : unix_ms / filter->tick_ms};
    uint64_t words[IDTI_DEDUPE_SLOTS], distance = nearest(seen.home, ceiling(seen), words);
    if (distance < repeat_span(filter) && distance & PENDING) { /* odd: the bit is clear in the word */
        *first = 0;
        return IDT_OK;
    }
    return admit(filter, seen.home, seen.print, seen.now, first);
}

HOT bool view_fits(const void *viewer, size_t length, uint64_t unix_ms, const int *first) {
    return viewer && length <= IDT_VIEWER_MAX && unix_ms < MAX_TIME_MS && first;
}

__attribute__((cold)) static int refuse_view(const void *viewer, size_t length, uint64_t unix_ms) {
    if (!viewer)
        return idti_fail_null("viewer");
    if (length > IDT_VIEWER_MAX)
        return idti_fail(IDT_ERR_ARGUMENT, "a viewer is at most %d bytes, not %zu", IDT_VIEWER_MAX, length);
    if (unix_ms >= MAX_TIME_MS)
        return idti_fail(IDT_ERR_RANGE, "the time %llu ms is not below 2^62", (unsigned long long)unix_ms);
    return idti_fail_null("first");
}

int idt_dedupe_check_at(idt_dedupe *filter, uint64_t key, const void *viewer, size_t viewer_length,
                        uint64_t unix_ms, int *first) {
    if (idti_unlikely(!filter))
        return idti_fail_null("filter");
    if (idti_unlikely(filter->label.key_kind != IDT_KEY_NUMBER))
        return idti_number_key_check(filter->label.key_kind);
    if (idti_unlikely(!view_fits(viewer, viewer_length, unix_ms, first)))
        return refuse_view(viewer, viewer_length, unix_ms);
    return check(filter, idti_hash_number(key, filter->label.secrets[0]), viewer, viewer_length, unix_ms,
                 first);
}

int idt_dedupe_check_key_at(idt_dedupe *filter, const void *key, size_t length, const void *viewer,
                            size_t viewer_length, uint64_t unix_ms, int *first) {
    if (idti_unlikely(!filter))
        return idti_fail_null("filter");
    if (idti_unlikely(!idti_byte_key_fits(filter->label.key_kind, key, length)))
        return idti_byte_key_check(filter->label.key_kind, key, length);
    if (idti_unlikely(!view_fits(viewer, viewer_length, unix_ms, first)))
        return refuse_view(viewer, viewer_length, unix_ms);
    return check(filter, idti_hash_bytes(key, length, filter->label.secrets[0]), viewer, viewer_length,
                 unix_ms, first);
}

/* The coarse clock lags by a few milliseconds at both ends of a window, and costs a fifth of the fine one. */
static uint64_t clock_ms(void) {
    return idti_read_ns(CLOCK_REALTIME_COARSE) / IDTI_NS_PER_MS;
}

int idt_dedupe_check(idt_dedupe *filter, uint64_t key, const void *viewer, size_t viewer_length, int *first) {
    return idt_dedupe_check_at(filter, key, viewer, viewer_length, clock_ms(), first);
}

int idt_dedupe_check_key(idt_dedupe *filter, const void *key, size_t length, const void *viewer,
                         size_t viewer_length, int *first) {
    return idt_dedupe_check_key_at(filter, key, length, viewer, viewer_length, clock_ms(), first);
}

uint64_t idti_dedupe_count_live(const idt_dedupe *filter, uint64_t buckets) {
    uint64_t live = 0, words[IDTI_DEDUPE_SLOTS];
    for (uint64_t index = 0; index < buckets; index++) {
        nearest(&filter->file->buckets[index], 0, words);
        uint64_t newest = atomic_load(&filter->file->newest);
        EACH_SLOT(i)
        live += words[i] && !(words[i] & PENDING) && half_ticks_since(words[i], newest) < 2 * filter->window;
    }
    return live;
}
