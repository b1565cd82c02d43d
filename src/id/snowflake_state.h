/* A worker's state in a mapped file: in /dev/shm for the host, or at a path to survive a reboot.
 *
 * A place is a tick above a sequence number. `last` is the greatest place given out. In a file at a path, no
 * place is given out before a `ceiling` above its tick is on the disk, and a new boot starts there.
 */
#ifndef IDT_ID_SNOWFLAKE_STATE_H
#define IDT_ID_SNOWFLAKE_STATE_H

#include "base/atomic.h"
#include "id/snowflake_layout.h"

/* docs/ids.md describes these bytes. */
typedef struct idti_snowflake_identity {
    char magic[16];
    uint32_t version, worker;
    uint64_t epoch_ms;
    uint32_t tick_ms, time_bits, worker_bits, sequence_bits;
    uint64_t flags;
} idti_snowflake_identity;

typedef struct idti_snowflake_state {
    idti_snowflake_identity identity;
    alignas(64) _Atomic uint64_t boot; /* under which `last` is to be trusted */
    _Atomic uint64_t ceiling;
    _Atomic uint64_t synced; /* a ceiling that is known to be on the disk */
    alignas(128) _Atomic uint64_t last;
} idti_snowflake_state;

enum {
    IDTI_HOST_PATH_SIZE = 128
};

void idti_snowflake_host_path(const idt_snowflake_layout *layout, uint32_t worker,
                              char path[IDTI_HOST_PATH_SIZE]);

/* Keep the descriptor `*claim` open while the state is in use. */
int idti_snowflake_map_host(const idt_snowflake_layout *layout, uint32_t worker, idti_snowflake_state **state,
                            int *claim);
int idti_snowflake_map_path(const idt_snowflake_layout *layout, uint32_t worker, const char *path,
                            idti_snowflake_state **state);
void idti_snowflake_unmap(idti_snowflake_state *state);

/* Gives a ceiling above `tick` that is on the disk. */
int idti_snowflake_cover(idti_snowflake_state *state, const idt_snowflake_layout *layout, uint64_t tick,
                         uint64_t *ceiling);

/* How long from `now_ns` until `tick` starts; 0 if it has. */
uint64_t idti_snowflake_ns_until(const idt_snowflake_layout *layout, uint64_t tick, uint64_t now_ns);

/* New state knows nothing of the IDs that its forerunner made in the current tick, so it lets that pass. */
void idti_snowflake_skip_tick(const idt_snowflake_layout *layout);

#endif
