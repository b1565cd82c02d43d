/* Memory for a large table that forked children share and that is read at random. */
#ifndef IDT_BASE_HUGE_H
#define IDT_BASE_HUGE_H

#include <stddef.h>

/* Zeroed, and on huge pages where the kernel grants them. Undo it with munmap. */
int idti_huge_map(size_t length, void **address);

#endif
