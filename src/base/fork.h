/* Telling, without a system call, whether a handle was made in this process. */
#ifndef IDT_BASE_FORK_H
#define IDT_BASE_FORK_H

#include <stdint.h>

/* The forks between the first caller of idti_forks_watch and this process. Written only while a child has
 * one thread. */
[[gnu::visibility("hidden")]] extern uint64_t idti_forks;

int idti_forks_watch(void);

#endif
