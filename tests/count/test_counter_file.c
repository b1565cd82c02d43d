/* A counter with a path: sharing, files that are refused and reboots. */
#include "support/counters.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "count/counter_table.h"

static const char *saved_of(const char *path) {
    static char saved[600];
    snprintf(saved, sizeof saved, "%s.saved", path);
    return saved;
}

static void overwrite(const char *path, size_t offset, const void *bytes, size_t length) {
    int fd = open(path, O_WRONLY);
    assert_int_equal(pwrite(fd, bytes, length, (off_t)offset), length);
    close(fd);
}

static void copy_file(const char *from, const char *to) {
    size_t length;
    uint8_t *bytes = file_read(from, &length);
    file_write(to, bytes, length);
    free(bytes);
}

static void assert_refused(const char *path, uint32_t kind, const char *name, const char *cause) {
    size_t length, length_after;
    uint8_t *before = file_read(path, &length);
    idt_counter_options options = {.size = sizeof options, .path = path, .key_kind = kind, .name = name};
    idt_counter *counter;
    assert_fails(idt_counter_open(&options, &counter), IDT_ERR_FILE, cause);
    uint8_t *after = file_read(path, &length_after);
    assert_int_equal(length_after, length);
    assert_memory_equal(before, after, length);
    free(before);
    free(after);
}

static const char *file_with_counts(void) {
    const char *path = test_path("counter");
    idt_counter *counter = counter_open(path, IDT_KEY_NUMBER, 8 * MIB);
    assert_ok(idt_counter_add(counter, 1, 5));
    assert_ok(idt_counter_close(counter));
    return path;
}

/* What a power cut may leave: anything at all behind the identity. */
static void cut_the_power(idt_counter *counter, const char *path, uint64_t *random) {
    counter_drop(counter);
    size_t length;
    uint8_t *bytes = file_read(path, &length);
    for (size_t at = IDTI_STATE_OFFSET; at < length; at += 8)
        if (test_random(random) % 3 == 0)
            memcpy(bytes + at, &(uint64_t){test_random(random)}, 8);
    file_write(path, bytes, IDTI_STATE_OFFSET + test_random(random) % (length - IDTI_STATE_OFFSET));
    free(bytes);
    counter_pretend_reboot();
}

static void open_and_add(void *path, size_t index) {
    (void)index;
    idt_counter *counter = counter_open(path, IDT_KEY_NUMBER, 0);
    require(idt_counter_add(counter, 1, 1) == IDT_OK && idt_counter_close(counter) == IDT_OK);
}

static void racing_opens_create_and_restore_once(void **) {
    const char *path = test_path("counter");
    test_threads(8, open_and_add, (void *)path);
    counter_pretend_reboot();
    test_threads(8, open_and_add, (void *)path);
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_mode & 0777, 0600);
    idt_counter *counter = counter_open(path, IDT_KEY_NUMBER, 8 * MIB);
    assert_int_equal(counter_pending_index(counter, 1), 16);
    assert_int_equal(counter_stats(counter).max_bytes, 1024 * MIB);
    assert_ok(idt_counter_close(counter));
}

static void existing_takes_the_file_as_it_is(void **) {
    idt_counter_options options = {
        .size = sizeof options, .path = test_path("counter"), .flags = IDT_COUNTER_EXISTING};
    idt_counter *counter;
    assert_fails(idt_counter_open(&options, &counter), IDT_ERR_SYSTEM, "No such file");
    assert_ok(idt_counter_close(counter_open(options.path, IDT_KEY_TEXT, 0)));
    assert_ok(idt_counter_open(&options, &counter));
    assert_int_equal(idt_counter_key_kind(counter), IDT_KEY_TEXT);
    assert_ok(idt_counter_close(counter));
}

static void wrong_files_are_refused_untouched(void **) {
    const char *path = test_path("foreign");
    file_write(path, "", 0);
    assert_refused(path, IDT_KEY_NUMBER, NULL, "empty");
    file_write(path, "SQLite format 3\0 and so on", 26);
    assert_refused(path, IDT_KEY_NUMBER, NULL, "not an idtally counter");
    assert_refused(file_with_counts(), IDT_KEY_TEXT, NULL, "number keys, not text keys");

    const struct {
        size_t offset;
        uint32_t value;
        const char *cause;
    } damage[] = {{offsetof(idti_counter_identity, format), 2, "newer format 2"},
                  {offsetof(idti_counter_identity, seed), 1, "bad header"},
                  {IDTI_STATE_OFFSET + offsetof(idti_counter_state, lane_count), 0, "bad state"},
                  {IDTI_STATE_OFFSET + offsetof(idti_counter_state, homes), 9, "bad state"},
                  {IDTI_STATE_OFFSET + offsetof(idti_counter_state, extent), 99, "bad length"},
                  {IDTI_CHAINS_OFFSET, 77 << 6 | 20, "bad table"},
                  {IDTI_CHAINS_OFFSET + 8 * 5, 1, "bad state"},
                  {IDTI_UNIT + offsetof(idti_table_head, units), 0, "bad table"}};
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        path = file_with_counts();
        overwrite(path, damage[i].offset, &damage[i].value, 4);
        assert_refused(path, IDT_KEY_NUMBER, NULL, damage[i].cause);
    }
    for (off_t length = 20; length < (off_t)2 * IDTI_UNIT; length *= 3) {
        path = file_with_counts();
        assert_int_equal(truncate(path, length), 0);
        assert_refused(path, IDT_KEY_NUMBER, NULL, "bad length");
    }
}

