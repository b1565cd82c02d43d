/* The state that handles, processes and boots share. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/random.h"
#include "base/region.h"
#include "id/snowflake_state.h"
#include "support/id_kinds.h"
#include "support/test.h"

enum {
    WORKER = 7,
    FILE_SIZE = 256
};

/* Each test has an epoch of its own, and so host-wide state that nothing else uses. */
static idt_snowflake_layout layout = {sizeof layout, 0, 1, 41, 10, 12, 0};
static char host_path[IDTI_HOST_PATH_SIZE];

static int choose_layout(void **) {
    uint32_t salt;
    require(idti_random_bytes(&salt, sizeof salt) == IDT_OK);
    layout.epoch_ms = 1500000000000 + salt;
    idti_snowflake_host_path(&layout, WORKER, host_path);
    return 0;
}

static int remove_host_state(void **state) {
    unlink(host_path);
    return test_restore_sources(state);
}

static int try_open(const char *path, uint64_t flags, idt_snowflake **generator) {
    return idt_snowflake_open(
        WORKER, &(idt_snowflake_options){sizeof(idt_snowflake_options), path, &layout, flags}, generator);
}

static idt_snowflake *open_with(const char *path, uint64_t flags) {
    idt_snowflake *generator;
    require(try_open(path, flags, &generator) == IDT_OK);
    return generator;
}

static uint64_t next(idt_snowflake *generator) {
    uint64_t id;
    require(idt_snowflake_next(generator, &id) == IDT_OK);
    return id;
}

/* One ID from a generator that lives for nothing else. */
static uint64_t run_once(const char *path, uint64_t flags) {
    idt_snowflake *generator = open_with(path, flags);
    uint64_t id = next(generator);
    idt_snowflake_close(generator);
    return id;
}

static uint64_t time_of(uint64_t id) {
    return layout.epoch_ms + (id >> 22);
}

static void read_file(const char *path, void *bytes) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    require(fd >= 0 && read(fd, bytes, FILE_SIZE + 1) >= 0 && close(fd) == 0);
}

static void write_file(const char *path, const void *bytes, size_t length) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(fd >= 0 && write(fd, bytes, length) == (ssize_t)length && close(fd) == 0);
}

/* A power cut: memory is gone, and of the file only what was synced is sure to remain. */
static void reboot(const char *path) {
    static uint8_t boot_id[16];
    uint8_t bytes[FILE_SIZE + 1];
    read_file(path, bytes);
    memset(bytes + offsetof(idti_snowflake_state, last), 0, 8);
    write_file(path, bytes, FILE_SIZE);
    unlink(host_path);
    boot_id[0]++;
    idti_boot_id_replace(boot_id);
}

static void handles_that_share_the_host_or_a_file_share_the_sequence(void **) {
    const char *path = test_path("state"), *other_path = test_path("state");
    const struct {
        const char *path;
        uint64_t flags;
    } pairs[][2] = {{{NULL, 0}, {NULL, 0}},
                    {{NULL, 0}, {path, 0}},
                    {{path, 0}, {other_path, 0}},
                    {{path, 0}, {path, IDT_SNOWFLAKE_PRIVATE}}};
    test_freeze_clock(TEST_MS);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        idt_snowflake *handles[] = {open_with(pairs[i][0].path, pairs[i][0].flags),
                                    open_with(pairs[i][1].path, pairs[i][1].flags)};
        for (uint64_t turn = 1, last = next(handles[0]); turn < 100; turn++)
            assert_int_equal(next(handles[turn % 2]), ++last);
        idt_snowflake_close(handles[0]);
        idt_snowflake_close(handles[1]);
    }
}

