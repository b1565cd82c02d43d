#include "support/crowd.h"

#include <stdatomic.h>
#include <unistd.h>

#include "support/counters.h"

enum {
    PROCESSES = 4
};

struct test_crowd {
    pid_t children[PROCESSES];
    atomic_bool started, stopping;
    atomic_long rounds;
    atomic_long successes[PROCESSES], failures[PROCESSES];
};

static void count_and_flush(test_crowd *crowd, size_t self, idt_store *store) {
    idt_counter *counter = counter_open(NULL, IDT_KEY_NUMBER, 0);
    for (int status = IDT_OK; status || !crowd->stopping; test_sleep_us(status ? 20000 : 3000)) {
        for (uint64_t key = 1; key <= CROWD_KEYS; key++)
            require(idt_counter_add(counter, key, 1) == IDT_OK);
        crowd->rounds++;
        status = idt_counter_flush(counter, store);
        (status ? crowd->failures : crowd->successes)[self]++;
    }
    require(idt_counter_close(counter) == IDT_OK);
    idt_store_close(store);
}

test_crowd *test_crowd_start(const store_subject *subject, idt_store_options options) {
    test_crowd *crowd = shared_memory(sizeof *crowd);
    for (size_t i = 0; i < PROCESSES; i++) {
        pid_t child = test_fork();
        if (!child) {
            /* A proxy in the parent stays idle until the last fork: ASan's allocator is not fork-safe. */
            while (!crowd->started)
                test_sleep_us(1000);
            count_and_flush(crowd, i, store_subject_open(subject, options));
            _exit(0);
        }
        crowd->children[i] = child;
    }
    crowd->started = true;
    return crowd;
}

static void await_more(atomic_long counts[PROCESSES]) {
    long before[PROCESSES], patience_ms = 120000;
    for (size_t i = 0; i < PROCESSES; i++)
        before[i] = counts[i];
    for (size_t i = 0; i < PROCESSES; i++)
        for (; counts[i] == before[i]; test_sleep_us(1000))
            require(patience_ms-- > 0);
}

void test_crowd_await_success(test_crowd *crowd) {
    await_more(crowd->successes);
}

void test_crowd_await_failure(test_crowd *crowd) {
    await_more(crowd->failures);
}

int64_t test_crowd_finish(test_crowd *crowd) {
    test_crowd_await_success(crowd);
    crowd->stopping = true;
    for (size_t i = 0; i < PROCESSES; i++)
        require(test_wait(crowd->children[i]) == 0);
    return crowd->rounds;
}