static void a_damaged_saved_file_is_refused_untouched(void **) {
    const char *path = file_with_counts();
    counter_pretend_reboot();
    size_t length;
    uint8_t *whole = file_read(saved_of(path), &length);
    for (size_t at = 0; at < length; at += 5) {
        whole[at] ^= 4;
        file_write(saved_of(path), whole, length);
        assert_refused(path, IDT_KEY_NUMBER, NULL, ".saved");
        whole[at] ^= 4;
        file_write(saved_of(path), whole, at);
        assert_refused(path, IDT_KEY_NUMBER, NULL, "damaged");
    }
    file_write(saved_of(path), whole, length);
    free(whole);
    idt_counter *counter = counter_open(path, IDT_KEY_NUMBER, 0);
    assert_int_equal(counter_pending_index(counter, 1), 5);
    assert_ok(idt_counter_close(counter));
}

static void a_file_remembers_its_name(void **) {
    idt_counter_options options = {.size = sizeof options, .path = file_with_counts(), .name = "views"};
    idt_counter *counter;
    assert_ok(idt_counter_open(&options, &counter));
    assert_ok(idt_counter_close(counter));
    counter_pretend_reboot();
    assert_refused(options.path, IDT_KEY_NUMBER, "likes", "counts \"views\", not \"likes\"");
    counter = counter_open(options.path, IDT_KEY_NUMBER, 0);
    assert_string_equal(idt_counter_name(counter), "views");
    assert_ok(idt_counter_close(counter));
}

static void a_file_in_use_is_not_restored(void **) {
    const char *path = file_with_counts();
    idt_counter *counter = counter_open(path, IDT_KEY_NUMBER, 0);
    counter_pretend_reboot();
    assert_refused(path, IDT_KEY_NUMBER, NULL, "another boot");
    assert_ok(idt_counter_close(counter));
}

/* The store here is `taken`, with a ledger of one ID. */
static void a_power_cut_loses_only_adds_since_the_last_take(void **) {
    enum {
        KEYS = 4000
    };
    static int64_t added[KEYS], safe[KEYS], taken[KEYS];
    uint64_t random = test_seed();
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        const char *path = test_path("counter");
        idt_counter *counter = counter_open(path, kind, 0);
        uint8_t ledger[16] = {};
        for (uint64_t left = test_scale(60, 3000); left > 0; left--) {
            for (uint64_t adds = test_random(&random) % 2 ? test_random(&random) % KEYS : 0; adds > 0;
                 adds--) {
                uint64_t index = test_random(&random) % KEYS;
                assert_ok(counter_add_index(counter, index, 1));
                added[index]++;
            }
            uint64_t choice = left <= 2 ? 0 : test_random(&random) % 6;
            if (choice == 5) {
                cut_the_power(counter, path, &random);
                memcpy(added, safe, sizeof safe);
                counter = counter_open(path, kind, 0);
                continue;
            }
            memcpy(safe, added, sizeof safe);
            if (choice == 4) {
                assert_ok(idt_counter_close(counter));
                counter_pretend_reboot();
                counter = counter_open(path, kind, 0);
                continue;
            }
            idt_batch *batch;
            assert_ok(idt_counter_take(counter, &batch));
            if (batch && choice < 3 && memcmp(ledger, idt_batch_id(batch), 16) != 0) {
                memcpy(ledger, idt_batch_id(batch), 16);
                counter_sum_batch(batch, taken, KEYS);
            }
            if (batch && choice < 2)
                assert_ok(idt_counter_commit(counter, batch));
            idt_batch_free(batch);
        }
        assert_memory_equal(taken, added, sizeof added);
        assert_ok(idt_counter_close(counter));
    }
}

static void a_full_counter_comes_back_whole(void **) {
    static int64_t taken[1 << 17];
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        const char *path = test_path("counter");
        idt_counter *counter = counter_open(path, kind, 2 * MIB);
        uint64_t accepted = 0;
        for (idt_batch *batch = NULL; counter_add_index(counter, accepted, 1) == IDT_OK; batch = NULL) {
            if (++accepted == 6000)
                assert_ok(idt_counter_take(counter, &batch));
            idt_batch_free(batch);
        }
        assert_ok(idt_counter_close(counter));
        counter_pretend_reboot();
        counter = counter_open(path, kind, 0);
        memset(taken, 0, sizeof taken);
        counter_drain(counter, taken, COUNT_OF(taken));
        for (uint64_t i = 0; i < COUNT_OF(taken); i++)
            assert_int_equal(taken[i], i < accepted);
        assert_ok(idt_counter_close(counter));
    }
}

