/* The thread that flushes.
 *
 * Of all the flushers of a counter, the one that holds `flusher_lock` drains; the others try for that lock
 * once an interval. The fields below `lock` are guarded by it. The thread holds a reference to the counter
 * and the store, and whichever of it and idt_flusher_stop finishes last frees the flusher, so a stop that
 * times out leaves nothing dangling.
 */
#include <stdlib.h>

#include "base/deadline.h"
#include "base/fork.h"
#include "base/options.h"
#include "base/random.h"
#include "base/thread.h"
#include "count/counter_read.h"
#include "store/flush.h"
#include "store/store.h"

enum {
    WATCH_MS = 20 /* between looks at the buffer; writers do not wake us, as that would slow them */
};

struct idt_flusher {
    idt_counter *counter;
    idt_store *store;
    idt_flusher_options options;
    uint64_t forks;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool stopping, finished, abandoned;
    int status;
    char error[IDTI_ERROR_SIZE];
};

static void destroy(idt_flusher *flusher) {
    pthread_cond_destroy(&flusher->changed);
    pthread_mutex_destroy(&flusher->lock);
    free(flusher);
}

/* False once the flusher is told to stop. */
static bool sleep_until(idt_flusher *flusher, uint64_t deadline) {
    pthread_mutex_lock(&flusher->lock);
    while (!flusher->stopping && idti_condition_wait(&flusher->changed, &flusher->lock, deadline))
        continue;
    bool stopping = flusher->stopping;
    pthread_mutex_unlock(&flusher->lock);
    return !stopping;
}

static bool is_filling(const idt_flusher *flusher, uint64_t refused_before) {
    idti_census census;
    if (idti_counter_census(flusher->counter, &census) != IDT_OK || census.keys == 0)
        return false;
    return idti_census_bytes(&census) >= flusher->options.threshold_bytes ||
           atomic_load(&flusher->counter->state->refused_adds) != refused_before;
}

/* Half of the doubled wait is random, so that hosts that failed together do not return together. */
static uint64_t backoff_ms(const idt_flusher_options *options, unsigned failures) {
    uint64_t ms = (uint64_t)options->interval_ms << (failures < 31 ? failures : 31);
    ms = ms < options->max_backoff_ms ? ms : options->max_backoff_ms;
    uint32_t random = 0;
    idti_random_bytes(&random, sizeof random);
    return ms - (ms / 2 * random >> 32);
}

static void flush_until_stopped(idt_flusher *flusher, bool *draining) {
    idt_counter *counter = flusher->counter;
    uint64_t due = idti_deadline_in(flusher->options.interval_ms);
    uint64_t refused = atomic_load(&counter->state->refused_adds);
    for (unsigned failures = 0;;) {
        *draining = *draining || idti_presence_try(&counter->presence, &counter->state->flusher_lock);
        bool watching = *draining && failures == 0;
        uint64_t next_look = idti_deadline_in(WATCH_MS);
        if (!sleep_until(flusher, watching && next_look < due ? next_look : due))
            return;
        if (idti_monotonic_ns() < due && !is_filling(flusher, refused))
            continue;
        due = idti_deadline_in(flusher->options.interval_ms);
        *draining = *draining || idti_presence_try(&counter->presence, &counter->state->flusher_lock);
        if (!*draining)
            continue;
        int status = idt_counter_flush(counter, flusher->store);
        refused = atomic_load(&counter->state->refused_adds);
        failures = status == IDT_OK ? 0 : failures + 1;
        /* A stopped writer is no reason to keep the other lanes waiting. */
        if (failures && status != IDT_ERR_BUSY)
            due = idti_deadline_in(backoff_ms(&flusher->options, failures));
    }
}

static void *run(void *argument) {
    idt_flusher *flusher = argument;
    bool draining = false;
    flush_until_stopped(flusher, &draining);
    int status = idt_counter_flush(flusher->counter, flusher->store);
    snprintf(flusher->error, sizeof flusher->error, "%s", idt_last_error());
    if (draining)
        idti_release(&flusher->counter->state->flusher_lock, 0); /* pairs with idti_presence_try */
    idti_store_release(flusher->store);
    idti_counter_release(flusher->counter);

    pthread_mutex_lock(&flusher->lock);
    flusher->status = status;
    flusher->finished = true;
    bool abandoned = flusher->abandoned;
    pthread_cond_signal(&flusher->changed);
    pthread_mutex_unlock(&flusher->lock);
    if (abandoned)
        destroy(flusher);
    return NULL;
}

int idt_flusher_start(idt_counter *counter, idt_store *store, const idt_flusher_options *options,
                      idt_flusher **flusher) {
    if (!flusher)
        return idti_fail_null("flusher");
    *flusher = NULL;
    idt_flusher_options chosen;
    int status = idti_options_read(&chosen, sizeof chosen, options);
    if (status != IDT_OK || (status = idti_flush_pair(counter, store)) != IDT_OK)
        return status;
    chosen.interval_ms = chosen.interval_ms ? chosen.interval_ms : 1000;
    chosen.threshold_bytes = chosen.threshold_bytes ? chosen.threshold_bytes : counter->max_bytes / 16;
    chosen.stop_timeout_ms = chosen.stop_timeout_ms ? chosen.stop_timeout_ms : 5000;
    chosen.max_backoff_ms = chosen.max_backoff_ms ? chosen.max_backoff_ms : 10000;

    idt_flusher *made = malloc(sizeof *made);
    if (!made)
        return idti_fail_memory();
    *made = (idt_flusher){.counter = counter, .store = store, .options = chosen, .forks = idti_forks};
    pthread_mutex_init(&made->lock, NULL);
    idti_condition_init(&made->changed);
    idti_counter_retain(counter);
    idti_store_retain(store);
    if ((status = idti_thread_start(&made->thread, run, made)) == IDT_OK) {
        *flusher = made;
        return IDT_OK;
    }
    idti_store_release(store);
    idti_counter_release(counter);
    destroy(made);
    return status;
}

int idt_flusher_stop(idt_flusher *flusher) {
    if (!flusher)
        return IDT_OK;
    if (flusher->forks != idti_forks) {
        idti_store_release(flusher->store); /* the counter forgot the thread's reference at the fork */
        free(flusher);
        return idti_fail(IDT_ERR_FORKED, "the flusher belongs to the parent process; start one in the child");
    }
    uint32_t timeout_ms = flusher->options.stop_timeout_ms;
    uint64_t deadline = idti_deadline_in(timeout_ms);
    pthread_t thread = flusher->thread;
    pthread_mutex_lock(&flusher->lock);
    flusher->stopping = true;
    pthread_cond_signal(&flusher->changed);
    while (!flusher->finished && idti_condition_wait(&flusher->changed, &flusher->lock, deadline))
        continue;
    bool abandoned = flusher->abandoned = !flusher->finished;
    pthread_mutex_unlock(&flusher->lock);
    if (abandoned) {
        pthread_detach(thread);
        return idti_fail(IDT_ERR_TIMEOUT, "the last flush did not end within %u ms; its counts still wait",
                         timeout_ms);
    }
    pthread_join(thread, NULL);
    int status = flusher->status == IDT_OK ? IDT_OK : idt_set_error(flusher->status, flusher->error);
    destroy(flusher);
    return status;
}
