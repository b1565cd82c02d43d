#include "text/repeated.h"

#define EACH_64(bits)                                                                                        \
    { (long long)(bits), (long long)(bits), (long long)(bits), (long long)(bits) }
#define EACH_32(bits) EACH_64(0x0000000100000001ULL * (bits))
#define EACH_16(bits) EACH_64(0x0001000100010001ULL * (bits))
#define EACH_8(bits) EACH_64(0x0101010101010101ULL * (bits))

const idti_repeated_constants idti_repeated = {
    .x01 = EACH_8(0x01),
    .x06 = EACH_8(0x06),
    .x0a = EACH_8(0x0a),
    .x20 = EACH_8(0x20),
    .x30 = EACH_8(0x30),
    .x60 = EACH_8(0x60),
    .x61 = EACH_8(0x61),
    .x70 = EACH_8(0x70),
    .xc6 = EACH_8(0xc6),
    .xf0 = EACH_8(0xf0),
    .nibble_weights = EACH_16(0x0110),
    .second_digit_mask = EACH_16(0x1f00),
    .digit_weights = EACH_16(0x0120),
    .pair_weights = EACH_32(0x00010400),
};
