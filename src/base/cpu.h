/* Which vector instructions the library uses. */
#ifndef IDT_BASE_CPU_H
#define IDT_BASE_CPU_H

/* Each level includes those below it. */
typedef enum idti_simd {
    IDTI_SIMD_PORTABLE,
#if defined(__x86_64__)
    IDTI_SIMD_SSSE3,
    IDTI_SIMD_AVX2,   /* with BMI1 and BMI2 */
    IDTI_SIMD_AVX512, /* F, BW, VL and VBMI */
#elif defined(__aarch64__)
    IDTI_SIMD_NEON,
#endif
    IDTI_SIMD_LEVELS
} idti_simd;

/* The best level that the processor has and IDT_SIMD allows. */
idti_simd idti_simd_best(void);

const char *idti_simd_name(idti_simd level);

#endif
