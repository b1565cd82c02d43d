/* Files that processes share by mapping them, their byte locks, and the boot that wrote them. */
#ifndef IDT_BASE_REGION_H
#define IDT_BASE_REGION_H

#include <stddef.h>
#include <stdint.h>

/* Gives a new, empty file its first contents. */
typedef int idti_region_fill(int fd, void *context);

/* Opens the regular file `path` to read and write, adding `flags` (such as O_NOFOLLOW). A missing file is
 * filled and synced under another name, mode 0600, and then linked into place, so that nobody sees half of
 * it; with a NULL `fill` it is an error. A NULL `path` makes a filled file in memory. */
int idti_region_open(const char *path, int flags, idti_region_fill *fill, void *context, int *fd);

/* In a host that has closed a standard stream, a new descriptor takes its number, and the host's next message
 * would overwrite our file. This moves such a descriptor up. It passes -1 on, and gives -1 on failure. */
int idti_above_standard_streams(int fd);

/* Gives the range disk or memory, extending the file, so that touching it cannot raise SIGBUS. */
int idti_region_reserve(int fd, uint64_t offset, uint64_t length);

/* Gives the range back, after which it reads as zeros. False if that failed and the range is as it was. */
bool idti_region_discard(int fd, uint64_t offset, uint64_t length);

/* Is it safe to read a discarded range through a mapping? On a full tmpfs that raises SIGBUS. */
bool idti_region_holes_readable(int fd);

/* Faults a reserved range in at once, which costs far less than page by page. Only advice. */
void idti_region_prefault(void *address, uint64_t length);

/* Asks for huge pages behind a large, new allocation, which then takes far fewer faults. Only advice. */
void idti_region_prefer_huge(void *address, size_t length);

/* Maps `length` bytes shared; they may reach past the end of the file. Undo it with munmap. */
int idti_region_map(int fd, uint64_t length, void **address);

/* Another descriptor of the same file that shares no locks with `fd`. */
int idti_region_reopen(int fd, int *other);

/* Makes a change to the name `path` survive a power cut. */
int idti_sync_folder_of(const char *path);

/* Locks on one byte, owned by the open file and not by the process. They end with its last descriptor or
 * mapping. Locking never waits: it returns IDT_ERR_BUSY and sets no error text. */
int idti_byte_lock(int fd, uint64_t offset);
void idti_byte_unlock(int fd, uint64_t offset);
/* Does another open file lock a byte of the range? True also when the kernel will not say. */
bool idti_bytes_locked(int fd, uint64_t offset, uint64_t length);

/* Differs after every reboot. Tests pretend one by replacing it; NULL brings back the real one. */
int idti_boot_id(uint8_t id[16]);
void idti_boot_id_replace(const uint8_t id[16]);

#endif
