/* The cached clock and the pools of random bytes. */
#define OPENSSL_SUPPRESS_DEPRECATED /* RAND_set_rand_method is the way to make RAND_bytes fail */
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/random.h"
#include "support/buffers.h"
#include "support/id_kinds.h"
#include "support/test.h"

static uint64_t offset_ms, readings;

static uint64_t stepped_ns(void *context) {
    (void)context;
    readings++;
    return idti_read_ns(CLOCK_MONOTONIC_RAW) + offset_ms * IDTI_NS_PER_MS;
}

static void a_clock_step_is_noticed_within_a_millisecond(void **) {
    uint64_t seed = test_seed();
    idti_clock_replace(stepped_ns, NULL, true);
    for (uint64_t round = test_scale(30, 2000); round--;) {
        idti_clock_ms();
        offset_ms = TEST_MS + test_random(&seed) % 2000;
        for (uint64_t noticed_by = stepped_ns(NULL) + IDTI_NS_PER_MS; stepped_ns(NULL) < noticed_by;)
            continue;
        uint64_t before = stepped_ns(NULL) / IDTI_NS_PER_MS, now = idti_clock_ms();
        assert_in_range(now, before, stepped_ns(NULL) / IDTI_NS_PER_MS);
    }
}

static void the_clock_is_cached_only_where_the_kernel_trusts_the_counter(void **) {
    bool trusted = false;
#ifdef __x86_64__
    char name[16] = "";
    FILE *source = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
    trusted = source && fgets(name, sizeof name, source) && strcmp(name, "tsc\n") == 0;
    if (source)
        fclose(source);
#endif
    idti_clock_replace(stepped_ns, NULL, true);
    uint64_t calls = 0;
    readings = 0;
    for (uint64_t deadline = idti_deadline_in(trusted ? 20000 : 20);
         calls <= 4 * readings && idti_monotonic_ns() < deadline; calls++)
        idti_clock_ms();
    assert_true(trusted ? calls > 4 * readings : calls == readings);
}

static void make_ids_and_leave(void) {
    _exit(idt_reseed() != IDT_OK || idt_uuid7((uint8_t[16]){}) != IDT_OK);
}

/* This must run before anything else in the program has used OpenSSL. */
static void ids_can_be_made_in_an_exit_handler(void **) {
    pid_t child = test_fork();
    if (!child) {
        require(atexit(make_ids_and_leave) == 0 && idt_uuid7((uint8_t[16]){}) == IDT_OK);
        exit(2);
    }
    assert_int_equal(test_wait(child), 0);
}

static int compare_blocks(const void *left, const void *right) {
    return memcmp(left, right, 8);
}

static void no_bytes_are_handed_out_twice(void **) {
    const size_t size = 1200000; /* more than one key makes */
    uint8_t *bytes = calloc(size, 1);
    uint64_t seed = test_seed();
    for (size_t done = 0, length; done < size; done += length) {
        length = 8 * (test_random(&seed) % (done % 5 ? 8 : 3000));
        length = length < size - done ? length : size - done;
        assert_ok(idti_random_bytes(bytes + done, length));
    }
    qsort(bytes, size / 8, 8, compare_blocks);
    for (size_t i = 8; i < size; i += 8)
        require(compare_blocks(bytes + i - 8, bytes + i) != 0);
    free(bytes);
    assert_ok(idti_random_bytes(test_guarded(0, 20001, true), 20001));
}

static bool kernel_wipes_on_fork(void) {
    volatile char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
    madvise((void *)page, 1, MADV_WIPEONFORK);
    pid_t child = test_fork();
    if (!child)
        _exit(*page);
    munmap((void *)page, 1);
    return test_wait(child) == 0;
}

