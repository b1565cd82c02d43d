#include "text/codec_checks.h"

#include <idtally/source.h>

static void the_best_level_is_in_use(void **) {
    assert_string_equal(idt_simd_level(), idti_simd_name(idti_simd_best()));
    assert_int_equal(setenv("IDT_SIMD", "no such level", 1), 0);
    idti_simd best = idti_simd_best();
    for (idti_simd level = IDTI_SIMD_PORTABLE; level < IDTI_SIMD_LEVELS; level++) {
        assert_int_equal(setenv("IDT_SIMD", idti_simd_name(level), 1), 0);
        assert_int_equal(idti_simd_best(), level < best ? level : best);
    }
}

static void every_level_agrees_with_the_models(void **) {
    unsetenv("IDT_SIMD");
    for (idti_simd level = IDTI_SIMD_PORTABLE; level <= idti_simd_best(); level++) {
        idti_codec_choose(level);
        print_message("level %s\n", idt_simd_level());
        check_codecs();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_level_is_in_use),
        cmocka_unit_test(every_level_agrees_with_the_models),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
