/* The entries of the Redis store's function table. The context is an idti_redis. */
#ifndef IDT_REDIS_FUNCTIONS_H
#define IDT_REDIS_FUNCTIONS_H

#include <idtally/custom_store.h>

int idti_redis_apply(void *context, const idt_store_part *part, uint64_t *rejects);
int idti_redis_totals(void *context, const idt_store_read *read);
int idti_redis_scan(void *context, idt_store_visit *visit, void *argument);
int idti_redis_rejects(void *context, uint64_t after, idt_store_reject *rejects, size_t capacity,
                       size_t *count);
int idti_redis_remove_rejects(void *context, const idt_store_reject *rejects, size_t count);
int idti_redis_lease_take(void *context, idt_store_lease *lease);
int idti_redis_lease_renew(void *context, const idt_store_lease *lease);
int idti_redis_reserve(void *context, const char *name, uint64_t floor, uint64_t count, uint64_t *last);

static inline int idti_redis_done(int status) {
    return status ? status : IDT_STORE_DONE;
}

#endif
