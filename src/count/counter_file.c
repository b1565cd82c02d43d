/* The counter's file: its layout, making one, and telling a sound one from all else. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/processor.h"
#include "base/random.h"
#include "base/region.h"
#include "count/counter_arena.h"
#include "count/counter_read.h"

[[gnu::nonstring]] static const char MAGIC[16] = "idtally counter\n";

#define MIN_BYTES (UINT64_C(1) << 20)
#define DEFAULT_BYTES (UINT64_C(1) << 30)
#define MAX_BYTES (UINT64_C(1) << 40)

static_assert(sizeof(idti_counter_state) <= IDTI_CHAINS_OFFSET - IDTI_STATE_OFFSET,
              "the state fits its page");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

/* See idt_counter.number_base. */
__extension__ static const struct {
    uint8_t identity[IDTI_STATE_OFFSET];
    idti_counter_state state;
} NO_NUMBERS = {.state = {.lane_count = 0, .spread = true, .homes = {[0 ... IDTI_HOMES - 1] = UINT16_MAX}}};

typedef struct layout {
    uint32_t units;
    uint32_t lane_limit;
    uint64_t owners, lanes;  /* offsets */
    uint64_t starting_bytes; /* what a new file has: up to the unit of the first lane */
    uint32_t first_unit;
} layout;

static uint64_t round_up(uint64_t value, uint64_t step) {
    return (value + step - 1) / step * step;
}

/* A file has twice the units that adds may use, since counts that are put back after a reboot fall into other
 * tables and may need more room than they had. */
static layout layout_for(uint64_t max_bytes, bool is_file) {
    uint32_t usable = (uint32_t)(max_bytes / IDTI_UNIT);
    layout plan = {.units = is_file ? 2 * usable : usable};
    plan.lane_limit = usable < IDTI_MAX_LANES ? usable : IDTI_MAX_LANES;
    plan.owners = IDTI_CHAINS_OFFSET + plan.lane_limit * sizeof(idti_word);
    plan.lanes =
        round_up(plan.owners + plan.units * sizeof(uint16_t), 4096) + 1024; /* see IDTI_CHAINS_OFFSET */
    plan.starting_bytes = round_up(plan.lanes + sizeof(idti_lane), IDTI_UNIT);
    plan.first_unit =
        (uint32_t)(round_up(plan.lanes + plan.lane_limit * sizeof(idti_lane), IDTI_UNIT) / IDTI_UNIT);
    return plan;
}

static uint64_t checksum_of(const idti_counter_identity *identity) {
    return idti_hash_bytes(identity, offsetof(idti_counter_identity, checksum), 0);
}

int idti_counter_boot(uint64_t *boot) {
    uint8_t id[16];
    int status = idti_boot_id(id);
    *boot = status == IDT_OK ? idti_hash_bytes(id, sizeof id, 0) : 0;
    return status;
}

static int write_at(int fd, const void *bytes, size_t length, off_t offset) {
    return pwrite(fd, bytes, length, offset) == (ssize_t)length ? IDT_OK
                                                                : idti_fail_errno("write", "the file");
}

static int write_empty_state(int fd, const layout *plan) {
    idti_counter_state state = {.lane_count = 1};
    int status = idti_random_bytes(&state.life, sizeof state.life);
    if (status == IDT_OK)
        status = idti_region_reserve(fd, 0, plan->starting_bytes);
    return status == IDT_OK ? write_at(fd, &state, sizeof state, IDTI_STATE_OFFSET) : status;
}

