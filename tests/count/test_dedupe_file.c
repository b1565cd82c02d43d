/* A duplicate filter in a file: sharing, crashes, and files that are refused. */
#include "support/dedupe_model.h"
#include "support/failing_memory.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <idtally/source.h>

#include "base/hash.h"

static void processes_that_open_one_path_share_the_filter(void **) {
    enum {
        PROCESSES = 4,
        PAIRS = 5000
    };
    const char *path = test_path("seen");
    atomic_uint *firsts = shared_memory(sizeof *firsts);
    pid_t children[PROCESSES];
    for (size_t i = 0; i < PROCESSES; i++) {
        if ((children[i] = test_fork()))
            continue;
        idt_dedupe *filter = open_filter(path, 1000, PAIRS, IDT_KEY_NUMBER);
        for (uint64_t pair = 0; pair < PAIRS; pair++)
            *firsts += (unsigned)is_first(filter, pair, START);
        _exit(0);
    }
    for (size_t i = 0; i < PROCESSES; i++)
        assert_int_equal(test_wait(children[i]), 0);
    assert_int_equal(*firsts, PAIRS);

    idt_dedupe *filter = open_filter(path, 0, 77, IDT_KEY_NUMBER);
    idt_dedupe_stats stats = stats_of(filter);
    assert_true(stats.window_ms == 1000 && stats.capacity == PAIRS && stats.live == PAIRS);
    assert_false(is_first(filter, 0, START + 999));
    struct stat file;
    assert_true(stat(path, &file) == 0 && (file.st_mode & 0777) == 0600 &&
                (uint64_t)file.st_size == stats.bytes);
    idt_dedupe_close(filter);
}

static void a_stopped_or_killed_caller_holds_up_nobody_and_loses_nothing(void **) {
    const char *path = test_path("seen");
    _Atomic uint64_t *next = shared_memory(sizeof *next);
    for (uint64_t round = 0; round < test_scale(40, 4000); round++) {
        uint64_t started = *next;
        pid_t child = test_fork();
        idt_dedupe *filter = open_filter(path, 100, 1000, IDT_KEY_NUMBER);
        if (!child)
            for (;; ++*next)
                is_first(filter, *next, START + *next);
        while (*next < started + 10)
            test_sleep_us(50);
        kill(child, round % 2 ? SIGSTOP : SIGKILL);
        assert_int_equal(waitid(P_PID, (id_t)child, &(siginfo_t){}, WEXITED | WSTOPPED | WNOWAIT), 0);
        uint64_t interrupted = (*next)++;
        is_first(filter, interrupted, START + interrupted);
        for (uint64_t pair = interrupted - 10; pair <= interrupted; pair++)
            assert_false(is_first(filter, pair, START + interrupted));
        kill(child, SIGKILL);
        assert_int_equal(test_wait(child), 128 + SIGKILL);
        idt_dedupe_close(filter);
    }
}

/* The disk has each sector as it was at one of several moments. */
static void after_a_power_cut_it_has_only_forgotten(void **) {
    enum {
        MOMENTS = 4,
        PAIRS = 4000,
        SECTOR = 512
    };
    const char *path = test_path("seen");
    idt_dedupe *filter = open_filter(path, 1000, 1000, IDT_KEY_NUMBER);
    uint8_t *images[MOMENTS];
    size_t length;
    uint64_t random = test_seed();
    for (uint64_t pair = 0; pair < PAIRS; pair++) {
        is_first(filter, pair, START + pair);
        if ((pair + 1) % (PAIRS / MOMENTS) == 0)
            images[pair / (PAIRS / MOMENTS)] = file_read(path, &length);
    }
    idt_dedupe_close(filter);
    uint8_t *mixed = malloc(length);
    for (unsigned round = 0; round < 20; round++) {
        for (size_t at = 0; at < length; at += SECTOR)
            memcpy(mixed + at, images[test_random(&random) % MOMENTS] + at,
                   length - at < SECTOR ? length - at : SECTOR);
        file_write(path, mixed, length);
        filter = open_filter(path, 1000, 1000, IDT_KEY_NUMBER);
        unsigned remembered = 0;
        for (uint64_t pair = PAIRS - 1400; pair < PAIRS + 100; pair += 2) {
            int first = is_first(filter, pair, START + PAIRS);
            assert_true(first || (pair > PAIRS - 1000 && pair < PAIRS));
            assert_false(is_first(filter, pair, START + PAIRS));
            remembered += !first;
        }
        assert_true(remembered > 0);
        idt_dedupe_close(filter);
    }
    for (size_t i = 0; i < MOMENTS; i++)
        free(images[i]);
    free(mixed);
}

