/* The benchmark harness. A program calls bench_start, measures rows, and returns bench_finish().
 *
 * A row is one routine of ours beside its peers. They run in turn, round after round, and the row shows each
 * one's median and the ratio of the fastest peer's time to ours. With several threads, the time is the wall
 * time divided by the operations of all of them.
 */
#ifndef IDT_BENCH_H
#define IDT_BENCH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bench_subject {
    const char *name; /* of a peer */
    /* Does `count` operations. Every thread of the row calls it. */
    void (*run)(void *state, uint64_t count, unsigned thread);
    /* Optional and not timed. `open` turns `argument` into the state, which otherwise is `argument` itself;
     * `close` gets the number of operations done, to check sums against. */
    void *(*open)(void *argument, unsigned threads);
    void (*close)(void *state, uint64_t operations);
    void *argument;
} bench_subject;

enum {
    BENCH_MAX_PEERS = 5
};

/* For a row named after another with "/floor", whose peer does only the unavoidable work: within 20%. */
#define BENCH_FLOOR_TARGET (1 / 1.2)

typedef struct bench_row {
    const char *name; /* "area/routine/case" */
    bench_subject ours;
    bench_subject peers[BENCH_MAX_PEERS];
    double target;    /* the ratio to reach; 0 for none */
    unsigned threads; /* 0: not concurrent. Otherwise the default, which --threads replaces */
    uint64_t step;    /* `count` is a multiple of this, such as a batch size; 0 means 1 */
} bench_row;

void bench_start(int argc, char **argv);
void bench_measure(const bench_row *row);
int bench_finish(void);

/* For figures that a program measures itself, such as a percentile or bytes per key. Lower is better.
 * `peer_name` may be NULL. Ask bench_wanted before the work. */
bool bench_wanted(const char *name);
void bench_report(const char *name, const char *unit, double ours, const char *peer_name, double peer,
                  double target);
void bench_skip(const char *name, const char *reason);

/* `quick` under --quick, which checks results and not times; otherwise `full`. */
uint64_t bench_scale(uint64_t quick, uint64_t full);

/* Inside `run`: leave the time between the two calls out. */
void bench_pause(void);
void bench_resume(void);
/* Not timed. It spins, since a processor that has slept starts cold and the peer's does not. */
void bench_await_next_millisecond(void);

uint64_t bench_now_ns(void);
uint64_t bench_random(uint64_t *state);

/* Sorts the samples and reports their 50th, 99th and 99.9th percentile as <name>/p50 and so on. */
void bench_report_latency(const char *name, uint32_t *samples_ns, size_t count);

/* A new path ending in `name`, in a folder that bench_finish removes. */
const char *bench_path(const char *name);

/* A peer for anything that needs the time. */
extern const bench_subject bench_clock_gettime;

/* A wrong result ends the program. */
#define bench_check(condition) ((condition) ? (void)0 : bench_abort(#condition, __FILE__, __LINE__))
[[noreturn, gnu::cold]] void bench_abort(const char *condition, const char *file, int line);

/* The compiler must produce this value, or what this pointer points to. */
#define bench_keep(value) __asm__ volatile("" : : "r"(value) : "memory")

#ifdef __cplusplus
}
#endif
#endif