static int ascending(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void processes_that_open_one_worker_at_once_repeat_nothing(void **) {
    enum {
        PROCESSES = 4
    };
    size_t each = test_scale(30000, 2500000), size = PROCESSES * each * sizeof(uint64_t);
    uint64_t *ids = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const char *path = test_path("state");
    for (int through_file = 0; through_file < 2; through_file++) {
        pid_t children[PROCESSES];
        for (size_t i = 0; i < PROCESSES; i++) {
            if ((children[i] = test_fork()))
                continue;
            idt_snowflake *generator = open_with(through_file || i % 2 ? path : NULL,
                                                 through_file && i % 2 ? IDT_SNOWFLAKE_PRIVATE : 0);
            for (size_t done = 0; done < each; done++)
                ids[i * each + done] = next(generator);
            _exit(0);
        }
        for (size_t i = 0; i < PROCESSES; i++)
            assert_int_equal(test_wait(children[i]), 0);
        qsort(ids, PROCESSES * each, sizeof *ids, ascending);
        for (size_t i = 1; i < PROCESSES * each; i++)
            require(ids[i - 1] < ids[i]);
    }
    munmap(ids, size);
}

static void a_restart_behind_the_clock_repeats_nothing(void **) {
    test_freeze_clock(TEST_MS + 11000);
    pid_t child = test_fork();
    if (!child) {
        next(open_with(NULL, 0));
        raise(SIGKILL);
    }
    assert_int_equal(test_wait(child), 128 + SIGKILL);
    test_clock_ms = TEST_MS + 10000;
    uint64_t killed_id;
    assert_ok(idt_snowflake_compose(&layout, TEST_MS + 11000, WORKER, 0, &killed_id));
    assert_int_equal(run_once(NULL, 0), killed_id + 1);
}

static void a_quick_restart_without_state_repeats_nothing(void **) {
    for (uint64_t round = 0, last = 0, id; round < 40; round++, last = id) {
        unlink(host_path);
        assert_true((id = run_once(NULL, round / 20 ? IDT_SNOWFLAKE_PRIVATE : 0)) > last);
    }
}

static void a_path_carries_the_sequence_over_reboots_and_new_containers(void **) {
    const char *path = test_path("state");
    uint64_t seed = test_seed(), last = 0;
    test_freeze_clock(TEST_MS);
    for (uint64_t round = test_scale(12, 1000); round--;) {
        idt_snowflake *generator = open_with(path, round % 3 ? 0 : IDT_SNOWFLAKE_PRIVATE);
        for (uint64_t step = 0, id; step < 6; step++, last = id) {
            assert_true((id = next(generator)) > last);
            test_clock_ms = time_of(id) + test_random(&seed) % 1500;
        }
        idt_snowflake_close(generator);
        if (round % 2)
            reboot(path);
        unlink(host_path);
        test_clock_ms -= 5000 + test_random(&seed) % 100000;
    }
}

static void after_a_quick_reboot_open_waits_so_that_times_stay_honest(void **) {
    const char *path = test_path("state");
    test_freeze_clock(test_wall_ms() - 1900); /* leaves the ceiling a tenth of a second ahead */
    uint64_t before = run_once(path, 0);
    idt_set_clock(NULL, NULL);
    reboot(path);
    uint64_t after = run_once(path, 0);
    assert_in_range(time_of(after), time_of(before) + 2000, test_wall_ms());
}

/* clang-format off */
static const uint8_t version_1[FILE_SIZE] = {
    'i', 'd', 't', 'a', 'l', 'l', 'y', ' ', 's', 'n', 'o', 'w', 'f', 'l', 'k', 0,
    1, 0, 0, 0,  7, 0, 0, 0,  0xc1, 0x03, 0x8d, 0x14, 0x2c, 0x01, 0, 0,
    1, 0, 0, 0,  41, 0, 0, 0,  10, 0, 0, 0,  12, 0, 0, 0,
    [64] = 0x42, [72] = 0xb9, 0x0b, [80] = 0xb9, 0x0b, [128] = 0x00, 0x80, 0x3e};
/* clang-format on */

static void the_file_format_is_pinned(void **) {
    const char *path = test_path("state");
    uint8_t bytes[FILE_SIZE + 1];
    struct stat file;
    layout.epoch_ms = 1288834974657;
    idti_boot_id_replace((uint8_t[16]){0x42});
    test_freeze_clock(layout.epoch_ms + 1000);
    uint64_t id = run_once(path, IDT_SNOWFLAKE_PRIVATE);
    read_file(path, bytes);
    assert_memory_equal(bytes, version_1, FILE_SIZE);
    assert_true(stat(path, &file) == 0 && file.st_size == FILE_SIZE && (file.st_mode & 0777) == 0600);
    assert_int_equal(run_once(path, IDT_SNOWFLAKE_PRIVATE), id + 1);

    char name[IDTI_HOST_PATH_SIZE], wanted[IDTI_HOST_PATH_SIZE];
    idti_snowflake_host_path(&layout, WORKER, name);
    snprintf(wanted, sizeof wanted, "/dev/shm/idtally-snowflake-%u-1288834974657-1-41.10.12-0-7",
             (unsigned)geteuid());
    assert_string_equal(name, wanted);
}

static void a_file_that_does_not_fit_is_refused_and_left_alone(void **) {
    static const struct {
        size_t changed_byte, length;
        const char *cause;
    } cases[] = {
        {0, FILE_SIZE, "not a Snowflake state file"},
        {200, 0, "not a Snowflake state file"},
        {200, 100, "damaged"},
        {16, FILE_SIZE, "newer format 3"},
        {20, FILE_SIZE, "belongs to worker 9, not 7"},
        {24, FILE_SIZE, "another layout: epoch 1288834974659"},
        {32, FILE_SIZE, "tick 3 ms"},
        {44, FILE_SIZE, "bits 41/10/14"},
        {48, FILE_SIZE, "flags 2"},
        {79, FILE_SIZE, "damaged"},
        {81, FILE_SIZE, "damaged"},
        {135, FILE_SIZE, "damaged"},
    };
    const char *path = test_path("state");
    idt_snowflake *generator;
    layout.epoch_ms = 1288834974657;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t bytes[FILE_SIZE], after[FILE_SIZE + 1];
        memcpy(bytes, version_1, FILE_SIZE);
        bytes[cases[i].changed_byte] += 2;
        write_file(path, bytes, cases[i].length);
        assert_fails(try_open(path, IDT_SNOWFLAKE_PRIVATE, &generator), IDT_ERR_FILE, cases[i].cause);
        read_file(path, after);
        assert_memory_equal(after, bytes, cases[i].length);
    }
    assert_fails(try_open(test_path("missing/state"), 0, &generator), IDT_ERR_SYSTEM, "missing/state");
}

