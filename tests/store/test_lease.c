/* Leases on SQLite: what every store must do, and what does not depend on the store. */
#include "support/lease_suite.h"

#include <signal.h>
#include <unistd.h>

#include <idtally/custom_store.h>
#include <idtally/sqlite.h>

#include "base/deadline.h"

enum {
    TTL_MS = 250,
    HOUR_MS = 3600000
};

static lease_subject sqlite = {.name = "SQLite", .open = idt_sqlite_open};
static store_link route;

static void bad_arguments_are_refused_with_their_cause(void **) {
    idt_store *store = lease_subject_open(&sqlite);
    idt_snowflake *generator;
    idt_lease_stats stats = {.size = sizeof stats};
    char long_name[257] = "";
    memset(long_name, 'x', 256);
    const struct {
        idt_lease_options options;
        int status;
        const char *cause;
    } cases[] = {
        {{.first_worker = 1024}, IDT_ERR_RANGE, "0 to 1023"},
        {{.first_worker = 1, .workers = 1024}, IDT_ERR_RANGE, "0 to 1023"},
        {{.ttl_ms = 99}, IDT_ERR_ARGUMENT, "ttl_ms must be 100 to"},
        {{.ttl_ms = 24 * HOUR_MS + 1}, IDT_ERR_ARGUMENT, "ttl_ms"},
        {{.pool = ""}, IDT_ERR_ARGUMENT, "1 to 255 bytes"},
        {{.pool = long_name}, IDT_ERR_ARGUMENT, "1 to 255 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        idt_lease_options options = cases[i].options;
        options.size = sizeof options;
        assert_fails(idt_snowflake_open_leased(store, &options, NULL, &generator), cases[i].status,
                     cases[i].cause);
    }
    idt_snowflake_options plain = {sizeof plain, .path = "state"};
    assert_fails(idt_snowflake_open_leased(store, NULL, &plain, &generator), IDT_ERR_ARGUMENT, "no path");
    assert_fails(idt_snowflake_open_leased(NULL, NULL, NULL, &generator), IDT_ERR_ARGUMENT, "store is NULL");
    assert_fails(idt_snowflake_open_leased(store, NULL, NULL, NULL), IDT_ERR_ARGUMENT, "generator is NULL");
    assert_fails(idt_lease_get_stats(NULL, &stats), IDT_ERR_ARGUMENT, "generator is NULL");
    plain = (idt_snowflake_options){sizeof plain, .flags = IDT_SNOWFLAKE_PRIVATE};
    assert_ok(idt_snowflake_open(1, &plain, &generator));
    assert_fails(idt_lease_get_stats(generator, NULL), IDT_ERR_ARGUMENT, "stats is NULL");
    assert_fails(idt_lease_get_stats(generator, &stats), IDT_ERR_ARGUMENT, "not a lease");
    idt_snowflake_close(generator);
    idt_store_close(store);
}

static void opening_gives_the_store_s_error_after_waiting_as_asked(void **) {
    idt_store *store = store_link_open(&route, lease_subject_open(&sqlite));
    idt_snowflake *generator;
    route.state = LINK_DOWN;
    assert_fails(idt_snowflake_open_leased(store, NULL, NULL, &generator), IDT_ERR_STORE, "the link is down");
    assert_int_equal(route.calls, 1);
    uint64_t soonest = idti_deadline_in(50);
    idt_lease_options patient = {sizeof patient, .wait_ms = 50};
    assert_fails(idt_snowflake_open_leased(store, &patient, NULL, &generator), IDT_ERR_STORE,
                 "the link is down");
    assert_true(idti_monotonic_ns() >= soonest);
    idt_store_close(store);
}

static void generation_stops_within_the_ttl_whatever_the_store_and_the_clock_do(void **) {
    static const link_state faults[] = {LINK_DOWN, LINK_HUNG, LINK_LOSES_REPLIES};
    shift_clock(0);
    idt_snowflake *generator = lease_over_link(&route, &sqlite, fresh_label(), 1, TTL_MS);
    uint64_t last = await_id(generator), id;
    for (size_t round = 0; round < 2 * COUNT_OF(faults); round++) {
        shift_clock(round % 2 ? -HOUR_MS : 0);
        route.state = faults[round / 2];
        test_sleep_us((uint64_t)TTL_MS * 900);
        assert_fails(idt_snowflake_next(generator, &id), IDT_ERR_LEASE, "lease");
        assert_fails(idt_snowflake_next_many(generator, &id, 1), IDT_ERR_LEASE, "lease");
        assert_int_equal(lease_stats(generator).remaining_ms, 0);
        route.state = LINK_UP;
        assert_true((id = await_id(generator)) > last);
        last = id;
    }
    assert_int_equal(lease_stats(generator).losses, 0);
    idt_snowflake_close(generator);
    shift_clock(0);
}

static void the_stats_follow_renewals_and_failures(void **) {
    idt_snowflake *generator = lease_over_link(&route, &sqlite, fresh_label(), 1, TTL_MS);
    while (lease_stats(generator).renewals < 2)
        test_sleep_us(1000);
    assert_in_range(lease_stats(generator).remaining_ms, 0, TTL_MS * 4 / 5);
    assert_string_equal(lease_stats(generator).last_error, "");
    route.state = LINK_DOWN;
    while (!lease_stats(generator).failures)
        test_sleep_us(1000);
    assert_string_equal(lease_stats(generator).last_error, "the link is down");
    idt_snowflake_close(generator);
}

static void a_step_of_the_clock_past_the_ceiling_is_renewed_for_at_once(void **) {
    shift_clock(0);
    idt_snowflake *generator = lease_over_link(&route, &sqlite, fresh_label(), 1, HOUR_MS);
    uint64_t before = await_id(generator), id;
    assert_in_range(lease_stats(generator).remaining_ms, HOUR_MS * 3 / 4, HOUR_MS * 4 / 5);
    route.state = LINK_HUNG;
    shift_clock(HOUR_MS);
    assert_fails(idt_snowflake_next(generator, &id), IDT_ERR_LEASE, "lease");
    route.state = LINK_UP;
    assert_true((await_id(generator) >> 22) - (before >> 22) >= HOUR_MS);
    idt_snowflake_close(generator);
    shift_clock(0);
}

static void a_busy_generator_whose_clock_is_behind_is_renewed_above_its_ids(void **) {
    shift_clock(0);
    idt_snowflake_layout scarce = {sizeof scarce, .tick_ms = 1, .time_bits = 48};
    idt_lease_options options = {sizeof options, fresh_label(), .ttl_ms = 100};
    idt_store *store = lease_subject_open(&sqlite);
    idt_snowflake *generator;
    assert_ok(idt_snowflake_open_leased(
        store, &options, &(idt_snowflake_options){sizeof(idt_snowflake_options), .layout = &scarce},
        &generator));
    uint64_t first = await_id(generator);
    shift_clock(-HOUR_MS);
    for (uint64_t tick = 1; tick < 250; tick++)
        assert_int_equal(await_id(generator), first + tick);
    idt_snowflake_close(generator);
    idt_store_close(store);
    shift_clock(0);
}

static void ids_rise_across_a_change_to_a_lower_worker_while_the_clock_is_behind(void **) {
    shift_clock(0);
    const char *pool = fresh_label();
    store_link other;
    idt_snowflake *of_worker_0 = lease_over_link(&other, &sqlite, pool, 1, HOUR_MS), *rival;
    idt_snowflake *generator = lease_over_link(&route, &sqlite, pool, 2, TTL_MS);
    shift_clock(HOUR_MS);
    uint64_t last = await_id(generator);
    shift_clock(0);
    route.state = LINK_DOWN;
    idt_lease_options options = {sizeof options, pool, .workers = 2, .ttl_ms = HOUR_MS, .wait_ms = 60000};
    assert_ok(idt_snowflake_open_leased(other.real, &options, NULL, &rival));
    idt_snowflake_close(of_worker_0);
    route.state = LINK_UP;
    assert_true(await_id(generator) > last);
    assert_int_equal(idt_snowflake_worker(generator), 0);
    idt_snowflake_close(generator);
    idt_snowflake_close(rival);
}

static void forked_children_share_the_lease_until_the_parent_closes_it(void **) {
    enum {
        EACH = 5000,
        CHILDREN = 3
    };
    const char *pool = fresh_label();
    idt_snowflake *generator = lease_over_link(&route, &sqlite, pool, 1, TTL_MS);
    struct {
        uint64_t ids[CHILDREN + 1][EACH], last[CHILDREN];
        atomic_int ready;
    } *shared = shared_memory(sizeof *shared);
    pid_t children[CHILDREN];
    /* ASan's allocator does not survive a fork while another thread is in it, so the renewal waits. */
    route.state = LINK_HUNG;
    for (unsigned calls = route.calls; route.calls == calls && lease_stats(generator).remaining_ms;)
        test_sleep_us(1000);
    for (size_t i = 0; i <= CHILDREN; i++) {
        if (i < CHILDREN && (children[i] = test_fork()))
            continue;
        route.state = LINK_UP;
        for (size_t n = 0; n < EACH; n++)
            shared->ids[i][n] = await_id(generator);
        if (i == CHILDREN)
            break;
        /* The first child closes its copy early, which must not end the lease. */
        while (i && lease_stats(generator).renewals < 4)
            test_sleep_us(1000);
        shared->last[i] = await_id(generator);
        shared->ready++;
        uint64_t last = i ? await_stop(generator) : 0;
        shared->last[i] = last ? last : shared->last[i];
        idt_snowflake_close(generator);
        _exit(0);
    }
    assert_int_equal(test_wait(children[0]), 0);
    while (shared->ready < CHILDREN)
        test_sleep_us(1000);
    assert_int_equal(lease_stats(generator).losses, 0);
    idt_snowflake_close(generator);
    for (size_t i = 1; i < CHILDREN; i++)
        assert_int_equal(test_wait(children[i]), 0);
    generator = lease_over_link(&route, &sqlite, pool, 1, TTL_MS);
    for (size_t i = 0; i < CHILDREN; i++)
        assert_true(await_id(generator) > shared->last[i]);
    idt_snowflake_close(generator);
    assert_no_repeats(shared->ids[0], sizeof shared->ids / sizeof(uint64_t));
}

static void an_orphan_stops_when_the_lease_runs_out(void **) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t parent = test_fork();
    if (!parent) {
        shift_clock(0);
        idt_snowflake *generator = lease_over_link(&route, &sqlite, fresh_label(), 1, TTL_MS);
        await_id(generator);
        shift_clock(-HOUR_MS);
        if (fork())
            raise(SIGKILL);
        await_stop(generator);
        _exit(write(ends[1], "stopped", 8) != 8);
    }
    close(ends[1]);
    char word[8] = "";
    assert_int_equal(read(ends[0], word, sizeof word), sizeof word);
    assert_int_equal(test_wait(parent), 128 + SIGKILL);
    close(ends[0]);
}