static void expect_refusal(const void *bytes, size_t length, idt_dedupe_options options, const char *cause) {
    idt_dedupe *filter;
    options.size = sizeof options;
    options.path = test_path("refused");
    file_write(options.path, bytes, length);
    assert_fails(idt_dedupe_open(&options, &filter), IDT_ERR_FILE, cause);
    size_t after;
    uint8_t *kept = file_read(options.path, &after);
    assert_true(!filter && after == length && memcmp(kept, bytes, length) == 0);
    free(kept);
}

static void other_files_are_refused_and_left_as_they_are(void **) {
    const char *path = test_path("seen");
    idt_dedupe_close(open_filter(path, 1000, 10, IDT_KEY_NUMBER));
    size_t length;
    uint8_t *good = file_read(path, &length);
    idt_dedupe_options plain = {};
    expect_refusal("", 0, plain, "not a duplicate filter");
    expect_refusal("SQLite format 3", 16, plain, "not a duplicate filter");
    expect_refusal(good, 20, plain, "damaged");
    expect_refusal(good, length - 64, plain, "damaged: it has");
    expect_refusal(good, length, (idt_dedupe_options){.window_ms = 2000}, "window of 1000 ms, not 2000");
    expect_refusal(good, length, (idt_dedupe_options){.key_kind = IDT_KEY_TEXT}, "number keys, not text");
    for (size_t at = 0; at < sizeof(idti_dedupe_label); at++) {
        good[at] ^= 2;
        expect_refusal(good, length, plain,
                       at < 8    ? "not a duplicate filter"
                       : at < 12 ? "newer format"
                                 : "damaged");
        good[at] ^= 2;
    }
    free(good);
}

static int no_bytes(void *context, void *bytes, size_t length) {
    (void)context, (void)bytes, (void)length;
    return 0;
}

static void a_failed_open_leaves_no_file(void **) {
    idt_dedupe *filter;
    idt_dedupe_options options = {sizeof options, .path = test_path("missing/seen")};
    assert_fails(idt_dedupe_open(&options, &filter), IDT_ERR_SYSTEM, "No such file");
    options.path = test_path("seen");
    allocations_left = 0;
    int status = idt_dedupe_open(&options, &filter);
    allocations_left = -1;
    assert_fails(status, IDT_ERR_MEMORY, "out of memory");
    idt_set_random(no_bytes, NULL);
    assert_int_equal(idt_dedupe_open(&options, &filter), IDT_ERR_RANDOM);
    assert_int_equal(idt_dedupe_open(NULL, &filter), IDT_ERR_RANDOM);
    idt_set_random(NULL, NULL);
    pid_t child = test_fork();
    if (!child)
        _exit(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}) ||
              idt_dedupe_open(&options, &filter) != IDT_ERR_FULL);
    assert_int_equal(test_wait(child), 0);
    assert_int_equal(access(options.path, F_OK), -1);
}

static int counting_bytes(void *context, void *bytes, size_t length) {
    (void)context;
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)(i * 37 + 1);
    return 1;
}

/* If this fails, files in the field would be misread: raise the version. */
static void the_format_is_pinned_and_holds_no_viewer(void **) {
    static const char *const viewers[] = {"", "alice", "10.0.0.1", "203.0.113.77",
                                          "a session cookie of some length"};
    static const uint64_t pinned[] = {0x2210ced593d8ec4a, 0xed6ad8d826698aab, 0xeae8d085fd7a4719};
    idt_set_random(counting_bytes, NULL);
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        const char *path = test_path("seen");
        idt_dedupe *filter = open_filter(path, 1000 * MINUTE, 10, kind);
        for (size_t i = 0; i < COUNT_OF(viewers); i++) {
            int first;
            assert_ok(kind ? idt_dedupe_check_key_at(filter, "/posts/hello-you", 16, viewers[i],
                                                     strlen(viewers[i]), START, &first)
                           : idt_dedupe_check_at(filter, 42, viewers[i], strlen(viewers[i]), START, &first));
        }
        idt_dedupe_close(filter);
        size_t length;
        uint8_t *bytes = file_read(path, &length);
        assert_int_equal(length, 192 + 12 * 64);
        assert_memory_equal(bytes, "idtdedup\1\0\0\0", 12);
        assert_true(!memmem(bytes, length, "alice", 5) && !memmem(bytes, length, "203.0", 5));
        assert_int_equal(idti_hash_bytes(bytes, length, 0), pinned[kind]);
        free(bytes);
    }
    idt_set_random(NULL, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(processes_that_open_one_path_share_the_filter),
        cmocka_unit_test(a_stopped_or_killed_caller_holds_up_nobody_and_loses_nothing),
        cmocka_unit_test(after_a_power_cut_it_has_only_forgotten),
        cmocka_unit_test(other_files_are_refused_and_left_as_they_are),
        cmocka_unit_test(a_failed_open_leaves_no_file),
        cmocka_unit_test(the_format_is_pinned_and_holds_no_viewer),
    };
    return RUN_WITH_BOTH_CHECKS(tests);
}
