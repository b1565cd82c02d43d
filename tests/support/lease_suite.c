#include "support/lease_suite.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/deadline.h"

enum {
    SHORT_TTL_MS = 300,
    LONG_TTL_MS = 600000,
    WAIT_MS = 60000,
    HOUR_MS = 3600000
};

static const lease_subject *subject;

/* The generator keeps the store open. */
static int try_lease(idt_lease_options options, const idt_snowflake_layout *layout,
                     idt_snowflake **generator) {
    idt_store *store = lease_subject_open(subject);
    options.size = sizeof options;
    int status = idt_snowflake_open_leased(
        store, &options, &(idt_snowflake_options){sizeof(idt_snowflake_options), .layout = layout},
        generator);
    idt_store_close(store);
    return status;
}

static idt_snowflake *lease(const char *pool, uint32_t workers, uint32_t ttl_ms) {
    idt_snowflake *generator;
    require(
        try_lease((idt_lease_options){.pool = pool, .workers = workers, .ttl_ms = ttl_ms, .wait_ms = WAIT_MS},
                  NULL, &generator) == IDT_OK);
    return generator;
}

static uint64_t time_of(uint64_t id) {
    uint64_t unix_ms;
    require(idt_snowflake_decompose(NULL, id, &unix_ms, NULL, NULL) == IDT_OK);
    return unix_ms;
}

static uint32_t worker_of(uint64_t id) {
    return id >> 12 & 1023;
}

static void each_holder_gets_its_own_worker_until_none_is_left(void **) {
    idt_lease_options options = {.pool = fresh_label(), .first_worker = 1021, .ttl_ms = LONG_TTL_MS};
    idt_snowflake *holders[3], *late;
    unsigned seen = 0;
    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        assert_ok(try_lease(options, NULL, &holders[i]));
        uint32_t worker = worker_of(await_id(holders[i]));
        assert_in_range(worker, 1021, 1023);
        assert_true(worker == idt_snowflake_worker(holders[i]) && worker == lease_stats(holders[i]).worker);
        seen |= 1u << (worker - 1021);
    }
    assert_int_equal(seen, 7);
    assert_fails(try_lease(options, NULL, &late), IDT_ERR_BUSY, "");
    assert_null(late);

    idt_lease_stats before = lease_stats(holders[1]);
    idt_snowflake_close(holders[1]);
    assert_ok(try_lease(options, NULL, &holders[1]));
    assert_true(lease_stats(holders[1]).worker == before.worker &&
                lease_stats(holders[1]).fence > before.fence);
    for (size_t i = 0; i < COUNT_OF(holders); i++)
        idt_snowflake_close(holders[i]);
}

static void pools_are_compared_exactly(void **) {
    static const char *const endings[] = {"a", "A", "a ", "\xc3\xa1", "'; --\\", "{x}\xff"};
    const char *label = fresh_label();
    idt_snowflake *holders[COUNT_OF(endings)];
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char pool[256];
        snprintf(pool, sizeof pool, "%-249s%s", label, endings[i]);
        assert_ok(try_lease((idt_lease_options){.pool = pool, .workers = 1, .ttl_ms = LONG_TTL_MS}, NULL,
                            &holders[i]));
    }
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        idt_snowflake_close(holders[i]);
}

static void the_widest_worker_field_can_be_leased(void **) {
    idt_snowflake_layout wide = {sizeof wide, .epoch_ms = 1700000000000, .tick_ms = 200, .time_bits = 32,
                                 .worker_bits = 32};
    idt_snowflake *any, *highest;
    const char *pool = fresh_label();
    assert_ok(try_lease((idt_lease_options){.pool = pool, .first_worker = UINT32_MAX}, &wide, &highest));
    assert_ok(try_lease((idt_lease_options){.pool = pool}, &wide, &any));
    assert_int_equal((uint32_t)await_id(highest), UINT32_MAX);
    assert_int_not_equal((uint32_t)await_id(any), UINT32_MAX);
    idt_snowflake_close(any);
    idt_snowflake_close(highest);
}

static void a_released_worker_goes_on_at_once_with_honest_times(void **) {
    const char *pool = fresh_label();
    uint64_t last = 0;
    for (int i = 0; i < 5; i++) {
        idt_snowflake *holder = lease(pool, 1, LONG_TTL_MS);
        uint64_t before = idti_read_ns(CLOCK_REALTIME) / IDTI_NS_PER_MS, id = await_id(holder);
        assert_in_range(time_of(id), before, idti_read_ns(CLOCK_REALTIME) / IDTI_NS_PER_MS);
        assert_true(time_of(id) > last);
        last = time_of(id);
        idt_snowflake_close(holder);
    }
}