static int fill(int fd, void *context) {
    const idt_counter_options *options = context;
    idti_counter_identity identity = {.format = IDTI_COUNTER_FORMAT,
                                      .key_kind = options->key_kind,
                                      .max_bytes = options->max_bytes ? options->max_bytes : DEFAULT_BYTES};
    memcpy(identity.magic, MAGIC, sizeof MAGIC);
    layout plan = layout_for(identity.max_bytes, options->path);
    uint64_t random[2] = {0, 0}, boot = 0;
    int status = idti_random_bytes(random, sizeof random);
    if (status == IDT_OK && options->path)
        status = idti_counter_boot(&boot);
    identity.seed = random[0] | UINT64_C(1) << 63 | 1; /* number keys are multiplied by it */
    identity.id = random[1];
    identity.checksum = checksum_of(&identity);
    identity.boot = boot;
    if (status == IDT_OK)
        status = write_empty_state(fd, &plan);
    return status == IDT_OK ? write_at(fd, &identity, sizeof identity, 0) : status;
}

static int check_identity(const idt_counter *counter, const idt_counter_options *options,
                          idti_counter_identity *identity) {
    ssize_t length = pread(counter->fd, identity, sizeof *identity, 0);
    if (length < 0)
        return idti_fail_errno("read", "the counter's file");
    if (length < (ssize_t)sizeof MAGIC || memcmp(identity->magic, MAGIC, sizeof MAGIC) != 0)
        return idti_fail(IDT_ERR_FILE, "%s is %snot an idtally counter", options->path,
                         length ? "" : "empty, and ");
    if (length < (ssize_t)sizeof *identity)
        return idti_counter_damaged(counter, "length");
    if (identity->format > IDTI_COUNTER_FORMAT)
        return idti_fail(IDT_ERR_FILE, "%s has the newer format %u; idtally %s reads format %d",
                         options->path, identity->format, IDT_VERSION, IDTI_COUNTER_FORMAT);
    if (identity->checksum != checksum_of(identity) || identity->key_kind > IDT_KEY_TEXT ||
        identity->max_bytes < MIN_BYTES || identity->max_bytes > MAX_BYTES ||
        identity->name[IDTI_NAME_SIZE - 1])
        return idti_counter_damaged(counter, "header");
    if (identity->key_kind != options->key_kind && !(options->flags & IDT_COUNTER_EXISTING))
        return idti_fail(IDT_ERR_FILE, "%s has another key kind: %s keys, not %s keys", options->path,
                         idti_key_kind_name(identity->key_kind), idti_key_kind_name(options->key_kind));
    return IDT_OK;
}

static int check_length(const idt_counter *counter, uint64_t needed) {
    struct stat file;
    if (fstat(counter->fd, &file) != 0)
        return idti_fail_errno("read", "the counter's file");
    return (uint64_t)file.st_size < needed ? idti_counter_damaged(counter, "length") : IDT_OK;
}

int idti_counter_map(idt_counter *counter, const idt_counter_options *options) {
    if (options->max_bytes && (options->max_bytes < MIN_BYTES || options->max_bytes > MAX_BYTES))
        return idti_fail(IDT_ERR_ARGUMENT, "max_bytes must be from 1 MiB to 1 TiB, not %llu",
                         (unsigned long long)options->max_bytes);
    int status = idti_region_open(options->path, 0, options->flags & IDT_COUNTER_EXISTING ? NULL : fill,
                                  (void *)options, &counter->fd);
    if (status != IDT_OK)
        return status;
    /* Every process must find the same saved file, whatever its folder or the link that it came by. */
    if (options->path && !(counter->path = realpath(options->path, NULL)))
        return idti_fail_errno("resolve", options->path);

    idti_counter_identity identity;
    if ((status = check_identity(counter, options, &identity)) != IDT_OK)
        return status;
    layout plan = layout_for(identity.max_bytes, options->path);
    void *base;
    if ((status = check_length(counter, IDTI_STATE_OFFSET)) != IDT_OK ||
        (status = idti_region_map(counter->fd, (uint64_t)plan.units * IDTI_UNIT, &base)) != IDT_OK)
        return status;
    counter->base = base;
    counter->number_base = identity.key_kind == IDT_KEY_NUMBER ? base : (void *)&NO_NUMBERS;
    counter->identity = base;
    counter->state = (idti_counter_state *)(counter->base + IDTI_STATE_OFFSET);
    counter->chains = (idti_word *)(counter->base + IDTI_CHAINS_OFFSET);
    counter->owners = (_Atomic uint16_t *)(counter->base + plan.owners);
    counter->lanes = (idti_lane *)(counter->base + plan.lanes);
    counter->seed = identity.seed;
    idti_hash_secret_of(identity.seed, &counter->secret);
    counter->key_kind = identity.key_kind;
    counter->processor_place = idti_processor_place();
    counter->max_bytes = identity.max_bytes;
    counter->lane_limit = plan.lane_limit;
    counter->first_unit = plan.first_unit;
    counter->unit_limit = (uint32_t)(identity.max_bytes / IDTI_UNIT);
    counter->units = plan.units;
    counter->discards = !options->path || idti_region_holes_readable(counter->fd);
    return IDT_OK;
}

