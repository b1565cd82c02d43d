/* Makes allocations fail, in a program linked with $(FAILING_MEMORY), which wraps these functions. */
#ifndef IDT_TEST_FAILING_MEMORY_H
#define IDT_TEST_FAILING_MEMORY_H

#include <stddef.h>

/* This thread's allocations that succeed before all others fail; negative: all. */
static thread_local long allocations_left = -1;

static bool may_allocate(void) {
    return allocations_left < 0 || (allocations_left && allocations_left--);
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);

void *__wrap_malloc(size_t size) {
    return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *old, size_t size) {
    return may_allocate() ? __real_realloc(old, size) : NULL;
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return may_allocate() ? __real_aligned_alloc(alignment, size) : NULL;
}

#endif
