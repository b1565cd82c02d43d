/* The batch functions as loops, for a file that has defined these for one ID:
 *   void hex_write(id, text, separator)              bool hex_read(text, id)
 *   void base32_write(id, text, separator, dialect)  bool base32_read(text, id, dialect)
 * It is included after them, so that they are compiled into the loops with that file's instruction set.
 */
#ifndef IDT_TEXT_ONE_BY_ONE_H
#define IDT_TEXT_ONE_BY_ONE_H

static void hex_encode(const uint8_t *id, char *text) {
    hex_write(id, text, '\0');
}

static int hex_decode(const char *text, uint8_t *id) {
    return idti_likely(hex_read(text, id)) ? IDT_OK : idti_hex_refuse(text);
}

static void base32_encode(const uint8_t *id, char *text, const idti_base32_dialect *dialect) {
    base32_write(id, text, '\0', dialect);
}

static int base32_decode(const char *text, uint8_t *id, const idti_base32_dialect *dialect) {
    return idti_likely(base32_read(text, id, dialect)) ? IDT_OK : idti_base32_refuse(text, dialect);
}

static void hex_encode_many(const uint8_t *ids, size_t count, char separator, char *text) {
    for (size_t i = 0; i < count; i++)
        hex_write(ids + i * IDTI_ID_BYTES, text + i * (IDTI_HEX_LENGTH + 1), separator);
}

static size_t hex_decode_many(const char *text, size_t stride, size_t count, uint8_t *ids) {
    size_t done = 0;
    while (done < count && hex_read(text + done * stride, ids + done * IDTI_ID_BYTES))
        done++;
    return done;
}

static void base32_encode_many(const uint8_t *ids, size_t count, char separator, char *text, size_t stride,
                               const idti_base32_dialect *restrict dialect) {
    for (size_t i = 0; i < count; i++)
        base32_write(ids + i * IDTI_ID_BYTES, text + i * stride, separator, dialect);
}

static size_t base32_decode_many(const char *text, size_t stride, size_t count, uint8_t *ids,
                                 const idti_base32_dialect *restrict dialect) {
    size_t done = 0;
    while (done < count && base32_read(text + done * stride, ids + done * IDTI_ID_BYTES, dialect))
        done++;
    return done;
}

#define IDTI_CODECS_ONE_BY_ONE                                                                               \
    {hex_encode,      hex_decode,      base32_encode,      base32_decode,                                    \
     hex_encode_many, hex_decode_many, base32_encode_many, base32_decode_many}

#endif
