/* Choosing the codecs. */
#include <idtally/source.h>

#include "text/kernels.h"

static idti_simd chosen;

void idti_codec_choose(idti_simd level) {
    idti_codecs_add_portable(&idti_codec);
    chosen = level;
}

const char *idt_simd_level(void) {
    return idti_simd_name(chosen);
}
