/* What the parts of the harness share. */
#ifndef IDT_BENCH_SETTINGS_H
#define IDT_BENCH_SETTINGS_H

#include "harness/bench.h"

typedef struct bench_settings {
    unsigned threads; /* 0: each row's own */
    unsigned rounds;  /* 0: by whether the row has a target */
    unsigned round_ms;
    bool quick;
} bench_settings;

extern bench_settings bench_chosen;

void bench_progress(const char *name, unsigned round, unsigned rounds);

#endif
