/* Every allocation and file operation of the counter fails in turn, and a real disk fills up. */
#include "support/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static long calls_left = -1; /* before one fails; negative: none fails */
static bool lasting, has_failed;

static bool fails(void) {
    if (calls_left < 0 || (calls_left > 0 && calls_left--))
        return false;
    calls_left = lasting ? 0 : -1;
    has_failed = true;
    errno = ENOSPC;
    return true;
}

#define FAILING(type, name, failure, parameters, ...)                                                        \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters {                                                                          \
        return fails() ? (failure) : __real_##name(__VA_ARGS__);                                             \
    }
FAILING(void *, malloc, NULL, (size_t a), a)
FAILING(void *, calloc, NULL, (size_t a, size_t b), a, b)
FAILING(void *, reallocarray, NULL, (void *a, size_t b, size_t c), a, b, c)
FAILING(char *, realpath, NULL, (const char *a, char *b), a, b)
FAILING(int, open, -1, (const char *a, int b, mode_t c), a, b, c)
FAILING(int, mkostemp, -1, (char *a, int b), a, b)
FAILING(int, memfd_create, -1, (const char *a, unsigned b), a, b)
FAILING(int, posix_fallocate, ENOSPC, (int a, off_t b, off_t c), a, b, c)
FAILING(int, fallocate, -1, (int a, int b, off_t c, off_t d), a, b, c, d)
FAILING(int, ftruncate, -1, (int a, off_t b), a, b)
FAILING(void *, mmap, MAP_FAILED, (void *a, size_t b, int c, int d, int e, off_t f), a, b, c, d, e, f)
FAILING(ssize_t, pread, -1, (int a, void *b, size_t c, off_t d), a, b, c, d)
FAILING(ssize_t, pwrite, -1, (int a, const void *b, size_t c, off_t d), a, b, c, d)
FAILING(int, link, -1, (const char *a, const char *b), a, b)
FAILING(int, rename, -1, (const char *a, const char *b), a, b)
FAILING(int, unlink, -1, (const char *a), a)
FAILING(int, fcntl, -1, (int a, int b, void *c), a, b, c)
FAILING(FILE *, fopen, NULL, (const char *a, const char *b), a, b)
FAILING(FILE *, fdopen, NULL, (int a, const char *b), a, b)
FAILING(size_t, fwrite, 0, (const void *a, size_t b, size_t c, FILE *d), a, b, c, d)
FAILING(int, fstat, -1, (int a, struct stat *b), a, b)
FAILING(int, stat, -1, (const char *a, struct stat *b), a, b)

/* The power stays on here, and real syncs would take a minute. */
int __wrap_fsync(int fd) {
    (void)fd;
    return fails() ? -1 : 0;
}

int __wrap_msync(void *address, size_t length, int flags) {
    (void)address, (void)length, (void)flags;
    return fails() ? -1 : 0;
}

enum {
    KEYS = 700
};

/* A store with a ledger, and what the counter has accepted. */
typedef struct books {
    int64_t accepted[KEYS], stored[KEYS];
    uint8_t ledger[16][16];
    size_t batches;
} books;

static void add_some(idt_counter *counter, books *kept, uint64_t keys) {
    for (uint64_t index = 0; index < keys; index++)
        kept->accepted[index] += counter_add_index(counter, index, 1) == IDT_OK;
}

static bool store_batch(idt_counter *counter, books *kept, bool commit) {
    idt_batch *batch;
    if (idt_counter_take(counter, &batch) != IDT_OK || !batch)
        return false;
    if (!memmem(kept->ledger, sizeof kept->ledger, idt_batch_id(batch), 16)) {
        memcpy(kept->ledger[kept->batches++], idt_batch_id(batch), 16);
        counter_sum_batch(batch, kept->stored, KEYS);
    }
    require(!commit || idt_counter_commit(counter, batch) == IDT_OK);
    idt_batch_free(batch);
    return true;
}

