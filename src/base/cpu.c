#include "base/cpu.h"

#include <stdlib.h>
#include <string.h>

const char *idti_simd_name(idti_simd level) {
    static const char *const names[IDTI_SIMD_LEVELS] = {
        "portable",
#if defined(__x86_64__)
        "ssse3",
        "avx2",
        "avx512",
#elif defined(__aarch64__)
        "neon",
#endif
    };
    return names[level];
}

static idti_simd supported_level(void) {
#if defined(__x86_64__)
    /* These also check that the kernel saves the wide registers. */
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("ssse3"))
        return IDTI_SIMD_PORTABLE;
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2"))
        return IDTI_SIMD_SSSE3;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512vbmi"))
        return IDTI_SIMD_AVX2;
#endif
    return IDTI_SIMD_LEVELS - 1;
}

idti_simd idti_simd_best(void) {
    idti_simd best = supported_level();
    const char *wanted = getenv("IDT_SIMD");
    for (idti_simd level = IDTI_SIMD_PORTABLE; wanted && level < best; level++)
        if (strcmp(wanted, idti_simd_name(level)) == 0)
            return level;
    return best;
}
