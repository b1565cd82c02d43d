/* A radix sort from the top bits down. Each pass splits the range that its keys really span, so that
 * sequential, strided and Snowflake keys take as few passes as random ones. */
#include "count/sort.h"

#include <string.h>

enum {
    MAX_BITS = 11,
    FEW = 24
};

/* `from` may be `to`. Quick where no pair is far from its place. */
static void insert_all(const idti_pair *from, idti_pair *to, size_t count) {
    for (size_t i = 0; i < count; i++) {
        idti_pair pair = from[i];
        size_t place = i;
        for (; place > 0 && to[place - 1].key > pair.key; place--)
            to[place] = to[place - 1];
        to[place] = pair;
    }
}

/* Returns the size of the largest bucket. Not inlined, so that the recursion does not stack up the table. */
[[gnu::noinline]] static size_t split(const idti_pair *from, idti_pair *to, size_t count, uint64_t low,
                                      unsigned shift, size_t buckets) {
    size_t places[1 << MAX_BITS], largest = 0;
    memset(places, 0, buckets * sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[(from[i].key - low) >> shift]++;
    for (size_t bucket = 0, next = 0; bucket < buckets; bucket++) {
        size_t size = places[bucket];
        largest = size > largest ? size : largest;
        places[bucket] = next;
        next += size;
    }
    for (size_t i = 0; i < count; i++) {
        idti_pair *place = &to[places[(from[i].key - low) >> shift]++];
        __builtin_prefetch(place + 4, 1); /* the bucket's next cache line */
        *place = from[i];
    }
    return largest;
}

/* A last pass has a few buckets for each pair. One before it leaves a few hundred pairs in each bucket, so
 * that it writes to fewer places at once and the last pass starts less often. */
static unsigned bits_to_split(size_t count) {
    unsigned bits = 65 - (unsigned)__builtin_clzll(count);
    if (bits > MAX_BITS + 2)
        bits -= MAX_BITS - 1;
    return bits < MAX_BITS ? bits : MAX_BITS;
}

/* The pairs are in `here`, and end up sorted in `there` if `move`, otherwise in `here`. */
static void sort(idti_pair *here, idti_pair *there, size_t count, bool move) {
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; count > FEW && i < count; i++) {
        low = here[i].key < low ? here[i].key : low;
        high = here[i].key > high ? here[i].key : high;
    }
    if (low >= high) {
        insert_all(here, move ? there : here, count);
        return;
    }
    unsigned span = 64 - (unsigned)__builtin_clzll(high - low), bits = bits_to_split(count);
    unsigned shift = span > bits ? span - bits : 0;
    if (split(here, there, count, low, shift, ((high - low) >> shift) + 1) <= FEW || shift == 0) {
        insert_all(there, move ? there : here, count);
        return;
    }
    for (size_t start = 0, end = 0; start < count; start = end) {
        uint64_t bucket = (there[start].key - low) >> shift;
        while (end < count && (there[end].key - low) >> shift == bucket)
            end++;
        sort(there + start, here + start, end - start, !move);
    }
}

void idti_sort_pairs(idti_pair *pairs, idti_pair *scratch, size_t count) {
    sort(pairs, scratch, count, false);
}