static int refuse_batch(void *context, const idt_store_part *part, uint64_t *rejects) {
    (void)context, (void)part, (void)rejects;
    return IDT_ERR_UNSUPPORTED;
}

static int offer_worker_1024(void *context, idt_store_lease *lease) {
    (void)context;
    lease->worker = 1024;
    return IDT_STORE_DONE;
}

static void a_custom_store_without_leases_or_with_wrong_ones_is_refused(void **) {
    for (int lends = 0; lends < 2; lends++) {
        idt_store_functions functions = {sizeof functions, refuse_batch,
                                         .lease_take = lends ? offer_worker_1024 : NULL};
        idt_store *store;
        idt_snowflake *generator;
        assert_ok(idt_store_open(&functions, NULL, NULL, &store));
        assert_fails(idt_snowflake_open_leased(store, NULL, NULL, &generator),
                     lends ? IDT_ERR_STORE : IDT_ERR_UNSUPPORTED, lends ? "worker 1024" : "");
        idt_store_close(store);
    }
}

int main(void) {
    sqlite.url = test_path("leases.db");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_are_refused_with_their_cause),
        cmocka_unit_test(opening_gives_the_store_s_error_after_waiting_as_asked),
        cmocka_unit_test(the_stats_follow_renewals_and_failures),
        cmocka_unit_test(forked_children_share_the_lease_until_the_parent_closes_it),
        cmocka_unit_test(an_orphan_stops_when_the_lease_runs_out),
        cmocka_unit_test(a_custom_store_without_leases_or_with_wrong_ones_is_refused),
        cmocka_unit_test(generation_stops_within_the_ttl_whatever_the_store_and_the_clock_do),
        cmocka_unit_test(a_step_of_the_clock_past_the_ceiling_is_renewed_for_at_once),
        cmocka_unit_test(ids_rise_across_a_change_to_a_lower_worker_while_the_clock_is_behind),
        cmocka_unit_test(a_busy_generator_whose_clock_is_behind_is_renewed_above_its_ids),
    };
    int failed = lease_suite_run(&sqlite);
    return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
