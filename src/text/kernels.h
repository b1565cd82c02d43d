/* The codecs of each instruction set. See idti_codecs for what they do. */
#ifndef IDT_TEXT_KERNELS_H
#define IDT_TEXT_KERNELS_H

#include "base/status.h"
#include "text/codec.h"

#pragma GCC visibility push(hidden)

/* Where the two hex digits of each byte begin. */
static const uint8_t idti_hex_places[IDTI_ID_BYTES] = {0,  2,  4,  6,  9,  11, 14, 16,
                                                       19, 21, 24, 26, 28, 30, 32, 34};

/* One more than the value of each hex digit; 0 for other characters. */
extern const uint8_t idti_hex_values[256];

/* Name the cause of a malformed text, and return IDT_ERR_PARSE. */
[[gnu::cold]] int idti_hex_refuse(const char *text);
[[gnu::cold]] int idti_base32_refuse(const char *text, const idti_base32_dialect *dialect);

/* Each replaces the functions that its instruction set does better than the levels below. */
void idti_codecs_add_portable(idti_codecs *codecs);
void idti_codecs_add_ssse3(idti_codecs *codecs);
void idti_codecs_add_avx2(idti_codecs *codecs);
void idti_codecs_add_avx512(idti_codecs *codecs);
void idti_codecs_add_neon(idti_codecs *codecs);

#pragma GCC visibility pop

#endif
