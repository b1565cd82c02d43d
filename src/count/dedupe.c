/* A view's way to the duplicate filter's table: its arguments, its time and its hash. */
#include "count/dedupe.h"

#include "base/deadline.h"
#include "count/dedupe_hash.h"
#include "count/keys.h"

/* Apart, so that the other lengths call nothing and save no registers. */
[[gnu::noinline]] static int check_long_viewer(const idt_dedupe *filter, uint64_t key, const uint8_t *viewer,
                                               size_t length, uint64_t now, int *first) {
    uint64_t word = idti_hash_bytes(viewer, length, filter->label.secrets[1]);
    return filter->checks.hash(filter, idti_dedupe_hash_word(filter, key, word), now, first);
}

/* Bytes at these places cover every length from 1 to 7. */
static inline uint64_t hash_short_viewer(const idt_dedupe *filter, uint64_t key, const uint8_t *viewer,
                                         size_t length) {
    uint64_t head = viewer[0] | viewer[length / 4] << 8 | viewer[length * 3 / 8] << 16 |
                    (uint64_t)viewer[length / 2] << 24;
    uint64_t tail = viewer[length * 5 / 8] | viewer[length * 3 / 4] << 8 | viewer[length - 1] << 16;
    return idti_dedupe_hash(filter, key, head, tail, length);
}

[[gnu::always_inline]] static inline int check_viewer(const idt_dedupe *filter, uint64_t key,
                                                      const uint8_t *viewer, size_t length, uint64_t now,
                                                      int *first) {
    uint64_t hash;
    if (idti_dedupe_hash_usual(filter, key, viewer, length, &hash))
        return filter->checks.hash(filter, hash, now, first);
    if (length && length < 8)
        return filter->checks.hash(filter, hash_short_viewer(filter, key, viewer, length), now, first);
    return check_long_viewer(filter, key, viewer, length, now, first);
}

static inline uint64_t tick_at(const idt_dedupe *filter, uint64_t unix_ms) {
    return idti_likely(filter->tick_ms < 2) ? unix_ms : unix_ms / filter->tick_ms;
}

static inline bool view_fits(const void *viewer, size_t length, uint64_t unix_ms, const int *first) {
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

int idti_dedupe_check_any_number(const idt_dedupe *filter, uint64_t key, const void *viewer, size_t length,
                                 uint64_t unix_ms, int *first) {
    if (idti_unlikely(filter->label.key_kind != IDT_KEY_NUMBER))
        return idti_number_key_check(filter->label.key_kind);
    if (idti_unlikely(!view_fits(viewer, length, unix_ms, first)))
        return refuse_view(viewer, length, unix_ms);
    return check_viewer(filter, key, viewer, length, tick_at(filter, unix_ms), first);
}

int idti_dedupe_check_hashed_number(const idt_dedupe *filter, uint64_t unix_ms, uint64_t hash, int *first) {
    if (idti_likely(filter->label.key_kind == IDT_KEY_NUMBER && view_fits("", 0, unix_ms, first)))
        return filter->checks.hash(filter, hash, tick_at(filter, unix_ms), first);
    return idti_dedupe_check_any_number(filter, 0, "", 0, unix_ms, first); /* which names the cause */
}

int idt_dedupe_check_at(idt_dedupe *filter, uint64_t key, const void *viewer, size_t viewer_length,
                        uint64_t unix_ms, int *first) {
    if (idti_unlikely(!filter))
        return idti_fail_null("filter");
    return filter->checks.number(filter, key, viewer, viewer_length, unix_ms, first);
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
