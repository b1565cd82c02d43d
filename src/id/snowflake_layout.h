/* The arithmetic of a Snowflake layout that has been checked. */
#ifndef IDT_ID_SNOWFLAKE_LAYOUT_H
#define IDT_ID_SNOWFLAKE_LAYOUT_H

#include "base/status.h"
#include "id/snowflake.h"

static inline uint64_t idti_low_bits(uint32_t bits) {
    return (UINT64_C(1) << bits) - 1;
}

static inline uint32_t idti_time_shift(const idt_snowflake_layout *layout) {
    return layout->worker_bits + layout->sequence_bits;
}

static inline uint32_t idti_worker_shift(const idt_snowflake_layout *layout) {
    return layout->flags & IDT_SNOWFLAKE_SEQUENCE_FIRST ? 0 : layout->sequence_bits;
}

static inline uint32_t idti_sequence_shift(const idt_snowflake_layout *layout) {
    return layout->flags & IDT_SNOWFLAKE_SEQUENCE_FIRST ? layout->worker_bits : 0;
}

/* The first tick that does not fit. */
static inline uint64_t idti_end_tick(const idt_snowflake_layout *layout) {
    return UINT64_C(1) << layout->time_bits;
}

/* `unix_ms` is not before the epoch. */
static inline uint64_t idti_tick_at(const idt_snowflake_layout *layout, uint64_t unix_ms) {
    uint64_t since_epoch = unix_ms - layout->epoch_ms;
    return idti_likely(layout->tick_ms < 2) ? since_epoch : since_epoch / layout->tick_ms;
}

static inline uint64_t idti_tick_start(const idt_snowflake_layout *layout, uint64_t tick) {
    return layout->epoch_ms + tick * layout->tick_ms;
}

/* IDT_ERR_RANGE, naming the range, if `value` needs more than `bits`. */
int idti_snowflake_check_field(const char *name, uint32_t value, uint32_t bits);

#endif
