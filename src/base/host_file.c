#include "base/host_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/status.h"

/* A claim is a read lock on one byte of the folder, which outlives the file's name. Every release must pick
 * the same byte. */
static struct flock claim_range(const char *path, short type) {
    off_t byte = (off_t)(idti_hash_bytes(path, strlen(path), 0) >> 2);
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

typedef struct creation {
    const char *path;
    int folder;
    idti_region_fill *fill;
    void *context;
} creation;

static int fail_removed(const char *path) {
    return idti_fail(IDT_ERR_FILE, "%s was removed while in use: close its other users first", path);
}

static int fill_unless_claimed(int fd, void *context) {
    const creation *wanted = context;
    int status = wanted->fill(fd, wanted->context);
    struct flock range = claim_range(wanted->path, F_WRLCK);
    bool claimed = fcntl(wanted->folder, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
    /* If it is there now, the claim is that of a process which has just created it. */
    if (status == IDT_OK && claimed && access(wanted->path, F_OK) != 0)
        return fail_removed(wanted->path);
    return status;
}

static int check_owner(const char *path, const struct stat *file) {
    if (file->st_uid != geteuid())
        return idti_fail(IDT_ERR_FILE, "%s is owned by another user (%u)", path, (unsigned)file->st_uid);
    if (!S_ISREG(file->st_mode))
        return idti_fail(IDT_ERR_FILE, "%s is not a regular file", path);
    if (file->st_mode & (S_IWGRP | S_IWOTH))
        return idti_fail(IDT_ERR_FILE, "%s may be written by other users", path);
    return IDT_OK;
}

static int claim_file(const char *path, int fd, int folder) {
    struct flock range = claim_range(path, F_RDLCK);
    struct stat file;
    if (fcntl(folder, F_OFD_SETLK, &range) != 0 || fstat(fd, &file) != 0)
        return idti_fail_errno("claim", path);
    return file.st_nlink ? check_owner(path, &file) : fail_removed(path);
}

int idti_host_file_open(const char *path, idti_region_fill *fill, void *context, int *fd, int *claim) {
    *fd = *claim = -1;
    int folder = open(IDTI_HOST_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return idti_fail_errno("open", IDTI_HOST_FOLDER);
    int status =
        idti_region_open(path, O_NOFOLLOW, fill_unless_claimed, &(creation){path, folder, fill, context}, fd);
    struct stat file;
    if (status == IDT_OK)
        status = claim_file(path, *fd, folder);
    else if (lstat(path, &file) == 0 && check_owner(path, &file) != IDT_OK)
        status = IDT_ERR_FILE; /* says more than "permission denied" */
    if (status == IDT_OK) {
        *claim = folder;
        return IDT_OK;
    }
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    close(folder);
    return status;
}
