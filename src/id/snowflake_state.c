#include "id/snowflake_state.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/deadline.h"
#include "base/host_file.h"

enum {
    FORMAT_VERSION = 1,
    CEILING_LEAD_MS = 2000
};

static_assert(sizeof(idti_snowflake_identity) == 56 && sizeof(idti_snowflake_state) == 256,
              "the file format");

typedef struct state_owner {
    const idt_snowflake_layout *layout;
    uint32_t worker;
} state_owner;

static idti_snowflake_identity identity_of(const state_owner *owner) {
    const idt_snowflake_layout *layout = owner->layout;
    return (idti_snowflake_identity){"idtally snowflk",   FORMAT_VERSION,        owner->worker,
                                     layout->epoch_ms,    layout->tick_ms,       layout->time_bits,
                                     layout->worker_bits, layout->sequence_bits, layout->flags};
}

uint64_t idti_snowflake_ns_until(const idt_snowflake_layout *layout, uint64_t tick, uint64_t now_ns) {
    __uint128_t start_ns = ((__uint128_t)tick * layout->tick_ms + layout->epoch_ms) * IDTI_NS_PER_MS;
    if (start_ns <= now_ns)
        return 0;
    return start_ns >> 64 ? UINT64_MAX : (uint64_t)start_ns - now_ns;
}

void idti_snowflake_skip_tick(const idt_snowflake_layout *layout) {
    uint64_t now_ns = idti_clock_ns(), now_ms = now_ns / IDTI_NS_PER_MS;
    if (now_ms >= layout->epoch_ms)
        idti_sleep_fully(idti_snowflake_ns_until(layout, idti_tick_at(layout, now_ms) + 1, now_ns));
}

static int fill(int fd, void *context) {
    const state_owner *owner = context;
    idti_snowflake_identity identity = identity_of(owner);
    int status = idti_region_reserve(fd, 0, sizeof(idti_snowflake_state));
    if (status == IDT_OK && pwrite(fd, &identity, sizeof identity, 0) != sizeof identity)
        status = idti_fail_errno("write", "the Snowflake state");
    if (status == IDT_OK)
        idti_snowflake_skip_tick(owner->layout);
    return status;
}

static int check(int fd, const char *path, const state_owner *owner) {
    idti_snowflake_identity wanted = identity_of(owner);
    idti_snowflake_state found = {};
    struct stat file;
    if (fstat(fd, &file) != 0 || pread(fd, &found, sizeof found, 0) < 0)
        return idti_fail_errno("read", path);
    const idti_snowflake_identity *has = &found.identity;
    if (memcmp(has->magic, wanted.magic, sizeof wanted.magic) != 0)
        return idti_fail(IDT_ERR_FILE, "%s is not a Snowflake state file", path);
    if (has->version > FORMAT_VERSION)
        return idti_fail(IDT_ERR_FILE, "%s has the newer format %" PRIu32, path, has->version);
    if (has->version != FORMAT_VERSION || file.st_size != sizeof found)
        return idti_fail(IDT_ERR_FILE, "%s is damaged: its size or version is wrong", path);
    wanted.worker = has->worker;
    if (memcmp(has, &wanted, sizeof wanted) != 0)
        return idti_fail(IDT_ERR_FILE,
                         "%s has another layout: epoch %" PRIu64 ", tick %" PRIu32 " ms, bits %" PRIu32
                         "/%" PRIu32 "/%" PRIu32 ", flags %" PRIu64,
                         path, has->epoch_ms, has->tick_ms, has->time_bits, has->worker_bits,
                         has->sequence_bits, has->flags);
    if (has->worker != owner->worker)
        return idti_fail(IDT_ERR_FILE, "%s belongs to worker %" PRIu32 ", not %" PRIu32, path, has->worker,
                         owner->worker);
    return IDT_OK;
}

/* Closes `fd`. The words are checked in the mapping, where they can be read whole while others change them.
 */
static int map(int fd, const char *path, const state_owner *owner, idti_snowflake_state **state) {
    void *address = NULL;
    int status = check(fd, path, owner);
    if (status == IDT_OK)
        status = idti_region_map(fd, sizeof **state, &address);
    close(fd);
    if (status != IDT_OK)
        return status;
    idti_snowflake_state *mapped = address;
    uint64_t end = idti_end_tick(owner->layout), synced = atomic_load(&mapped->synced);
    uint64_t ceiling = atomic_load(&mapped->ceiling);
    if (synced > ceiling || ceiling > end ||
        atomic_load(&mapped->last) >> owner->layout->sequence_bits >= end) {
        idti_snowflake_unmap(mapped);
        return idti_fail(IDT_ERR_FILE, "%s is damaged: its times are impossible", path);
    }
    *state = mapped;
    return IDT_OK;
}

