/* Choosing the codecs. */
#include <idtally/source.h>

#include "text/kernels.h"

static idti_simd chosen;

idti_codecs idti_codec;

void idti_codec_choose(idti_simd level) {
    idti_codecs_add_portable(&idti_codec);
#if defined(__x86_64__)
    if (level >= IDTI_SIMD_SSSE3)
        idti_codecs_add_ssse3(&idti_codec);
    if (level >= IDTI_SIMD_AVX2)
        idti_codecs_add_avx2(&idti_codec);
    if (level >= IDTI_SIMD_AVX512)
        idti_codecs_add_avx512(&idti_codec);
#elif defined(__aarch64__)
    if (level >= IDTI_SIMD_NEON)
        idti_codecs_add_neon(&idti_codec);
#endif
    chosen = level;
}

/* Before the constructors of a statically linked host, which may make IDs. */
[[gnu::constructor(101)]] static void choose_best(void) {
    idti_codec_choose(idti_simd_best());
}

const char *idt_simd_level(void) {
    return idti_simd_name(chosen);
}
