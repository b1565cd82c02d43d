/* Writers and flushers that are killed or stopped at random, with exact totals in SQLite. */
#include "support/counter_sqlite.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WRITERS = 2,
    FLUSHERS = 2,
    KEYS = 8000
};

/* Each writer has keys of its own and adds to them in turn, so its number of adds gives every total. Only the
 * add that it died in is in doubt, and that one is looked up before the next writer goes on from there. */
typedef struct site {
    const char *path, *database_path;
    uint32_t kind;
    _Atomic uint64_t adds[WRITERS];
} site;

static uint64_t index_of(size_t writer, uint64_t add) {
    return add % KEYS * WRITERS + writer;
}

[[noreturn]] static void work(site *it, size_t role) {
    idt_counter *counter = counter_open(it->path, it->kind, 0);
    if (role >= WRITERS) {
        idt_store *store = counter_sqlite(it->database_path, it->kind);
        for (;; test_sleep_us(1000)) {
            int status = idt_counter_flush(counter, store);
            require(status == IDT_OK || status == IDT_ERR_BUSY);
        }
    }
    for (uint64_t add = it->adds[role];; add++) {
        require(counter_add_index(counter, index_of(role, add), 1) == IDT_OK);
        atomic_store_explicit(&it->adds[role], add + 1, memory_order_release);
        if (add % 20000 == 0)
            test_sleep_us(1000);
    }
}

static pid_t hire(site *it, size_t role) {
    pid_t child = test_fork();
    if (child == 0)
        work(it, role);
    return child;
}

static void fire(site *it, idt_counter *counter, idt_store *store, size_t role, pid_t child) {
    kill(child, SIGKILL);
    assert_int_equal(test_wait(child), 128 + SIGKILL);
    if (role >= WRITERS)
        return;
    uint64_t add = it->adds[role], total = (uint64_t)counter_total_index(counter, store, index_of(role, add));
    assert_in_range(total, add / KEYS, add / KEYS + 1);
    it->adds[role] += total - add / KEYS;
}

static site *site_open(uint32_t kind) {
    site *it = shared_memory(sizeof *it);
    *it = (site){.path = test_path("counter"), .database_path = test_path("views.db"), .kind = kind};
    return it;
}

static void check_totals(site *it, idt_counter *counter, idt_store *store) {
    assert_ok(idt_counter_flush(counter, store));
    assert_int_equal(counter_units_claimed(counter), 0);
    for (size_t writer = 0; writer < WRITERS; writer++)
        for (uint64_t key = 0; key < KEYS; key++)
            assert_int_equal(counter_total_index(counter, store, index_of(writer, key)),
                             (it->adds[writer] + KEYS - 1 - key) / KEYS);
    idt_store_close(store);
    assert_ok(idt_counter_close(counter));
}

static void kills_lose_nothing_and_double_nothing(void **) {
    uint64_t random = test_seed();
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind += 2) {
        site *it = site_open(kind);
        idt_counter *counter = counter_open(it->path, kind, 0);
        idt_store *store = counter_sqlite(it->database_path, kind);
        pid_t children[WRITERS + FLUSHERS];
        for (size_t role = 0; role < COUNT_OF(children); role++)
            children[role] = hire(it, role);
        for (uint64_t kills = 0; kills < test_scale(60, 5000); kills++) {
            test_sleep_us(test_random(&random) % 20000);
            size_t role = test_random(&random) % COUNT_OF(children);
            fire(it, counter, store, role, children[role]);
            children[role] = hire(it, role);
        }
        for (size_t role = 0; role < COUNT_OF(children); role++)
            fire(it, counter, store, role, children[role]);
        print_message("%llu adds, %llu batches\n", (unsigned long long)it->adds[0] + it->adds[1],
                      (unsigned long long)counter_stats(counter).flushes);
        check_totals(it, counter, store);
    }
}

static void a_writer_under_sigstop_is_skipped_and_then_counted(void **) {
    site *it = site_open(IDT_KEY_NUMBER);
    idt_counter *counter = counter_open(it->path, it->kind, 0);
    idt_store *store = counter_sqlite(it->database_path, it->kind);
    pid_t child = hire(it, 0);
    for (int status = IDT_OK, stops = 0; status == IDT_OK; stops++) {
        assert_in_range(stops, 0, 2000);
        for (uint64_t seen = it->adds[0]; it->adds[0] == seen;)
            test_sleep_us(50);
        kill(child, SIGSTOP);
        assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
        uint64_t own = index_of(1, it->adds[1]++);
        assert_ok(idt_counter_add(counter, own, 1));
        status = idt_counter_flush(counter, store);
        assert_true(status == IDT_OK || status == IDT_ERR_BUSY);
        int64_t total;
        assert_ok(idt_store_totals(store, &own, 1, &total));
        assert_int_equal(total, 1);
        kill(child, SIGCONT);
    }
    fire(it, counter, store, 0, child);
    check_totals(it, counter, store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kills_lose_nothing_and_double_nothing),
        cmocka_unit_test(a_writer_under_sigstop_is_skipped_and_then_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
