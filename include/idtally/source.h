/* Where IDs get their time and their random bits, and which instructions write them as text. */
#ifndef IDTALLY_SOURCE_H
#define IDTALLY_SOURCE_H

#include <stddef.h>
#include <stdint.h>

#include <idtally/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Drops the random bytes that every thread holds and reseeds OpenSSL from the kernel. Call it in a virtual
 * machine or process that was restored from a snapshot, before it makes IDs. A fork needs no such call. */
int idt_reseed(void);

/* For tests. Neither call may overlap another call into the library; NULL brings back the real source. The
 * function is called from any thread that needs it, and must not call the library. */

/* Returns Unix time in nanoseconds, and is asked for every ID or batch. The order of UUID v7, ULID and TypeID
 * starts afresh with each change of clock. Snowflake state remembers the times that it has seen, so give test
 * generators IDT_SNOWFLAKE_PRIVATE. */
typedef uint64_t idt_clock_function(void *context);
void idt_set_clock(idt_clock_function *now_ns, void *context);

/* Fills `bytes` and returns 1. Any other result fails the call that needed them with IDT_ERR_RANDOM. */
typedef int idt_random_function(void *context, void *bytes, size_t length);
void idt_set_random(idt_random_function *fill, void *context);

/* "portable", "ssse3", "avx2", "avx512" or "neon": the best that the processor has, or the lower one that the
 * environment variable IDT_SIMD names when the library is loaded. */
const char *idt_simd_level(void);

#ifdef __cplusplus
}
#endif
#endif
