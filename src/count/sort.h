/* Sorting pairs by their 64-bit key. */
#ifndef IDT_COUNT_SORT_H
#define IDT_COUNT_SORT_H

#include <stddef.h>
#include <stdint.h>

typedef struct idti_pair {
    uint64_t key;
    uint64_t value;
} idti_pair;

/* Ascending, in time linear in `count`. `scratch` has room for as many. */
void idti_sort_pairs(idti_pair *pairs, idti_pair *scratch, size_t count);

#endif
