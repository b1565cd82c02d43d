/* The store functions under worker leases and sequences. */
#include "store/store.h"
#include "support/store_contract.h"

enum {
    LONG_MS = 600000,
    THREADS = 4
};

static idt_store_lease wish(const char *pool, uint32_t last_worker, uint64_t owner, uint32_t ttl_ms) {
    return (idt_store_lease){
        .pool = pool, .first_worker = 3, .last_worker = last_worker, .owner = owner, .ttl_ms = ttl_ms};
}

static void a_lease_is_exclusive_fenced_and_keeps_its_ceiling(void **state) {
    idt_store *store = store_subject_open(*state, (idt_store_options){});
    const char *pool = idt_store_name(store);
    idt_store_lease first = wish(pool, 3, INT64_MAX, LONG_MS), second = wish(pool, 3, INT64_MAX - 1, 1);
    assert_ok(idti_store_lease_take(store, &first));
    assert_int_equal(first.worker, 3);
    assert_int_equal(first.ceiling, 0);
    assert_int_equal(idti_store_lease_take(store, &second), IDT_ERR_BUSY);

    first.ceiling = 900;
    assert_ok(idti_store_lease_renew(store, &first));
    assert_ok(idti_store_lease_renew(store, &first));
    idt_store_lease released = first;
    released.ttl_ms = 0;
    released.ceiling = 500;
    assert_ok(idti_store_lease_renew(store, &released));
    assert_int_equal(idti_store_lease_renew(store, &first), IDT_ERR_LEASE);

    assert_ok(idti_store_lease_take(store, &second));
    assert_true(second.fence > first.fence);
    assert_int_equal(second.ceiling, 500);
    test_sleep_us(10000);
    second.ceiling = (1ull << 53) + 1;
    assert_ok(idti_store_lease_renew(store, &second)); /* expired, but nobody took it */
    second.ceiling = 600;
    assert_ok(idti_store_lease_renew(store, &second));
    test_sleep_us(10000);

    idt_store_lease third = wish(pool, 3, 3, LONG_MS);
    assert_ok(idti_store_lease_take(store, &third));
    assert_true(third.fence > second.fence);
    assert_int_equal(third.ceiling, (1ull << 53) + 1);
    assert_int_equal(idti_store_lease_renew(store, &second), IDT_ERR_LEASE);
    third.fence--;
    assert_int_equal(idti_store_lease_renew(store, &third), IDT_ERR_LEASE);
    idt_store_close(store);
}

typedef struct contest {
    idt_store *store;
    _Atomic unsigned holders[16], numbers[THREADS * 25 * 2 + 1];
} contest;

static void take_and_reserve(void *argument, size_t thread) {
    contest *self = argument;
    const char *name = idt_store_name(self->store);
    for (uint64_t i = 0; i < 4; i++) {
        idt_store_lease lease = wish(name, 12, 1 + thread * 4 + i, LONG_MS);
        int status = idti_store_lease_take(self->store, &lease);
        require(status == IDT_ERR_BUSY || (status == IDT_OK && lease.worker < COUNT_OF(self->holders)));
        if (!status)
            self->holders[lease.worker]++;
    }
    for (int i = 0; i < 25; i++) {
        uint64_t last;
        require(idti_store_reserve(self->store, name, 0, 2, &last) == IDT_OK);
        require(last >= 2 && last < COUNT_OF(self->numbers));
        self->numbers[last - 1]++;
        self->numbers[last]++;
    }
}

static void rivals_never_get_the_same_worker_or_number(void **state) {
    contest self = {.store = store_subject_open(*state, (idt_store_options){})};
    test_threads(THREADS, take_and_reserve, &self);
    for (size_t worker = 0; worker < COUNT_OF(self.holders); worker++)
        assert_int_equal(self.holders[worker], worker >= 3 && worker <= 12);
    for (size_t number = 1; number < COUNT_OF(self.numbers); number++)
        assert_int_equal(self.numbers[number], 1);
    idt_store_close(self.store);
}

static uint64_t reserve(idt_store *store, const char *suffix, uint64_t floor, uint64_t count) {
    char name[IDT_STORE_LABEL_MAX + 1];
    snprintf(name, sizeof name, "%s%s", idt_store_name(store), suffix);
    uint64_t last = 0;
    int status = idti_store_reserve(store, name, floor, count, &last);
    if (status != IDT_ERR_RANGE)
        assert_ok(status);
    return last;
}

static void sequences_have_exact_names_floors_and_an_end(void **state) {
    idt_store *store = store_subject_open(*state, (idt_store_options){});
    char longest[IDT_STORE_LABEL_MAX] = "";
    memset(longest, 0xff, sizeof longest - 1);
    const char *names[] = {"a", "A", "a ", "á", "%61", "'\\\"", longest};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(reserve(store, names[i], 0, 1), 1);
    assert_int_equal(reserve(store, "a", 100, 10), 110);
    assert_int_equal(reserve(store, "a", 100, 1), 111);
    assert_int_equal(reserve(store, "a", INT64_MAX - 3, 1), INT64_MAX - 2);
    assert_int_equal(reserve(store, "a", 0, 3), 0);
    assert_int_equal(reserve(store, "a", 0, 2), INT64_MAX);
    assert_int_equal(reserve(store, "a", 0, 1), 0);
    idt_store_close(store);
}

int store_lease_contract_run(const store_subject *subject) {
    const struct CMUnitTest tests[] = {
        subject_test(a_lease_is_exclusive_fenced_and_keeps_its_ceiling),
        subject_test(rivals_never_get_the_same_worker_or_number),
        subject_test(sequences_have_exact_names_floors_and_an_end),
    };
    return cmocka_run_group_tests_name(subject->name, tests, NULL, NULL);
}
