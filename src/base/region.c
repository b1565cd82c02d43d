#include "base/region.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "base/status.h"

/* The kernel's numbers, which the headers of musl and older glibc lack. */
enum {
    TMPFS_TYPE = 0x01021994,
    ADVISE_POPULATE_WRITE = 23
};

int idti_above_standard_streams(int fd) {
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), cause = moved < 0 ? errno : 0;
    close(fd);
    if (moved < 0)
        errno = cause;
    return moved;
}

/* From <libgen.h>, which conflicts with <string.h> in C23 on musl 1.2.3. */
char *dirname(char *path);

int idti_sync_folder_of(const char *path) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return idti_fail_errno("open the folder of", path);
    int status = fsync(folder) == 0 ? IDT_OK : idti_fail_errno("sync the folder of", path);
    close(folder);
    return status;
}

/* Succeeds also when another process gets there first. */
static int create_by_link(const char *path, idti_region_fill *fill, void *context) {
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.new-XXXXXX", path) >= (int)sizeof draft)
        return idti_fail(IDT_ERR_ARGUMENT, "the path is too long");
    int fd = idti_above_standard_streams(mkostemp(draft, O_CLOEXEC));
    if (fd < 0)
        return idti_fail_errno("create", path);
    int status = fill(fd, context);
    if (status == IDT_OK && fsync(fd) != 0)
        status = idti_fail_errno("sync", path);
    if (status == IDT_OK && link(draft, path) != 0 && errno != EEXIST)
        status = idti_fail_errno("create", path);
    unlink(draft);
    close(fd);
    return status == IDT_OK ? idti_sync_folder_of(path) : status;
}

static int open_named(const char *path, int flags, idti_region_fill *fill, void *context, int *fd) {
    flags |= O_RDWR | O_CLOEXEC | O_NOCTTY;
    *fd = idti_above_standard_streams(open(path, flags));
    if (*fd < 0 && errno == ENOENT && fill) {
        int status = create_by_link(path, fill, context);
        if (status != IDT_OK)
            return status;
        *fd = idti_above_standard_streams(open(path, flags));
    }
    struct stat file;
    if (*fd < 0 || fstat(*fd, &file) != 0)
        return idti_fail_errno("open", path);
    return S_ISREG(file.st_mode) ? IDT_OK : idti_fail(IDT_ERR_FILE, "%s is not a regular file", path);
}

static int open_in_memory(idti_region_fill *fill, void *context, int *fd) {
    *fd = idti_above_standard_streams(memfd_create("idtally", MFD_CLOEXEC));
    return *fd < 0 ? idti_fail_errno("create", "a file in memory") : fill(*fd, context);
}

int idti_region_open(const char *path, int flags, idti_region_fill *fill, void *context, int *fd) {
    *fd = -1;
    if (path && !*path)
        return idti_fail(IDT_ERR_ARGUMENT, "the path is empty");
    int status = path ? open_named(path, flags, fill, context, fd) : open_in_memory(fill, context, fd);
    if (status != IDT_OK && *fd >= 0) {
        close(*fd);
        *fd = -1;
    }
    return status;
}

int idti_region_reserve(int fd, uint64_t offset, uint64_t length) {
    /* Past this limit the kernel would send SIGXFSZ, which ends the host. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + length > limit.rlim_cur)
        errno = EFBIG;
    else
        while ((errno = posix_fallocate(fd, (off_t)offset, (off_t)length)) == EINTR)
            continue;
    return errno ? idti_fail_errno("extend", "the file") : IDT_OK;
}

bool idti_region_discard(int fd, uint64_t offset, uint64_t length) {
    return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)length) == 0;
}

bool idti_region_holes_readable(int fd) {
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type != TMPFS_TYPE;
}

void idti_region_prefault(void *address, uint64_t length) {
    madvise(address, length, ADVISE_POPULATE_WRITE);
}

void idti_region_prefer_huge(void *address, size_t length) {
    const size_t huge = 2 << 20, skipped = (0 - (uintptr_t)address) % huge;
    if (length >= 4 * huge)
        madvise((char *)address + skipped, (length - skipped) / huge * huge, MADV_HUGEPAGE);
}

int idti_region_map(int fd, uint64_t length, void **address) {
    void *mapped = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (mapped == MAP_FAILED)
        return idti_fail_errno("map", "the file");
    *address = mapped;
    return IDT_OK;
}

int idti_region_reopen(int fd, int *other) {
    char link[40];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    *other = idti_above_standard_streams(open(link, O_RDWR | O_CLOEXEC));
    return *other < 0 ? idti_fail_errno("reopen the file through", link) : IDT_OK;
}

static struct flock byte_range(short type, uint64_t offset, uint64_t length) {
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)offset, .l_len = (off_t)length};
}

int idti_byte_lock(int fd, uint64_t offset) {
    struct flock range = byte_range(F_WRLCK, offset, 1);
    if (fcntl(fd, F_OFD_SETLK, &range) == 0)
        return IDT_OK;
    return errno == EAGAIN || errno == EACCES ? IDT_ERR_BUSY : idti_fail_errno("lock", "the file");
}

void idti_byte_unlock(int fd, uint64_t offset) {
    struct flock range = byte_range(F_UNLCK, offset, 1);
    fcntl(fd, F_OFD_SETLK, &range);
}

bool idti_bytes_locked(int fd, uint64_t offset, uint64_t length) {
    struct flock range = byte_range(F_WRLCK, offset, length);
    return fcntl(fd, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

static bool boot_id_replaced;
static uint8_t replacement_boot_id[16];

void idti_boot_id_replace(const uint8_t id[16]) {
    boot_id_replaced = id != NULL;
    if (id)
        memcpy(replacement_boot_id, id, 16);
}

int idti_boot_id(uint8_t id[16]) {
    static const char source[] = "/proc/sys/kernel/random/boot_id";
    if (boot_id_replaced) {
        memcpy(id, replacement_boot_id, 16);
        return IDT_OK;
    }
    char text[37] = "";
    int fd = open(source, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return idti_fail_errno("open", source);
    int status = read(fd, text, 36) < 0 ? idti_fail_errno("read", source) : IDT_OK;
    close(fd);
    if (status == IDT_OK && uuid_parse(text, id) != 0)
        return idti_fail(IDT_ERR_SYSTEM, "%s holds no UUID", source);
    return status;
}
