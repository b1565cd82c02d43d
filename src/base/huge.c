#include "base/huge.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/status.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1; older kernels refuse it, which costs only speed */
#endif

#define HUGE_PAGE ((size_t)2 << 20)

int idti_huge_map(size_t length, void **address) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    length = (length + page - 1) / page * page;
    char *room = mmap(NULL, length + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return idti_fail_errno("map", "memory");
    size_t gap = -(uintptr_t)room % HUGE_PAGE;
    char *start =
        mmap(room + gap, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (start == MAP_FAILED) {
        int status = idti_fail_errno("map", "memory");
        munmap(room, length + HUGE_PAGE);
        return status;
    }
    if (gap)
        munmap(room, gap);
    munmap(start + length, HUGE_PAGE - gap);

    /* Shared memory gets huge pages only on this request, and only where a small page exists already. */
    size_t whole = length / HUGE_PAGE * HUGE_PAGE;
    for (size_t offset = 0; offset < whole; offset += HUGE_PAGE)
        start[offset] = 0;
    madvise(start, whole, MADV_COLLAPSE);
    *address = start;
    return IDT_OK;
}
