#include "base/clock.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/deadline.h"

thread_local idti_per_thread idti_this_thread;

static struct {
    idt_clock_function *now_ns;
    void *context;
    bool uncached;
} replacement;

void idti_sleep_fully(uint64_t ns) {
    for (struct timespec left = idti_timespec(ns); nanosleep(&left, &left) != 0 && errno == EINTR;)
        continue;
}

void idti_clock_replace(idt_clock_function *now_ns, void *context, bool cached) {
    replacement.now_ns = now_ns;
    replacement.context = context;
    replacement.uncached = now_ns && !cached;
    idti_sleep_fully(IDTI_NS_PER_MS); /* no thread's cache outlasts this */
}

uint64_t idti_clock_ns(void) {
    return replacement.now_ns ? replacement.now_ns(replacement.context) : idti_read_ns(CLOCK_REALTIME);
}

#ifdef __x86_64__

enum {
    SLACK_NS = 10000,       /* for a counter that is read out of order, or on another core */
    SAMPLE_NS = 2000000,    /* the least time to measure the counter's rate over */
    RECHECK_MS = 1000,      /* a machine can move to a host with another rate, or give up the counter */
    RATE_FRACTION_BITS = 16 /* of cycles per nanosecond */
};

/* Each thread measures the rate for itself. */
typedef struct cycle_rate {
    uint64_t per_ns;                 /* never above the true rate; 0 while unknown */
    uint64_t since_ns, since_cycles; /* where the running measurement began */
    uint64_t checked_ms;
} cycle_rate;

static thread_local cycle_rate thread_rate;
/* The last rate measured, for a new thread to start with. Relaxed: it guards nothing else. */
static _Atomic uint64_t known_rate;

/* The kernel keeps time by the counter only while it is steady and agrees between cores. */
static bool kernel_trusts_counter(uint64_t now_ms) {
    /* The time of the last look, and the answer in the lowest bit. Relaxed: it guards nothing else. */
    static _Atomic uint64_t last_look;
    uint64_t look = atomic_load_explicit(&last_look, memory_order_relaxed);
    if (look && now_ms + RECHECK_MS - (look >> 1) < UINT64_C(2) * RECHECK_MS)
        return look & 1;
    char name[8];
    int cause = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY | O_CLOEXEC);
    bool trusted = fd >= 0 && read(fd, name, sizeof name) == 4 && memcmp(name, "tsc\n", 4) == 0;
    if (fd >= 0)
        close(fd);
    pthread_setcancelstate(cancel_state, NULL);
    errno = cause;
    atomic_store_explicit(&last_look, now_ms << 1 | trusted, memory_order_relaxed);
    return trusted;
}

/* The cycles are counted inside the span of time that they are divided by, so an interruption between two
 * readings can only make the rate too low, which shortens the cache's life. */
static void learn_rate(cycle_rate *rate, uint64_t cycles_before, uint64_t now_ms) {
    rate->checked_ms = now_ms;
    if (!kernel_trusts_counter(now_ms)) {
        rate->per_ns = rate->since_ns = 0;
        return;
    }
    uint64_t raw_ns = idti_read_ns(CLOCK_MONOTONIC_RAW);
    if (rate->since_ns) {
        if (raw_ns - rate->since_ns < SAMPLE_NS)
            return;
        double per_ns = (double)(cycles_before - rate->since_cycles) / (double)(raw_ns - rate->since_ns);
        /* A suspend stops the raw clock and may reset the counter or let it run: never take a sudden rise. */
        uint64_t measured = per_ns < 10 ? (uint64_t)(per_ns * (1 << RATE_FRACTION_BITS)) : 0;
        bool sudden = rate->per_ns && measured > rate->per_ns + rate->per_ns / 64;
        rate->per_ns = sudden ? 0 : measured;
        atomic_store_explicit(&known_rate, rate->per_ns, memory_order_relaxed);
    } else {
        rate->per_ns = atomic_load_explicit(&known_rate, memory_order_relaxed);
    }
    rate->since_ns = raw_ns;
    __builtin_ia32_lfence();
    rate->since_cycles = __builtin_ia32_rdtsc();
}

uint64_t idti_clock_refresh(void) {
    idti_clock_cache *cache = &idti_this_thread.clock;
    cycle_rate *rate = &thread_rate;
    bool counting = rate->since_ns != 0;
    uint64_t cycles = counting ? __builtin_ia32_rdtsc() : 0;
    uint64_t now_ns = idti_clock_ns(), now_ms = now_ns / IDTI_NS_PER_MS;
    cache->good_for = 0;
    if (replacement.uncached)
        return now_ms;
    if (now_ms - rate->checked_ms >= (rate->per_ns ? RECHECK_MS : 1))
        learn_rate(rate, cycles, now_ms);
    /* The eighth that is left out covers slewing, which the kernel holds to about a tenth. */
    uint64_t left_ns = IDTI_NS_PER_MS - now_ns % IDTI_NS_PER_MS;
    if (counting && left_ns > SLACK_NS)
        *cache = (idti_clock_cache){now_ms, cycles,
                                    (left_ns - SLACK_NS) * 7 / 8 * rate->per_ns >> RATE_FRACTION_BITS};
    return now_ms;
}

#else

uint64_t idti_clock_refresh(void) {
    return idti_clock_ns() / IDTI_NS_PER_MS;
}

#endif
