/* Buffers for testing code that reads and writes bytes. */
#ifndef IDT_TEST_BUFFERS_H
#define IDT_TEST_BUFFERS_H

#include <stddef.h>
#include <stdint.h>

/* `size` bytes, at most 64 KiB, that begin or end at a page that cannot be touched. Each `slot` from 0 to 3
 * is another buffer, valid until that slot is asked for again. */
void *test_guarded(size_t slot, size_t size, bool at_end);

/* `text` without its NUL, ending at such a page in slot 3. */
const char *test_guarded_text(const char *text);

void test_fill(void *bytes, size_t length, uint64_t *seed);

#endif
