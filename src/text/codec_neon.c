/* The codecs with NEON, whose table lookups take up to 64 bytes. */
#include <arm_neon.h>

#include "text/kernels.h"
#include "text/shuffles.h"

static inline uint8x16_t load(const void *bytes) {
    return vld1q_u8(bytes);
}

static inline void store(void *bytes, uint8x16_t vector) {
    vst1q_u8(bytes, vector);
}

static inline uint8x16_t shuffle(uint8x16_t bytes, const uint8_t *order) {
    return vqtbl1q_u8(bytes, load(order));
}

/* Through a table of 128 that holds one more than each value, and nothing below '0': 0xff for no digit. */
static inline uint8x16_t values_of(uint8x16_t characters, const uint8_t *table) {
    uint8x16_t decimal = vqtbl1q_u8(load(table + 0x30), characters - 0x30);
    return vqtbx4q_u8(decimal, vld1q_u8_x4(table + 0x40), characters - 0x40) - 1;
}

static inline void hex_write(const uint8_t *id, char *text, char separator) {
    uint8x16_t bytes = load(id);
    uint8x16_t high = vqtbl1q_u8(load(hex_digits), bytes >> 4),
               low = vqtbl1q_u8(load(hex_digits), bytes & 15);
    uint8x16_t front = vzip1q_u8(high, low), back = vzip2q_u8(high, low);
    store(text, front);
    store(text + HEX_LAST_16, back);
    store(text + HEX_MIDDLE, vqtbx1q_u8(load(hex_hyphens), front, load(hex_spread)));
    store(text + HEX_MIDDLE + 16, vqtbx1q_u8(load(hex_hyphens + 16), back, load(hex_spread + 16)));
    text[IDTI_HEX_LENGTH] = separator;
}

static inline bool hex_read(const char *text, uint8_t *id) {
    uint8x16_t left = load(text + HEX_MIDDLE), right = load(text + HEX_MIDDLE + 16);
    uint8x16_t front = values_of(vqtbx1q_u8(load(text), left, load(hex_gather)), idti_hex_values);
    uint8x16_t back =
        values_of(vqtbx1q_u8(load(text + HEX_LAST_16), right, load(hex_gather + 16)), idti_hex_values);
    uint8x16_t wrong = (front | back) >> 4 | ((left ^ '-') & load(hex_hyphen_mask)) |
                       ((right ^ '-') & load(hex_hyphen_mask + 16));
    if (vmaxvq_u32(vreinterpretq_u32_u8(wrong)))
        return false;
    store(id, vsliq_n_u8(vuzp2q_u8(front, back), vuzp1q_u8(front, back), 4));
    return true;
}

static inline uint8x16_t base32_half(uint8x16_t bytes, size_t half, const idti_base32_dialect *dialect) {
    uint16x8_t pairs =
        vreinterpretq_u16_u8(shuffle(bytes, base32_pairs + 16 * half)) * vld1q_u16(base32_factors + 8 * half);
    uint8x16_t values = vreinterpretq_u8_u16(pairs >> 11 | (pairs << 2 & 0x1f00));
    return vqtbl2q_u8(vld1q_u8_x2((const uint8_t *)dialect->digits), values);
}

static inline void base32_write(const uint8_t *id, char *text, char separator,
                                const idti_base32_dialect *dialect) {
    uint8x16_t front = base32_half(load(id), 0, dialect), back = base32_half(load(id), 1, dialect);
    store(text, front);
    store(text + BASE32_LAST_16, back);
    text[IDTI_BASE32_LENGTH] = separator;
}

/* Each step puts the first of two neighbours above the second. */
static inline uint8x16_t base32_pack(uint8x16_t values, size_t half) {
    uint16x8_t twos = vreinterpretq_u16_u8(values);
    uint32x4_t fours = vreinterpretq_u32_u16(vsliq_n_u16(twos >> 8, twos, 5) & 0x3ff);
    uint64x2_t eights = vreinterpretq_u64_u32(vsliq_n_u32(fours >> 16, fours, 10) & 0xfffff);
    return shuffle(vreinterpretq_u8_u64(vsliq_n_u64(eights >> 32, eights, 20)), base32_bytes + 16 * half);
}

static inline bool base32_read(const char *text, uint8_t *id, const idti_base32_dialect *dialect) {
    uint8x16_t front = values_of(load(text), dialect->values);
    uint8x16_t back = values_of(load(text + BASE32_LAST_16), dialect->values);
    if (vmaxvq_u8(vqaddq_u8(front, load(base32_first_limit)) | back) > INT8_MAX)
        return false;
    store(id, base32_pack(shuffle(front, base32_groups), 0) | base32_pack(back, 1));
    return true;
}

#include "text/one_by_one.h"

void idti_codecs_add_neon(idti_codecs *codecs) {
    *codecs = (idti_codecs)IDTI_CODECS_ONE_BY_ONE;
}