static void a_child_forked_without_handlers_gets_its_own_bytes(void **) {
    if (!kernel_wipes_on_fork())
        skip();
    uint8_t *theirs = mmap(NULL, 16, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    static uint8_t ours[3 * IDTI_POOL_BYTES];
    assert_ok(idti_random_bytes(ours, 16));
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (!child)
        syscall(SYS_exit_group, idti_random_bytes(theirs, 16) != IDT_OK);
    assert_int_equal(test_wait(child), 0);
    assert_ok(idti_random_bytes(ours, sizeof ours));
    assert_null(memmem(ours, sizeof ours, theirs, 16));
    munmap(theirs, 16);
}

/* OpenSSL notices a fork by the process ID, which a child in a new PID namespace can share with its parent.
 */
static pid_t pretended_pid;

pid_t getpid(void) {
    return pretended_pid ? pretended_pid : (pid_t)syscall(SYS_getpid);
}

static void children_with_their_parents_process_id_get_their_own_bytes(void **) {
    uint8_t *ids = mmap(NULL, 32, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(idt_reseed() == IDT_OK && idt_uuid4(ids) == IDT_OK);
    pretended_pid = getpid();
    for (size_t i = 0; i < 2; i++) {
        pid_t child = test_fork();
        if (!child)
            _exit(idt_uuid4(ids + 16 * i) != IDT_OK);
        assert_int_equal(test_wait(child), 0);
    }
    pretended_pid = 0;
    assert_memory_not_equal(ids + 10, ids + 26, 6);
    munmap(ids, 32);
}

static void reseed(void *context, size_t index) {
    (void)context, (void)index;
    require(idt_reseed() == IDT_OK);
}

static void a_reseed_in_any_thread_drops_this_threads_bytes(void **) {
    uint8_t waiting[16], id[16];
    idti_random_pool *pool;
    assert_ok(idti_random_prepare(32, &pool));
    memcpy(waiting, pool->bytes + IDTI_POOL_BYTES - pool->left, 16);
    test_threads(1, reseed, NULL);
    assert_ok(idti_random_bytes(id, 16));
    assert_memory_not_equal(id, waiting, 16);
}

static int ones(void *works, void *bytes, size_t length) {
    memset(bytes, 0xff, length);
    return *(const int *)works;
}

static void every_generator_fails(const char *cause) {
    uint8_t ids[2][16];
    char text[100] = "?";
    for (const id_kind *kind = id_kinds; kind < id_kinds + ID_KINDS; kind++)
        for (size_t count = 1; count <= 2 && kind->random; count++)
            require(kind->make(ids[0], count) == IDT_ERR_RANDOM && strstr(idt_last_error(), cause));
    require(idt_uuid7_at(0, ids[0]) == IDT_ERR_RANDOM && idt_ulid_at(0, ids[0]) == IDT_ERR_RANDOM);
    require(idt_uuid4_text(text) == IDT_ERR_RANDOM && !*text && idt_ulid_text(text) == IDT_ERR_RANDOM);
}

static void a_replaced_source_is_used_at_once(void **) {
    char text[37];
    assert_ok(idt_uuid4_text(text));
    idt_set_random(ones, &(int){1});
    assert_ok(idt_uuid4_text(text));
    assert_string_equal(text, "ffffffff-ffff-4fff-bfff-ffffffffffff");
    idt_set_random(ones, &(int){0});
    every_generator_fails("replaced source");
    idt_set_random(NULL, NULL);
    assert_ok(idt_uuid4_text(text));
    assert_null(strstr(text, "ffffffffffff"));
}

static int no_bytes(unsigned char *bytes, int length) {
    (void)bytes, (void)length;
    return 0;
}

static void without_openssls_bytes_no_id_is_made(void **) {
    static const RAND_METHOD broken = {.bytes = no_bytes};
    uint8_t id[16];
    assert_int_equal(RAND_set_rand_method(&broken), 1);
    assert_ok(idt_reseed());
    every_generator_fails("OpenSSL gave no random bytes");
    assert_int_equal(RAND_set_rand_method(NULL), 1);

    assert_int_equal(EVP_set_default_properties(NULL, "provider=none"), 1);
    every_generator_fails("OpenSSL gave no random bytes");
    assert_int_equal(ERR_peek_error(), 0);
    assert_int_equal(EVP_set_default_properties(NULL, ""), 1);
    assert_ok(idt_uuid7(id));

    pid_t child = test_fork();
    if (!child) {
        OPENSSL_cleanup();
        every_generator_fails("shut down");
        _exit(0);
    }
    assert_int_equal(test_wait(child), 0);
}

static void make_one(void *context, size_t index) {
    (void)index;
    require(idt_uuid7((uint8_t[16]){}) == IDT_OK);
    *(void **)context = idti_this_thread.pool;
}

static void a_thread_takes_its_pool_with_it(void **) {
    void *pool;
    test_threads(1, make_one, &pool);
    assert_int_equal(msync(pool, 1, MS_ASYNC), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        id_test(ids_can_be_made_in_an_exit_handler),
        id_test(a_clock_step_is_noticed_within_a_millisecond),
        id_test(the_clock_is_cached_only_where_the_kernel_trusts_the_counter),
        id_test(no_bytes_are_handed_out_twice),
        id_test(a_child_forked_without_handlers_gets_its_own_bytes),
        id_test(children_with_their_parents_process_id_get_their_own_bytes),
        id_test(a_reseed_in_any_thread_drops_this_threads_bytes),
        id_test(a_replaced_source_is_used_at_once),
        id_test(without_openssls_bytes_no_id_is_made),
        id_test(a_thread_takes_its_pool_with_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
