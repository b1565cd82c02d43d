#include "harness/workload.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const bench_pattern_names[BENCH_PATTERNS] = {"random", "sequential", "strided", "snowflake"};

uint32_t *bench_zipf(uint32_t range, double exponent, size_t count, uint64_t seed) {
    uint32_t *draws = malloc(count * sizeof *draws);
    double *sums = malloc(range * sizeof *sums), sum = 0;
    bench_check(draws && sums);
    for (uint32_t i = 0; i < range; i++)
        sums[i] = sum += pow(i + 1.0, -exponent);
    /* Ascending draws take one pass over the sums; then they are shuffled. */
    uint32_t drawn = 0;
    for (size_t i = 0; i < count; i++) {
        double point = ((double)i + (double)(bench_random(&seed) >> 11) * 0x1p-53) / (double)count * sum;
        while (drawn + 1 < range && sums[drawn] <= point)
            drawn++;
        size_t other = bench_random(&seed) % (i + 1);
        draws[i] = other < i ? draws[other] : drawn;
        draws[other] = drawn;
    }
    free(sums);
    return draws;
}

const char *bench_size_name(uint64_t size) {
    static char name[24];
    uint64_t unit = size % 1000 ? 1 : size % 1000000 ? 1000 : 1000000;
    snprintf(name, sizeof name, "%llu%s", (unsigned long long)(size / unit),
             unit == 1      ? ""
             : unit == 1000 ? "k"
                            : "M");
    return name;
}

size_t bench_heap_bytes(void) {
#ifdef __GLIBC__
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#else
    return 0;
#endif
}

const bench_view *bench_trace(const char *row, size_t *count) {
    static bench_view *views;
    static size_t rows;
    static char *text;
    const char *path = getenv("IDT_TRACE");
    if (!path || !*path) {
        bench_skip(row, "IDT_TRACE names no trace");
        return NULL;
    }
    if (!views) {
        FILE *file = fopen(path, "re");
        size_t bytes = 0;
        bench_check(file && getdelim(&text, &bytes, '\0', file) > 0);
        fclose(file);
        bench_check((views = malloc(bytes / 4 * sizeof *views)));
        char *rest;
        strtok_r(text, "\r\n", &rest);
        for (char *line; (line = strtok_r(NULL, "\r\n", &rest));) {
            const char *seconds = strsep(&line, "\t"), *key = strsep(&line, "\t");
            bench_check(key && line);
            views[rows++] =
                (bench_view){strtoull(seconds, NULL, 10) * 1000, key, line, strlen(key), strlen(line)};
        }
        bench_check(rows > 0);
    }
    *count = rows;
    return views;
}
