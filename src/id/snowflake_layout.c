/* Layouts, their presets, and IDs as parts. */
#include "id/snowflake_layout.h"

#include <inttypes.h>
#include <strings.h>

#include "base/options.h"

enum {
    LONGEST_TICK_MS = 60000
};

#define LAYOUT(...) {sizeof(idt_snowflake_layout), __VA_ARGS__}

static const struct {
    const char *name;
    idt_snowflake_layout layout;
} presets[] = {
    {"twitter", LAYOUT(1288834974657, 1, 41, 10, 12, 0)},
    {"discord", LAYOUT(1420070400000, 1, 42, 10, 12, 0)},
    {"instagram", LAYOUT(1314220021721, 1, 41, 13, 10, 0)},
    {"sonyflake", LAYOUT(1409529600000, 10, 39, 16, 8, IDT_SNOWFLAKE_SEQUENCE_FIRST)},
    {"sonyflake2", LAYOUT(1735689600000, 10, 39, 16, 8, IDT_SNOWFLAKE_SEQUENCE_FIRST)},
    {"mastodon", LAYOUT(0, 1, 48, 0, 16, 0)},
    {"javascript", LAYOUT(1735689600000, 1, 41, 5, 7, 0)},
};

const char *idt_snowflake_preset_name(size_t index) {
    return index < sizeof presets / sizeof presets[0] ? presets[index].name : NULL;
}

int idt_snowflake_preset(const char *name, idt_snowflake_layout *layout) {
    if (!name || !layout)
        return idti_fail_null("name or layout");
    for (size_t i = 0; idt_snowflake_preset_name(i); i++)
        if (strcasecmp(name, presets[i].name) == 0)
            return idti_result_write(layout, &presets[i].layout, sizeof *layout);
    return idti_fail(IDT_ERR_ARGUMENT, "the layouts are twitter, discord, instagram, sonyflake, sonyflake2, "
                                       "mastodon and javascript");
}

static inline int check_layout(const idt_snowflake_layout *layout) {
    if (layout->flags & ~(uint64_t)IDT_SNOWFLAKE_SEQUENCE_FIRST)
        return idti_fail(IDT_ERR_ARGUMENT, "unknown option: the layout's flags are %#" PRIx64, layout->flags);
    if (layout->tick_ms < 1 || layout->tick_ms > LONGEST_TICK_MS)
        return idti_fail(IDT_ERR_ARGUMENT, "tick_ms is %" PRIu32 ", not 1 to %d", layout->tick_ms,
                         LONGEST_TICK_MS);
    if (layout->epoch_ms >> 48)
        return idti_fail(IDT_ERR_ARGUMENT, "epoch_ms is not below 2^48: it counts milliseconds");
    if (layout->time_bits < 1 || layout->time_bits > 63 || layout->worker_bits > 32 ||
        layout->sequence_bits > 32 || layout->time_bits + idti_time_shift(layout) > 64)
        return idti_fail(IDT_ERR_ARGUMENT,
                         "the layout has %" PRIu32 "/%" PRIu32 "/%" PRIu32
                         " bits: time takes 1 to 63, worker "
                         "and sequence up to 32 each, and all of them up to 64",
                         layout->time_bits, layout->worker_bits, layout->sequence_bits);
    return IDT_OK;
}

/* Points `*layout` at a checked layout, copying only one from another release. */
static inline int resolve(const idt_snowflake_layout **layout, idt_snowflake_layout *copy) {
    if (!*layout) {
        *layout = &presets[0].layout;
        return IDT_OK;
    }
    if (idti_unlikely((*layout)->size != sizeof *copy)) {
        int status = idti_options_read(copy, sizeof *copy, *layout);
        if (status != IDT_OK)
            return status;
        *layout = copy;
    }
    return check_layout(*layout);
}

int idti_snowflake_layout_read(const idt_snowflake_layout *given, idt_snowflake_layout *layout) {
    int status = resolve(&given, layout);
    if (status == IDT_OK)
        *layout = *given;
    return status;
}

int idti_snowflake_check_field(const char *name, uint32_t value, uint32_t bits) {
    if (value <= idti_low_bits(bits))
        return IDT_OK;
    return idti_fail(IDT_ERR_RANGE,
                     "%s %" PRIu32 " is not in 0 to %" PRIu64 ", the range of its %" PRIu32 " bits", name,
                     value, idti_low_bits(bits), bits);
}

static inline int floor_of(const idt_snowflake_layout *layout, uint64_t unix_ms, uint64_t *id) {
    if (!id)
        return idti_fail_null("id");
    if (unix_ms < layout->epoch_ms)
        return idti_fail(IDT_ERR_RANGE, "the time %" PRIu64 " is before the epoch, %" PRIu64, unix_ms,
                         layout->epoch_ms);
    uint64_t tick = idti_tick_at(layout, unix_ms);
    if (tick >= idti_end_tick(layout))
        return idti_fail(IDT_ERR_RANGE, "the time %" PRIu64 " is past the end of the layout's epoch",
                         unix_ms);
    *id = tick << idti_time_shift(layout);
    return IDT_OK;
}

int idt_snowflake_compose(const idt_snowflake_layout *layout, uint64_t unix_ms, uint32_t worker,
                          uint32_t sequence, uint64_t *id) {
    idt_snowflake_layout copy;
    int status = resolve(&layout, &copy);
    if (status == IDT_OK)
        status = idti_snowflake_check_field("worker", worker, layout->worker_bits);
    if (status == IDT_OK)
        status = idti_snowflake_check_field("sequence", sequence, layout->sequence_bits);
    if (status == IDT_OK)
        status = floor_of(layout, unix_ms, id);
    if (status == IDT_OK)
        *id |= (uint64_t)worker << idti_worker_shift(layout) | (uint64_t)sequence
                                                                   << idti_sequence_shift(layout);
    return status;
}

int idt_snowflake_floor(const idt_snowflake_layout *layout, uint64_t unix_ms, uint64_t *id) {
    return idt_snowflake_compose(layout, unix_ms, 0, 0, id);
}

int idt_snowflake_ceiling(const idt_snowflake_layout *layout, uint64_t unix_ms, uint64_t *id) {
    idt_snowflake_layout copy;
    int status = resolve(&layout, &copy);
    if (status == IDT_OK)
        status = floor_of(layout, unix_ms, id);
    if (status == IDT_OK)
        *id |= idti_low_bits(idti_time_shift(layout));
    return status;
}

int idt_snowflake_decompose(const idt_snowflake_layout *layout, uint64_t id, uint64_t *unix_ms,
                            uint32_t *worker, uint32_t *sequence) {
    idt_snowflake_layout copy;
    int status = resolve(&layout, &copy);
    if (status != IDT_OK)
        return status;
    uint64_t tick = id >> idti_time_shift(layout);
    if (tick >= idti_end_tick(layout))
        return idti_fail(IDT_ERR_RANGE, "%" PRIu64 " is wider than the layout's %" PRIu32 " bits", id,
                         layout->time_bits + idti_time_shift(layout));
    if (((__uint128_t)tick * layout->tick_ms + layout->epoch_ms) >> 64)
        return idti_fail(IDT_ERR_RANGE, "the time in %" PRIu64 " does not fit in 64 bits of milliseconds",
                         id);
    if (unix_ms)
        *unix_ms = idti_tick_start(layout, tick);
    if (worker)
        *worker = (uint32_t)(id >> idti_worker_shift(layout) & idti_low_bits(layout->worker_bits));
    if (sequence)
        *sequence = (uint32_t)(id >> idti_sequence_shift(layout) & idti_low_bits(layout->sequence_bits));
    return IDT_OK;
}