static void options_as_first_released_are_accepted(void **) {
    struct {
        size_t size;
        const char *path;
        uint64_t not_ours[2];
    } old = {2 * sizeof(size_t), test_path("state"), {1, 2}};
    write_file(old.path, version_1, FILE_SIZE);
    idt_snowflake *generator;
    assert_fails(idt_snowflake_open(8, (const idt_snowflake_options *)&old, &generator), IDT_ERR_FILE,
                 "belongs to worker 7");
}

static void host_state_that_others_could_change_is_refused(void **) {
    idt_snowflake *generator;
    run_once(NULL, 0);
    assert_int_equal(chmod(host_path, 0666), 0);
    assert_fails(try_open(NULL, 0, &generator), IDT_ERR_FILE, "written by other users");
    assert_int_equal(chmod(host_path, 0600), 0);
    if (chown(host_path, geteuid() + 1, (gid_t)-1) == 0) /* only root can */
        assert_fails(try_open(NULL, 0, &generator), IDT_ERR_FILE, "owned by another user");
    assert_true(unlink(host_path) == 0 && symlink(test_path("elsewhere"), host_path) == 0);
    assert_fails(try_open(NULL, 0, &generator), IDT_ERR_FILE, "not a regular file");
}

static void host_state_that_was_removed_under_a_user_is_not_made_again(void **) {
    idt_snowflake *first = open_with(NULL, 0), *second;
    assert_int_equal(unlink(host_path), 0);
    assert_fails(try_open(NULL, 0, &second), IDT_ERR_FILE, "removed while in use");
    uint64_t last = next(first);
    idt_snowflake_close(first);
    assert_true(run_once(NULL, 0) > last);
}

#define state_test(name) cmocka_unit_test_setup_teardown(name, choose_layout, remove_host_state)

int main(void) {
    const struct CMUnitTest tests[] = {
        state_test(handles_that_share_the_host_or_a_file_share_the_sequence),
        state_test(processes_that_open_one_worker_at_once_repeat_nothing),
        state_test(a_restart_behind_the_clock_repeats_nothing),
        state_test(a_quick_restart_without_state_repeats_nothing),
        state_test(a_path_carries_the_sequence_over_reboots_and_new_containers),
        state_test(after_a_quick_reboot_open_waits_so_that_times_stay_honest),
        state_test(the_file_format_is_pinned),
        state_test(a_file_that_does_not_fit_is_refused_and_left_alone),
        state_test(options_as_first_released_are_accepted),
        state_test(host_state_that_others_could_change_is_refused),
        state_test(host_state_that_was_removed_under_a_user_is_not_made_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
