/* The duplicate filter's table.
 *
 * An entry is one word: (fingerprint << 28) + 2 x tick + pending. Subtracting it from the word that the same
 * pair would have now gives its exact age, however old it is. Everybody else sees only the low 27 bits of
 * the tick, reads them as the latest time up to `newest`, and so may take a slot for younger than it is.
 *
 * Invariants:
 * 1. A slot's tick never falls and no slot is emptied, so a word that was replaced does not come back.
 * 2. Before an entry is placed beyond a bucket, that bucket is marked until the entry expires. So a search
 *    ends at the first bucket without a mark.
 * 3. An entry is placed as pending. Whoever then finds no rival in a new search, and clears the bit with a
 *    CAS, is first. Of two rivals at least one sees the other, because both store before they search and
 *    every access to a slot or mark is sequentially consistent; it spoils the later one before it goes on.
 * 4. Anybody may finish a pending entry, so a caller that is stopped or killed holds up nobody.
 */
#include "base/atomic.h"
#include "base/bytes.h"
#include "base/deadline.h"
#include "base/hash.h"
#include "count/dedupe_bucket.h"
#include "count/keys.h"

#define AGE_OF_EMPTY INT64_MAX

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
    return seen.print + 2 * (seen.now + IDTI_DEDUPE_STEP_BACK) + PENDING;
}

/* `newest` must be read after `copy`, and then covers it: writers raise that before they place an entry.
 * Racers who miss each other in their copies choose the same word, and one fails before it takes a slot. */
HOT entry oldest(idti_dedupe_bucket *bucket, const snapshot *copy, uint64_t newest, uint64_t now) {
    uint64_t index = oldest_slot(copy, newest);
    uint64_t word = copy->words[index];
    uint64_t age = ((2 * newest + PENDING - word) & TIME_MASK) / 2 + now - newest;
    return (entry){&bucket->slots[index], word, word ? (int64_t)age : AGE_OF_EMPTY};
}

HOT bool replace(slot *place, uint64_t word, uint64_t with) {
    return atomic_compare_exchange_strong(place, &word, with);
}