static void use_despite_failures(const char *path, books *kept) {
    idt_counter_options options = {
        .size = sizeof options, .path = path, .key_kind = IDT_KEY_TEXT, .name = "views"};
    idt_counter *counter;
    if (idt_counter_open(&options, &counter) != IDT_OK) {
        require(!counter && *idt_last_error());
        return;
    }
    add_some(counter, kept, KEYS);
    store_batch(counter, kept, true);
    store_batch(counter, kept, false);
    add_some(counter, kept, 5);
    calls_left = path ? calls_left : -1;
    while (!path && store_batch(counter, kept, true))
        continue;
    idt_counter_close(counter);
}

static int lowest_free_descriptor(void) {
    int fd = dup(0);
    close(fd);
    return fd;
}

enum {
    IN_MEMORY,
    NEW_FILE,
    RESTORED_FILE,
    THEN_POWER_CUT,
    STORIES
};

static void fail_one_call(int story, long call) {
    const char *path = story == IN_MEMORY ? NULL : test_path("counter");
    books kept = {};
    if (story >= RESTORED_FILE) {
        use_despite_failures(path, &kept);
        counter_pretend_reboot();
    }
    int descriptor = lowest_free_descriptor();
    has_failed = false;
    calls_left = call;
    use_despite_failures(path, &kept);
    calls_left = -1;
    assert_int_equal(lowest_free_descriptor(), descriptor);
    if (story == THEN_POWER_CUT)
        counter_pretend_reboot();
    idt_counter *counter = counter_open(path, IDT_KEY_TEXT, 0);
    while (store_batch(counter, &kept, true))
        continue;
    counter_drop(counter);
    for (size_t i = 0; i < KEYS; i++)
        assert_in_range(kept.stored[i], story == THEN_POWER_CUT ? 0 : kept.accepted[i], kept.accepted[i]);
}

static void every_call_fails_in_turn(void **) {
    for (int round = 0; round < 2 * STORIES; round++) {
        lasting = round % 2;
        long call = 0;
        do
            fail_one_call(round / 2, call++);
        while (has_failed);
        assert_in_range(call, 10, 1000);
    }
}

static void fill_disk(const char *filler) {
    int fd = open(filler, O_WRONLY | O_CREAT | O_APPEND, 0600);
    static const char block[4096];
    while (write(fd, block, sizeof block) > 0)
        continue;
    close(fd);
}

static void live_on_a_full_disk(void) {
    static int64_t taken[1 << 17];
    idt_counter *counter = counter_open("counter", IDT_KEY_NUMBER, 0);
    require(idt_counter_add(counter, 0, 1) == IDT_OK && idt_counter_close(counter) == IDT_OK);
    counter = counter_open("counter", IDT_KEY_NUMBER, 0);
    uint64_t accepted = 1;
    while (idt_counter_add(counter, accepted, 1) == IDT_OK)
        accepted++;
    require(accepted > 10000 && strstr(idt_last_error(), "No space"));
    fill_disk("filler");
    counter_drain(counter, taken, accepted);
    for (uint64_t key = 0; key < accepted; key++)
        require(taken[key] == 1);
    require(strstr(counter_stats(counter).last_error, "No space"));
    require(idt_counter_add(counter, 1, 1) == IDT_OK);

    /* Key 0 was saved before the disk filled, and has been flushed since. */
    counter_drop(counter);
    require(unlink("filler") == 0);
    counter_pretend_reboot();
    require(counter_pending_index(counter_open("counter", IDT_KEY_NUMBER, 0), 0) == 0);
}

static void a_full_disk_refuses_adds_and_can_be_flushed(void **) {
    const char *folder = test_path("disk");
    assert_int_equal(mkdir(folder, 0700), 0);
    pid_t child = test_fork();
    if (child == 0) {
        if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
            mount("small", folder, "tmpfs", 0, "size=2m") != 0 || chdir(folder) != 0)
            _exit(77);
        live_on_a_full_disk();
        _exit(0);
    }
    int status = test_wait(child);
    if (status == 77)
        skip(); /* a disk of our own needs root */
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_fails_in_turn),
        cmocka_unit_test(a_full_disk_refuses_adds_and_can_be_flushed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
