/* Numbers in bytes at any address. */
#ifndef IDT_BASE_BYTES_H
#define IDT_BASE_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t idti_load64(const void *bytes) {
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

static inline void idti_store64(void *bytes, uint64_t number) {
    memcpy(bytes, &number, sizeof number);
}

static inline uint64_t idti_load_big64(const void *bytes) {
    return be64toh(idti_load64(bytes));
}

static inline void idti_store_big64(void *bytes, uint64_t number) {
    idti_store64(bytes, htobe64(number));
}

#endif