void idti_snowflake_unmap(idti_snowflake_state *state) {
    if (state)
        munmap(state, sizeof *state);
}

void idti_snowflake_host_path(const idt_snowflake_layout *layout, uint32_t worker,
                              char path[IDTI_HOST_PATH_SIZE]) {
    snprintf(path, IDTI_HOST_PATH_SIZE,
             IDTI_HOST_FOLDER "/idtally-snowflake-%u-%" PRIu64 "-%" PRIu32 "-%" PRIu32 ".%" PRIu32 ".%" PRIu32
                              "-%" PRIu64 "-%" PRIu32,
             (unsigned)geteuid(), layout->epoch_ms, layout->tick_ms, layout->time_bits, layout->worker_bits,
             layout->sequence_bits, layout->flags, worker);
}

int idti_snowflake_map_host(const idt_snowflake_layout *layout, uint32_t worker, idti_snowflake_state **state,
                            int *claim) {
    char path[IDTI_HOST_PATH_SIZE];
    idti_snowflake_host_path(layout, worker, path);
    state_owner owner = {layout, worker};
    int fd, status = idti_host_file_open(path, fill, &owner, &fd, claim);
    if (status == IDT_ERR_SYSTEM)
        return idti_fail(status, "%s (IDT_SNOWFLAKE_PRIVATE needs no " IDTI_HOST_FOLDER ")",
                         idt_last_error());
    return status == IDT_OK ? map(fd, path, &owner, state) : status;
}

static uint64_t lead_ticks(const idt_snowflake_layout *layout) {
    return 1 + CEILING_LEAD_MS / layout->tick_ms;
}

static int follow_boot(idti_snowflake_state *state, const idt_snowflake_layout *layout) {
    uint8_t boot_id[16];
    int status = idti_boot_id(boot_id);
    if (status != IDT_OK)
        return status;
    uint64_t boot = idti_load64(boot_id) ^ idti_load64(boot_id + 8);
    /* Read before `boot`: nobody raises it in this boot until that is set, so racing openers agree. */
    uint64_t ceiling = atomic_load(&state->ceiling);
    uint64_t below_ceiling = ceiling ? (ceiling << layout->sequence_bits) - 1 : 0;
    if (atomic_load(&state->boot) != boot) {
        idti_raise(&state->last, below_ceiling);
        atomic_store(&state->boot, boot);
    }
    /* After a quick reboot the ceiling is still ahead, though the clock is right. Waiting keeps times honest.
     */
    uint64_t ahead_ns = idti_snowflake_ns_until(layout, ceiling, idti_clock_ns());
    if (ceiling && atomic_load(&state->last) == below_ceiling &&
        ahead_ns <= lead_ticks(layout) * layout->tick_ms * IDTI_NS_PER_MS)
        idti_sleep_fully(ahead_ns);
    return IDT_OK;
}

int idti_snowflake_map_path(const idt_snowflake_layout *layout, uint32_t worker, const char *path,
                            idti_snowflake_state **state) {
    state_owner owner = {layout, worker};
    int fd, status = idti_region_open(path, 0, fill, &owner, &fd);
    if (status == IDT_OK)
        status = map(fd, path, &owner, state);
    return status == IDT_OK ? follow_boot(*state, layout) : status;
}

int idti_snowflake_cover(idti_snowflake_state *state, const idt_snowflake_layout *layout, uint64_t tick,
                         uint64_t *ceiling) {
    if ((*ceiling = atomic_load(&state->synced)) > tick)
        return IDT_OK;
    uint64_t wanted = tick + lead_ticks(layout), end = idti_end_tick(layout);
    idti_raise(&state->ceiling, wanted < end ? wanted : end);
    /* A write in any case: a sync that failed has left the page marked clean. */
    *ceiling = atomic_fetch_add(&state->ceiling, 0);
    if (msync(state, sizeof *state, MS_SYNC) != 0)
        return idti_fail_errno("sync", "the Snowflake state file");
    idti_raise(&state->synced, *ceiling);
    return IDT_OK;
}
