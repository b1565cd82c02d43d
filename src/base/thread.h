/* The threads that the library starts on request. */
#ifndef IDT_BASE_THREAD_H
#define IDT_BASE_THREAD_H

#include <pthread.h>
#include <stdint.h>

/* Starts a thread with every signal blocked, so that the host's handlers never run on it. */
int idti_thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

/* A condition whose deadlines are idti_monotonic_ns() times. Waiting returns false once that has passed. */
void idti_condition_init(pthread_cond_t *condition);
bool idti_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns);

#endif
