#include "text/repeated.h"

#define EACH_64(bits) {(long long)(bits), (long long)(bits), (long long)(bits), (long long)(bits)}
#define EACH_32(bits) EACH_64(0x0000000100000001ULL * (bits))
#define EACH_16(bits) EACH_64(0x0001000100010001ULL * (bits))
#define EACH_8(bits) EACH_64(0x0101010101010101ULL * (bits))

const idti_repeated_constants idti_repeated = {
    .x01 = EACH_8(0x01),
    .x20 = EACH_8(0x20),
    .x30 = EACH_8(0x30),
    .x57 = EACH_8(0x57),
    .x60 = EACH_8(0x60),
    .x70 = EACH_8(0x70),
    .nibble_weights = EACH_16(0x0110),
    .second_digit_mask = EACH_16(0x1f00),
    .digit_weights = EACH_16(0x0120),
    .pair_weights = EACH_32(0x00010400),
};