static idti_batch_label flush_one(const char *path) {
    idt_counter *counter = counter_open(path, IDT_KEY_NUMBER, 0);
    idt_batch *batch;
    assert_ok(idt_counter_add(counter, 1, 1));
    assert_ok(idt_counter_take(counter, &batch));
    idti_batch_label label = batch->label;
    assert_ok(idt_counter_commit(counter, batch));
    idt_batch_free(batch);
    assert_ok(idt_counter_close(counter));
    return label;
}

static void a_copy_or_a_restored_backup_is_a_new_source(void **) {
    const char *path = test_path("counter"), *backup = test_path("backup"), *copy = test_path("copy");
    idti_batch_label first = flush_one(path);
    copy_file(path, backup);
    copy_file(path, copy);
    idti_batch_label second = flush_one(path);
    assert_memory_equal(second.source, first.source, 16);
    assert_int_equal(second.sequence, 2);
    assert_int_equal(flush_one(copy).sequence, 1);
    test_sleep_us(20000); /* file times move by the kernel's tick */
    assert_int_equal(flush_one(path).sequence, 3);
    copy_file(backup, path);
    open_and_add((void *)path, 0); /* its save must not make the old source ours again */
    idti_batch_label restored = flush_one(path);
    assert_memory_not_equal(restored.source, first.source, 16);
    assert_int_equal(restored.sequence, 1);
}

static void a_deleted_counter_does_not_haunt_the_next(void **) {
    const char *path = file_with_counts();
    assert_int_equal(unlink(path), 0);
    assert_ok(idt_counter_close(counter_open(path, IDT_KEY_TEXT, 0)));
    counter_pretend_reboot();
    idt_counter *counter = counter_open(path, IDT_KEY_TEXT, 0);
    assert_int_equal(counter_stats(counter).keys_waiting, 0);
    assert_ok(idt_counter_close(counter));
}

static void a_removed_counter_leaves_its_successor_alone(void **) {
    const char *path = file_with_counts();
    idt_counter *removed = counter_open(path, IDT_KEY_NUMBER, 0);
    assert_int_equal(unlink(path), 0);
    open_and_add((void *)path, 0);
    int64_t taken[2] = {};
    counter_drain(removed, taken, 2);
    assert_int_equal(taken[1], 5);
    assert_ok(idt_counter_add(removed, 1, 9));
    assert_fails(idt_counter_close(removed), IDT_ERR_FILE, "removed or replaced");
    counter_pretend_reboot();
    idt_counter *counter = counter_open(path, IDT_KEY_NUMBER, 0);
    assert_int_equal(counter_pending_index(counter, 1), 1);
    assert_ok(idt_counter_close(counter));
}

static void a_file_size_limit_is_an_error_and_no_signal(void **) {
    const char *path = test_path("counter");
    pid_t child = test_fork();
    if (child == 0) {
        static int64_t taken[1 << 16];
        require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2 * MIB, 2 * MIB}) == 0);
        idt_counter *counter = counter_open(path, IDT_KEY_NUMBER, 0);
        uint64_t accepted = 0;
        while (idt_counter_add(counter, accepted, 1) == IDT_OK)
            accepted++;
        require(idt_counter_add(counter, accepted, 1) == IDT_ERR_FULL && strstr(idt_last_error(), "large"));
        counter_drain(counter, taken, accepted);
        _exit(taken[accepted - 1] != 1 || idt_counter_add(counter, accepted, 1) != IDT_OK);
    }
    assert_int_equal(test_wait(child), 0);
}

static void a_host_without_standard_streams_cannot_write_into_the_file(void **) {
    const char *path = file_with_counts();
    pid_t child = test_fork();
    if (child == 0) {
        close(STDOUT_FILENO), close(STDERR_FILENO);
        counter_open(path, IDT_KEY_NUMBER, 0);
        _exit(write(STDOUT_FILENO, "log", 3) != -1 || write(STDERR_FILENO, "log", 3) != -1);
    }
    assert_int_equal(test_wait(child), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(racing_opens_create_and_restore_once),
        cmocka_unit_test(existing_takes_the_file_as_it_is),
        cmocka_unit_test(wrong_files_are_refused_untouched),
        cmocka_unit_test(a_damaged_saved_file_is_refused_untouched),
        cmocka_unit_test(a_file_remembers_its_name),
        cmocka_unit_test(a_file_in_use_is_not_restored),
        cmocka_unit_test(a_power_cut_loses_only_adds_since_the_last_take),
        cmocka_unit_test(a_full_counter_comes_back_whole),
        cmocka_unit_test(a_copy_or_a_restored_backup_is_a_new_source),
        cmocka_unit_test(a_deleted_counter_does_not_haunt_the_next),
        cmocka_unit_test(a_removed_counter_leaves_its_successor_alone),
        cmocka_unit_test(a_file_size_limit_is_an_error_and_no_signal),
        cmocka_unit_test(a_host_without_standard_streams_cannot_write_into_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
