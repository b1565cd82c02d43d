/* Timing a row: calibration, interleaved rounds and threads. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "harness/settings.h"

enum {
    MAX_THREADS = 256,
    MAX_ROUNDS = 99
};

typedef struct contender {
    const bench_subject *subject;
    void *state;
    uint64_t count; /* per thread and round */
    uint64_t operations;
    double ns[MAX_ROUNDS];
} contender;

typedef struct runner {
    pthread_t thread;
    contender *contender;
    pthread_barrier_t *start;
    unsigned index;
    uint64_t began, ended, paused;
} runner;

static thread_local uint64_t paused_ns;

uint64_t bench_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t bench_random(uint64_t *state) {
    *state = *state * 0x5851f42d4c957f2d + 0x14057b7ef767814f;
    uint64_t mixed = (*state ^ *state >> 32) * 0xd6e8feb86659fd93;
    return mixed ^ mixed >> 32;
}

void bench_pause(void) {
    paused_ns -= bench_now_ns();
}

void bench_resume(void) {
    paused_ns += bench_now_ns();
}

void bench_await_next_millisecond(void) {
    bench_pause();
    struct timespec began, now;
    clock_gettime(CLOCK_REALTIME, &began);
    do
        clock_gettime(CLOCK_REALTIME, &now);
    while (now.tv_nsec / 1000000 == began.tv_nsec / 1000000);
    bench_resume();
}

static void read_clock(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    for (uint64_t i = 0; i < count; i++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        bench_keep(&now);
    }
}

const bench_subject bench_clock_gettime = {.name = "clock_gettime", .run = read_clock};

/* A round is too short for the scheduler to spread new threads by itself. */
static void pin_to_processor(unsigned index) {
    cpu_set_t allowed, chosen;
    bench_check(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    unsigned skip = index % (unsigned)CPU_COUNT(&allowed);
    size_t processor = 0;
    while (!CPU_ISSET(processor, &allowed) || skip--)
        processor++;
    CPU_ZERO(&chosen);
    CPU_SET(processor, &chosen);
    bench_check(sched_setaffinity(0, sizeof chosen, &chosen) == 0);
}

static void *run_once(void *argument) {
    runner *self = argument;
    if (self->start) {
        pin_to_processor(self->index);
        pthread_barrier_wait(self->start);
    }
    paused_ns = 0;
    self->began = bench_now_ns();
    self->contender->subject->run(self->contender->state, self->contender->count, self->index);
    self->ended = bench_now_ns();
    self->paused = paused_ns;
    return NULL;
}

/* Returns the ns per operation, and in `wall_ns` how long the round took with its pauses. */
static double run_round(contender *who, unsigned threads, uint64_t *wall_ns) {
    runner runners[MAX_THREADS] = {{.contender = who}};
    if (threads == 1) {
        run_once(runners);
    } else {
        pthread_barrier_t start;
        pthread_barrier_init(&start, NULL, threads);
        for (unsigned i = 0; i < threads; i++) {
            runners[i] = (runner){.contender = who, .start = &start, .index = i};
            bench_check(pthread_create(&runners[i].thread, NULL, run_once, &runners[i]) == 0);
        }
        for (unsigned i = 0; i < threads; i++)
            pthread_join(runners[i].thread, NULL);
        pthread_barrier_destroy(&start);
    }
    uint64_t began = UINT64_MAX, ended = 0, paused = UINT64_MAX;
    for (unsigned i = 0; i < threads; i++) {
        began = runners[i].began < began ? runners[i].began : began;
        ended = runners[i].ended > ended ? runners[i].ended : ended;
        paused = runners[i].paused < paused ? runners[i].paused : paused;
    }
    who->operations += who->count * threads;
    *wall_ns = ended - began;
    return (double)(*wall_ns - paused) / (double)(who->count * threads);
}

/* Finds the count that fills a round, which also warms the caches. */
static void calibrate(contender *who, unsigned threads, uint64_t step) {
    uint64_t round_ns = bench_chosen.round_ms * UINT64_C(1000000), wall_ns;
    for (who->count = step;; who->count *= wall_ns < round_ns / 32 ? 8 : 2) {
        run_round(who, threads, &wall_ns);
        if (wall_ns >= round_ns * 2 / 3)
            return;
    }
}

static int ascending(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static double median(contender *who, unsigned rounds) {
    qsort(who->ns, rounds, sizeof who->ns[0], ascending);
    return who->ns[rounds / 2];
}

void bench_measure(const bench_row *row) {
    unsigned threads = !row->threads ? 1 : bench_chosen.threads ? bench_chosen.threads : row->threads;
    char name[128];
    snprintf(name, sizeof name, row->threads ? "%s/%ut" : "%s", row->name, threads);
    if (!bench_wanted(name))
        return;

    contender contenders[1 + BENCH_MAX_PEERS] = {{.subject = &row->ours}};
    size_t count = 1;
    for (size_t i = 0; i < BENCH_MAX_PEERS; i++)
        if (row->peers[i].run)
            contenders[count++].subject = &row->peers[i];

    /* On a shared machine one round can take twice as long as the next, and a ratio has the noise of both. */
    unsigned rounds = bench_chosen.rounds ? bench_chosen.rounds : row->target > 0 ? 21 : 7;
    bench_progress(name, 0, rounds);
    for (contender *who = contenders; who < contenders + count; who++) {
        const bench_subject *subject = who->subject;
        who->state = subject->open ? subject->open(subject->argument, threads) : subject->argument;
        calibrate(who, threads, row->step ? row->step : 1);
    }
    for (unsigned round = 0; round < rounds; round++) {
        bench_progress(name, round + 1, rounds);
        uint64_t wall_ns;
        for (contender *who = contenders; who < contenders + count; who++)
            who->ns[round] = run_round(who, threads, &wall_ns);
    }

    contender *best = NULL;
    for (contender *who = contenders; who < contenders + count; who++) {
        if (who->subject->close)
            who->subject->close(who->state, who->operations);
        if (who != contenders && (!best || median(who, rounds) < median(best, rounds)))
            best = who;
    }
    bench_report(name, "ns", median(contenders, rounds), best ? best->subject->name : NULL,
                 best ? median(best, rounds) : 0, row->target);
}
