/* Runs the AVX-512 codecs on any processor, with SIMDe's portable forms of the instructions. */
#include "support/test.h"

/* Debian's SIMDe clashes with clang's own headers. */
#if __has_include(<simde/x86/avx512.h>) && defined(__x86_64__) && !defined(__clang__)
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* SIMDe 0.7.4 gives this alias the wrong parameters. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

#define idti_codecs_add_avx512 add_emulated_avx512
#include "text/codec_avx512.c"
#include "text/codec_checks.h"

static void the_avx512_codecs_agree_with_the_models(void **) {
    idti_codec_choose(IDTI_SIMD_PORTABLE);
    add_emulated_avx512(&idti_codec);
    check_codecs();
}
#else
static void the_avx512_codecs_agree_with_the_models(void **) {
    skip();
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_avx512_codecs_agree_with_the_models)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