/* Turns a pending entry into that of no pair. It keeps its tick, for invariant 1. */
static bool spoil(slot *place, uint64_t word) {
    return replace(place, word, word ^ UINT64_C(1) << 63);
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

HOT uint64_t pending_word(view seen) {
    return seen.print + 2 * seen.now + PENDING;
}

/* Invariant 3. `seen.now` is the tick of the pending entry at `place`. */
static bool confirm(const idt_dedupe *filter, view seen, slot *place) {
    uint64_t top = ceiling(seen), pending = pending_word(seen);
    for (idti_dedupe_bucket *bucket = seen.home;; bucket++) {
        snapshot copy;
        read_bucket(bucket, &copy);
        for (unsigned near = slots_near(&copy, top); near; near &= near - 1) {
            size_t i = first_slot(near);
            slot *rival = &bucket->slots[i];
            if (idti_likely(rival == place) || top - copy.words[i] >= filter->repeat_span)
                continue;
            if (!(copy.words[i] & PENDING) || rival < place) {
                spoil(place, pending);
                return false;
            }
            if (!spoil(rival, copy.words[i]))
                return false;
        }
        if (!is_passed(filter, bucket, seen.now) || bucket == seen.home + IDTI_DEDUPE_REACH - 1)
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
    uint64_t top = ceiling(seen);
    finding result = NO_ROOM;
    *found = (entry){.age = INT64_MIN};
    for (idti_dedupe_bucket *bucket = seen.home; bucket < seen.home + IDTI_DEDUPE_REACH; bucket++) {
        snapshot copy;
        read_bucket(bucket, &copy);
        for (unsigned near = slots_near(&copy, top); near; near &= near - 1) {
            size_t i = first_slot(near);
            uint64_t distance = top - copy.words[i];
            entry own = {&bucket->slots[i], copy.words[i], (int64_t)(distance / 2 - IDTI_DEDUPE_STEP_BACK)};
            if (distance < filter->repeat_span) {
                *found = own;
                return own.word & PENDING ? UNFINISHED : REPEAT;
            }
            if (distance <= TIME_MASK && result == NO_ROOM) {
                *found = own;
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

[[gnu::noinline, gnu::cold]] static bool finish_for_other(const idt_dedupe *filter, view seen, entry other) {
    seen.now -= (uint64_t)other.age;
    return confirm(filter, seen, other.slot);
}

HOT bool place(const idt_dedupe *filter, view seen, entry room) {
    for (idti_dedupe_bucket *bucket = seen.home; room.slot >= bucket[1].slots; bucket++)
        mark_passed(filter, bucket, seen.now);
    return replace(room.slot, room.word, pending_word(seen)) && confirm(filter, seen, room.slot);
}

HOT void note_forgotten(const idt_dedupe *filter, uint64_t now, int64_t age) {
    if (age < (int64_t)(now + filter->window))
        idti_raise(&filter->file->forgotten, now + filter->window - (uint64_t)age);
}

HOT int count_view(idti_dedupe_file *file, uint64_t now, bool clock_was_set, int *first) {
    if (idti_unlikely(clock_was_set || now < atomic_load(&file->forgotten)))
        atomic_fetch_add(&file->late, 1);
    *first = 1;
    return IDT_OK;
}

/* `used` keeps GCC from dropping the constant result, after which a check could not end in a jump here. */
[[gnu::noinline, gnu::used]] static int admit(const idt_dedupe *filter, idti_dedupe_bucket *home,
                                              uint64_t print, uint64_t now, int *first) {
    idti_dedupe_file *file = filter->file;
    view seen = {home, print, now};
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
        if (idti_likely(result == UNFINISHED ? finish_for_other(filter, seen, found)
                                             : place(filter, seen, found)))
            break;
    }
    return count_view(file, now, clock_was_set, first);
}

[[gnu::noinline]] static int admit_placed(const idt_dedupe *filter, idti_dedupe_bucket *home, uint64_t print,
                                          uint64_t now, int *first, slot *place) {
    return confirm(filter, (view){home, print, now}, place) ? count_view(filter->file, now, false, first)
                                                            : admit(filter, home, print, now, first);
}

/* The steps of admit without its loops, for a pair that seems not to be in its home bucket. Nearly always
 * that bucket has room and no mark, and no rival turns up. */
[[gnu::noinline, gnu::used]] static int admit_at_home(const idt_dedupe *filter, idti_dedupe_bucket *home,
                                                      uint64_t print, uint64_t now, int *first) {
    idti_dedupe_file *file = filter->file;
    view seen = {home, print, now};
    snapshot copy;
    read_bucket(home, &copy);
    uint64_t newest = atomic_load(&file->newest);
    entry room = oldest(home, &copy, newest, now);
    if (idti_unlikely(slots_near(&copy, ceiling(seen)) || room.age < filter->reusable_age ||
                      is_passed(filter, home, now) || is_step_too_far(newest, now)))
        return admit(filter, home, print, now, first);
    if (idti_unlikely(newest < now))
        idti_raise(&file->newest, now);
    note_forgotten(filter, now, room.age);
    uint64_t pending = pending_word(seen);
    if (idti_unlikely(!replace(room.slot, room.word, pending)))
        return admit(filter, home, print, now, first);
    read_bucket(home, &copy);
    unsigned near = slots_near(&copy, ceiling(seen));
    if (idti_unlikely((near & (near - 1)) || is_passed(filter, home, now) ||
                      !replace(room.slot, pending, pending - PENDING)))
        return admit_placed(filter, home, print, now, first, room.slot);
    return count_view(file, now, false, first);
}

/* A repeat in the home bucket is answered here, with no store to shared memory. The fewer instructions that
 * takes, the more views wait for their buckets at once. */
HOT int check(const idt_dedupe *filter, uint64_t key_hash, uint64_t viewer_hash, uint64_t now, int *first) {
    idti_product hash = idti_multiply(key_hash, viewer_hash);
    view seen = {&filter->file->buckets[idti_multiply(hash.low, filter->homes).high],
                 (hash.low ^ hash.high) << TIME_BITS, now};
    __builtin_prefetch(seen.home + 1);
    snapshot copy;
    read_bucket(seen.home, &copy);
    unsigned alike = slots_alike(&copy, pending_word(seen));
    if (!alike)
        return admit_at_home(filter, seen.home, seen.print, seen.now, first);
    uint64_t word = atomic_load(&seen.home->slots[first_slot(alike)]);
    if (idti_unlikely(ceiling(seen) - word >= filter->repeat_span || word & PENDING))
        return admit(filter, seen.home, seen.print, seen.now, first);
    *first = 0;
    return IDT_OK;
}

/* Apart, so that the usual path calls nothing and saves no registers. */
[[gnu::noinline, gnu::used]] static int check_long_viewer(const idt_dedupe *filter, uint64_t key_hash,
                                                          const uint8_t *viewer, size_t length, uint64_t now,
                                                          int *first) {
    return check(filter, key_hash, idti_hash_bytes(viewer, length, filter->label.secrets[1]), now, first);
}

/* Key and viewer are hashed side by side, and a viewer of up to 16 bytes in one multiplication, because the
 * wait for the bucket starts only after that. */
HOT int check_viewer(const idt_dedupe *filter, uint64_t key_hash, const uint8_t *viewer, size_t length,
                     uint64_t now, int *first) {
    uint64_t head, tail;
    if (idti_likely(length >= 8 && length <= 16)) {
        head = idti_load64(viewer);
        tail = idti_load64(viewer + length - 8);
    } else if (length && length < 8) {
        /* Bytes at these places cover every length from 1 to 7. */
        head = viewer[0] | viewer[length / 4] << 8 | viewer[length * 3 / 8] << 16 |
               (uint64_t)viewer[length / 2] << 24;
        tail = viewer[length * 5 / 8] | viewer[length * 3 / 4] << 8 | viewer[length - 1] << 16;
    } else {
        return check_long_viewer(filter, key_hash, viewer, length, now, first);
    }
    const uint64_t *secrets = filter->label.secrets;
    uint64_t viewer_hash = idti_fold(head ^ secrets[1], tail ^ secrets[2] * (2 * length + 1));
    return check(filter, key_hash, viewer_hash, now, first);
}

HOT uint64_t tick_at(const idt_dedupe *filter, uint64_t unix_ms) {
    return idti_likely(filter->tick_ms < 2) ? unix_ms : unix_ms / filter->tick_ms;
}

HOT bool view_fits(const void *viewer, size_t length, uint64_t unix_ms, const int *first) {
    return viewer && length <= IDT_VIEWER_MAX && unix_ms < IDTI_DEDUPE_END_MS && first;
}

[[gnu::cold]] static int refuse_view(const void *viewer, size_t length, uint64_t unix_ms) {
    if (!viewer)
        return idti_fail_null("viewer");
    if (length > IDT_VIEWER_MAX)
        return idti_fail(IDT_ERR_ARGUMENT, "a viewer is at most %d bytes, not %zu", IDT_VIEWER_MAX, length);
    if (unix_ms >= IDTI_DEDUPE_END_MS)
        return idti_fail(IDT_ERR_RANGE, "the time %llu ms is not below 2^62", (unsigned long long)unix_ms);
    return idti_fail_null("first");
}

HOT uint64_t hash_number(const idt_dedupe *filter, uint64_t key) {
    return idti_fold(key ^ filter->label.secrets[0], 0xd6e8feb86659fd93);
}

[[gnu::noinline]] static int check_number(const idt_dedupe *filter, uint64_t key, const void *viewer,
                                          size_t viewer_length, uint64_t unix_ms, int *first) {
    if (idti_unlikely(!filter))
        return idti_fail_null("filter");
    if (idti_unlikely(filter->label.key_kind != IDT_KEY_NUMBER))
        return idti_number_key_check(filter->label.key_kind);
    if (idti_unlikely(!view_fits(viewer, viewer_length, unix_ms, first)))
        return refuse_view(viewer, viewer_length, unix_ms);
    return check_viewer(filter, hash_number(filter, key), viewer, viewer_length, tick_at(filter, unix_ms),
                        first);
}

int idt_dedupe_check_at(idt_dedupe *filter, uint64_t key, const void *viewer, size_t viewer_length,
                        uint64_t unix_ms, int *first) {
    if (idti_likely(filter) && idti_likely(viewer) && idti_likely(unix_ms < filter->quick_until_ms) &&
        idti_likely(first) && idti_likely(viewer_length - 8 <= 8))
        return check_viewer(filter, hash_number(filter, key), viewer, viewer_length, unix_ms, first);
    return check_number(filter, key, viewer, viewer_length, unix_ms, first);
}

int idt_dedupe_check_key_at(idt_dedupe *filter, const void *key, size_t length, const void *viewer,
                            size_t viewer_length, uint64_t unix_ms, int *first) {
    if (idti_unlikely(!filter))
        return idti_fail_null("filter");
    if (idti_unlikely(!idti_byte_key_fits(filter->label.key_kind, key, length)))
        return idti_byte_key_check(filter->label.key_kind, key, length);
    if (idti_unlikely(!view_fits(viewer, viewer_length, unix_ms, first)))
        return refuse_view(viewer, viewer_length, unix_ms);
    uint64_t key_hash = idti_hash_bytes(key, length, filter->label.secrets[0]);
    return check_viewer(filter, key_hash, viewer, viewer_length, tick_at(filter, unix_ms), first);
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
    uint64_t live = 0;
    for (uint64_t index = 0; index < buckets; index++) {
        snapshot copy;
        read_bucket(&filter->file->buckets[index], &copy);
        uint64_t newest = atomic_load(&filter->file->newest);
        signed_lanes young = (ranked_ages(&copy, 0, newest, 0) >> 3 < (int32_t)filter->window) +
                             (ranked_ages(&copy, 1, newest, 0) >> 3 < (int32_t)filter->window);
        /* True is -1, and the mark always seems young. */
        live -= (uint64_t)(young[0] + young[1] + young[2] + young[3] + 1);
    }
    return live;
}
