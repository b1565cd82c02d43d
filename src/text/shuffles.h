/* Tables that the 16-byte and 32-byte codecs share. In a shuffle, an index with its top bit set gives zero.
 *
 * Hex: characters 2 to 17 hold digits of the first 16 only, and characters 18 to 33 of the last 16, so each
 * half takes one shuffle. The characters at both ends are stored or loaded apart.
 *
 * Base32: the halves are characters 0 to 15 and 10 to 25. Two characters are 10 bits at an even offset, so
 * they lie within two bytes; eight characters are five bytes.
 */
#ifndef IDT_TEXT_SHUFFLES_H
#define IDT_TEXT_SHUFFLES_H

#include <stdint.h>

enum {
    NONE = 0x80,
    HEX_MIDDLE = 2,
    HEX_LAST_16 = 20,
    BASE32_LAST_16 = 10
};

/* clang-format off */
[[gnu::nonstring]] static const alignas(32) uint8_t hex_digits[32] = "0123456789abcdef0123456789abcdef";
static const alignas(32) uint8_t hex_spread[32] = {
    2, 3, 4, 5, 6, 7, NONE, 8, 9, 10, 11, NONE, 12, 13, 14, 15,
    NONE, 0, 1, 2, 3, NONE, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13};
static const alignas(32) uint8_t hex_hyphens[32] = {[6] = '-', [11] = '-', [16] = '-', [21] = '-'};
static const alignas(32) uint8_t hex_hyphen_mask[32] = {[6] = 0xff, [11] = 0xff, [16] = 0xff, [21] = 0xff};
static const alignas(32) uint8_t hex_gather[32] = {
    NONE, NONE, 0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 12, 13, 14, 15,
    1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, NONE, NONE};

/* The two bytes that hold each pair of characters, and the factor that moves the pair to their top. */
static const alignas(32) uint8_t base32_pairs[32] = {
    0, NONE, 2, 1, 3, 2, 4, 3, 5, 4, 7, 6, 8, 7, 9, 8,
    7, 6, 8, 7, 9, 8, 10, 9, 12, 11, 13, 12, 14, 13, 15, 14};
static const alignas(32) uint16_t base32_factors[16] = {
    64, 1, 4, 16, 64, 1, 4, 16,
    1, 4, 16, 64, 1, 4, 16, 64};
/* Puts characters in groups of eight that end with the text; then the groups' five bytes in their places. */
static const alignas(32) uint8_t base32_groups[32] = {
    NONE, NONE, NONE, NONE, NONE, NONE, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9,
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static const alignas(32) uint8_t base32_bytes[32] = {
    0, 12, 11, 10, 9, 8, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE,
    NONE, NONE, NONE, NONE, NONE, NONE, 4, 3, 2, 1, 0, 12, 11, 10, 9, 8};
/* Added to the values, it sets the top bit of a first character above 7. */
static const alignas(32) uint8_t base32_first_limit[32] = {0x78};
/* clang-format on */

#endif
