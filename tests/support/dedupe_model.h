/* What the tests of the duplicate filter share. */
#ifndef IDT_TEST_DEDUPE_MODEL_H
#define IDT_TEST_DEDUPE_MODEL_H

#include "count/dedupe.h"
#include "support/counters.h"

#define START UINT64_C(1800000000000)
#define MINUTE UINT64_C(60000)

static bool use_portable_checks;

/* Runs the tests with the processor's best checks, and then with the portable ones. */
#define RUN_WITH_BOTH_CHECKS(tests)                                                                          \
    (cmocka_run_group_tests_name("best", tests, NULL, NULL) ||                                               \
     (use_portable_checks = true, cmocka_run_group_tests_name("portable", tests, NULL, NULL)))

static inline idt_dedupe *open_filter(const char *path, uint64_t window_ms, uint64_t capacity,
                                      uint32_t key_kind) {
    idt_dedupe_options options = {sizeof options, path, window_ms, capacity, key_kind};
    idt_dedupe *filter;
    require(idt_dedupe_open(&options, &filter) == IDT_OK);
    if (use_portable_checks)
        filter->checks = idti_dedupe_portable;
    return filter;
}

/* Pairs share keys and viewers, as real ones do. */
static inline int is_first(idt_dedupe *filter, uint64_t pair, uint64_t unix_ms) {
    uint64_t viewer = pair / 61;
    int first;
    require(idt_dedupe_check_at(filter, pair % 61, &viewer, sizeof viewer, unix_ms, &first) == IDT_OK);
    return first;
}

static inline idt_dedupe_stats stats_of(idt_dedupe *filter) {
    idt_dedupe_stats stats = {.size = sizeof stats};
    require(idt_dedupe_get_stats(filter, &stats) == IDT_OK);
    return stats;
}

/* The exact model keeps, for each pair, when its window ends. */
static inline int model_is_first(uint64_t *until, uint64_t unix_ms, uint64_t window_ms) {
    if (unix_ms < *until)
        return 0;
    *until = unix_ms + window_ms;
    return 1;
}

#endif
