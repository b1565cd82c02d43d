/* Shared memory that all processes of one user on the host find by name, until the next reboot. */
#ifndef IDT_BASE_HOST_FILE_H
#define IDT_BASE_HOST_FILE_H

#include "base/region.h"

#define IDTI_HOST_FOLDER "/dev/shm"

/* As idti_region_open for a `path` in IDTI_HOST_FOLDER, but refuses what another user owns or may write.
 *
 * `*claim` is a descriptor to keep while the file is in use. Cleaners remove such files under running
 * programs, and a second file of the same name would split the sharers in two. So creating it fails while a
 * claim lasts. */
int idti_host_file_open(const char *path, idti_region_fill *fill, void *context, int *fd, int *claim);

#endif
