/* The codecs of each instruction set. See idti_codecs for what they do. */
#ifndef IDT_TEXT_KERNELS_H
#define IDT_TEXT_KERNELS_H

#include <stdbool.h>

#include "base/status.h"
#include "text/codec.h"

#pragma GCC visibility push(hidden)

/* Name the cause of a malformed text, and return IDT_ERR_PARSE. */
__attribute__((cold)) int idti_hex_refuse(const char *text);
__attribute__((cold)) int idti_base32_refuse(const char *text, const idti_base32_dialect *dialect);

/* Each replaces the functions that its instruction set does better than the levels below. */
void idti_codecs_add_portable(idti_codecs *codecs);
void idti_codecs_add_ssse3(idti_codecs *codecs);
void idti_codecs_add_avx2(idti_codecs *codecs);
void idti_codecs_add_avx512(idti_codecs *codecs);
void idti_codecs_add_neon(idti_codecs *codecs);

#pragma GCC visibility pop

#endif