int idti_counter_reset(idt_counter *counter) {
    layout plan = layout_for(counter->max_bytes, true);
    if (ftruncate(counter->fd, IDTI_STATE_OFFSET) != 0)
        return idti_fail_errno("empty", counter->path);
    return write_empty_state(counter->fd, &plan);
}

static bool chains_are_sound(const idt_counter *counter, uint32_t lanes) {
    for (uint32_t lane = 0; lane < lanes; lane++) {
        uint64_t chains = atomic_load(&counter->chains[lane]);
        idti_walk open = {.next = idti_open_chain(chains)}, sealed = {.next = idti_sealed_chain(chains)};
        idti_table table;
        while (idti_walk_next(counter, &sealed, &table))
            continue;
        /* A sealed chain that is committed changes owner before it is unlinked; an open one never does. */
        bool owned = true;
        bool may_delay = open.next && !(open.next & IDTI_CHAINED) &&
                         idti_backlog_words(counter->key_kind, idti_table_at(counter, open.next).order);
        while (idti_walk_next(counter, &open, &table))
            owned = owned && idti_arena_owns(counter, lane, table.unit) &&
                    idti_arena_owns(counter, lane, table.unit + table.units - 1);
        if (open.broken || sealed.broken || (chains & IDTI_DELAYING && !may_delay) ||
            (!owned && chains == atomic_load(&counter->chains[lane])))
            return false;
    }
    return true;
}

int idti_counter_check(const idt_counter *counter) {
    layout plan = layout_for(counter->max_bytes, true);
    int status = check_length(counter, plan.starting_bytes);
    if (status != IDT_OK)
        return status;
    /* Others may be at work, so what only grows is read after what it bounds. */
    idti_counter_state *state = counter->state;
    uint32_t highest_home = 0;
    for (size_t i = 0; i < IDTI_HOMES; i++) {
        uint32_t home = idti_acquire(&state->homes[i]);
        highest_home = home > highest_home ? home : highest_home;
    }
    uint32_t lanes = atomic_load(&state->lane_count), extent = atomic_load(&state->extent);
    uint64_t published = atomic_load(&state->published) >> 1, committed = atomic_load(&state->committed);
    if (highest_home >= lanes || lanes > plan.lane_limit || extent > plan.units ||
        atomic_load(&state->claim_top) > plan.units || published > committed + 1 ||
        committed >= IDTI_SLOT_LIMIT || atomic_load(&state->last_slot) >= IDTI_SLOT_LIMIT / 2)
        return idti_counter_damaged(counter, "state");
    uint64_t lanes_end = plan.lanes + lanes * sizeof(idti_lane), tables_end = (uint64_t)extent * IDTI_UNIT;
    if ((status = check_length(counter, lanes_end > tables_end ? lanes_end : tables_end)) != IDT_OK)
        return status;
    for (uint32_t lane = lanes; lane < plan.lane_limit; lane++)
        if (atomic_load(&counter->chains[lane]) && lane >= atomic_load(&state->lane_count))
            return idti_counter_damaged(counter, "state");
    for (;;) {
        idti_view view = idti_view_begin(counter);
        if (chains_are_sound(counter, lanes))
            return IDT_OK;
        if (idti_view_holds(counter, &view))
            return idti_counter_damaged(counter, "table");
    }
}