static void the_next_holder_starts_above_one_whose_clock_was_ahead(void **) {
    uint64_t *last = shared_memory(sizeof *last);
    for (int releases = 0; releases < 2; releases++) {
        const char *pool = fresh_label();
        pid_t child = test_fork();
        if (!child) {
            shift_clock(HOUR_MS);
            idt_snowflake *ahead = lease(pool, 1, SHORT_TTL_MS);
            *last = await_id(ahead);
            if (releases)
                idt_snowflake_close(ahead);
            raise(SIGKILL);
        }
        assert_int_equal(test_wait(child), 128 + SIGKILL);
        /* A holder that makes no ID must pass the time on. */
        idt_snowflake_close(lease(pool, 1, LONG_TTL_MS));
        idt_snowflake *behind = lease(pool, 1, LONG_TTL_MS);
        assert_in_range(time_of(await_id(behind)), time_of(*last) + 1, time_of(*last) + WAIT_MS);
        idt_snowflake_close(behind);
    }
}

static void a_holder_that_is_cut_off_stops_in_time_and_resumes(void **) {
    store_link link;
    const char *pool = fresh_label();
    idt_snowflake *holder = lease_over_link(&link, subject, pool, 2, SHORT_TTL_MS), *rivals[2];
    uint64_t last = await_id(holder), id;
    uint32_t worker = worker_of(last);

    link.state = LINK_DOWN;
    for (size_t i = 0; i < 2; i++)
        rivals[i] = lease(pool, 2, LONG_TTL_MS);
    assert_fails(idt_snowflake_next(holder, &id), IDT_ERR_LEASE, "lease");
    assert_int_equal(lease_stats(holder).remaining_ms, 0);

    size_t successor = idt_snowflake_worker(rivals[1]) == worker;
    idt_snowflake_close(rivals[!successor]);
    link.state = LINK_UP;
    id = await_id(holder);
    assert_true(id > last && worker_of(id) == !worker && lease_stats(holder).losses >= 1);
    idt_snowflake_close(rivals[successor]);
    idt_snowflake_close(holder);
}

static void *mend_after_two_calls(void *link) {
    while (((store_link *)link)->calls < 2)
        test_sleep_us(1000);
    ((store_link *)link)->state = LINK_UP;
    return NULL;
}

static void a_take_whose_reply_was_lost_wastes_no_worker(void **) {
    store_link link;
    idt_store *store = store_link_open(&link, lease_subject_open(subject));
    idt_lease_options options = {sizeof options, fresh_label(), .workers = 1, .ttl_ms = LONG_TTL_MS,
                                 .wait_ms = WAIT_MS};
    idt_snowflake *generator;
    pthread_t mender;
    link.state = LINK_LOSES_REPLIES;
    assert_int_equal(pthread_create(&mender, NULL, mend_after_two_calls, &link), 0);
    int status = idt_snowflake_open_leased(store, &options, NULL, &generator);
    pthread_join(mender, NULL);
    assert_ok(status);
    assert_true(lease_stats(generator).failures >= 1);
    idt_snowflake_close(generator);
    idt_store_close(store);
}

static void a_late_release_does_not_free_the_next_holder_s_worker(void **) {
    const char *pool = fresh_label();
    pid_t child = test_fork();
    if (!child) {
        store_link link;
        idt_snowflake *paused = lease_over_link(&link, subject, pool, 1, SHORT_TTL_MS);
        uint64_t id = await_id(paused);
        /* A pause inside a write would hold SQLite's lock. */
        link.state = LINK_DOWN;
        while (!strstr(lease_stats(paused).last_error, "is down"))
            test_sleep_us(1000);
        raise(SIGSTOP);
        require(idt_snowflake_next(paused, &id) == IDT_ERR_LEASE);
        link.state = LINK_UP;
        idt_snowflake_close(paused);
        _exit(0);
    }
    int stopped;
    assert_true(waitpid(child, &stopped, WUNTRACED) == child && WIFSTOPPED(stopped));
    idt_snowflake *successor = lease(pool, 1, LONG_TTL_MS), *third;
    kill(child, SIGCONT);
    assert_int_equal(test_wait(child), 0);
    assert_fails(try_lease((idt_lease_options){.pool = pool, .workers = 1}, NULL, &third), IDT_ERR_BUSY, "");
    idt_snowflake_close(successor);
}

enum {
    PROCESSES = 20,
    WORKERS = 8,
    MAX_IDS = 1 << 22
};

typedef struct contest {
    atomic_bool holding[PROCESSES];
    atomic_uint leases, losses;
    _Atomic size_t count;
    uint64_t ids[MAX_IDS];
} contest;

/* Every tick starts at sequence 0, so two holders of one worker that meet in a tick repeat an ID. */
[[noreturn]] static void compete(contest *shared, const char *pool, size_t place, uint64_t seed) {
    static const idt_snowflake_layout layout = {sizeof layout, .tick_ms = 10, .time_bits = 42,
                                                .worker_bits = 3, .sequence_bits = 8};
    shift_clock((int64_t)(test_random(&seed) % 2000) - 1000);
    idt_store *store = lease_subject_open(subject);
    idt_lease_options options = {sizeof options, pool, .ttl_ms = SHORT_TTL_MS};
    for (;; test_sleep_us(50000 + test_random(&seed) % 100000)) {
        idt_snowflake *generator;
        int status = idt_snowflake_open_leased(
            store, &options, &(idt_snowflake_options){sizeof(idt_snowflake_options), .layout = &layout},
            &generator);
        require(status == IDT_OK || status == IDT_ERR_BUSY || status == IDT_ERR_LEASE ||
                status == IDT_ERR_TIMEOUT);
        if (status != IDT_OK)
            continue;
        shared->leases++;
        shared->holding[place] = true;
        uint64_t id, last = 0;
        for (uint64_t calls = 20 + test_random(&seed) % 150; calls--; test_sleep_us(4000)) {
            status = idt_snowflake_next(generator, &id);
            require(status == IDT_ERR_LEASE || (status == IDT_OK && id > last));
            if (status == IDT_OK)
                shared->ids[shared->count++ % MAX_IDS] = last = id;
        }
        shared->holding[place] = false;
        shared->losses += (unsigned)lease_stats(generator).losses;
        idt_snowflake_close(generator);
    }
}

static pid_t enter(contest *shared, const char *pool, size_t place, uint64_t *seed) {
    uint64_t own_seed = test_random(seed);
    shared->holding[place] = false;
    pid_t child = test_fork();
    if (!child)
        compete(shared, pool, place, own_seed);
    return child;
}

static void kill_entrant(pid_t child) {
    kill(child, SIGKILL);
    assert_int_equal(test_wait(child), 128 + SIGKILL);
}

static void twenty_processes_share_eight_workers_under_kills_and_pauses(void **) {
    contest *shared = shared_memory(sizeof *shared);
    const char *pool = fresh_label();
    uint64_t seed = test_seed(), wanted = test_scale(8, 100), kills = 0, pauses = 0;
    uint64_t resume_at[PROCESSES] = {}, deadline = idti_deadline_in(WAIT_MS * test_scale(2, 10));
    pid_t children[PROCESSES];
    for (size_t i = 0; i < PROCESSES; i++)
        children[i] = enter(shared, pool, i, &seed);

    while ((kills < wanted || pauses < wanted || shared->losses < wanted / 4) &&
           idti_monotonic_ns() < deadline) {
        test_sleep_us(20000);
        for (size_t i = 0; i < PROCESSES; i++)
            if (resume_at[i] && resume_at[i] < idti_monotonic_ns()) {
                kill(children[i], SIGCONT);
                resume_at[i] = 0;
            }
        size_t victim = test_random(&seed) % PROCESSES;
        if (resume_at[victim] || !shared->holding[victim])
            continue;
        if (test_random(&seed) % 2) {
            kill_entrant(children[victim]);
            children[victim] = enter(shared, pool, victim, &seed);
            kills++;
        } else {
            kill(children[victim], SIGSTOP);
            resume_at[victim] =
                idti_deadline_in(SHORT_TTL_MS / 2 + test_random(&seed) % (UINT64_C(2) * SHORT_TTL_MS));
            pauses++;
        }
    }
    for (size_t i = 0; i < PROCESSES; i++)
        kill_entrant(children[i]);
    print_message("%zu IDs, %u leases, %u lost, %u kills, %u pauses\n", (size_t)shared->count,
                  (unsigned)shared->leases, (unsigned)shared->losses, (unsigned)kills, (unsigned)pauses);
    assert_true(shared->losses >= wanted / 4 && shared->leases > WORKERS);
    assert_in_range(shared->count, 100, MAX_IDS);
    assert_no_repeats(shared->ids, shared->count);
}

int lease_suite_run(const lease_subject *given) {
    subject = given;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_holder_gets_its_own_worker_until_none_is_left),
        cmocka_unit_test(pools_are_compared_exactly),
        cmocka_unit_test(the_widest_worker_field_can_be_leased),
        cmocka_unit_test(a_released_worker_goes_on_at_once_with_honest_times),
        cmocka_unit_test(the_next_holder_starts_above_one_whose_clock_was_ahead),
        cmocka_unit_test(a_holder_that_is_cut_off_stops_in_time_and_resumes),
        cmocka_unit_test(a_take_whose_reply_was_lost_wastes_no_worker),
        cmocka_unit_test(a_late_release_does_not_free_the_next_holder_s_worker),
        cmocka_unit_test(twenty_processes_share_eight_workers_under_kills_and_pauses),
    };
    print_message("Leases from %s\n", subject->name);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
