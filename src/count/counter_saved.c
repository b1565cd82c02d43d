/* <path>.saved: the counts that survive a power cut. The lanes are never synced, since that would make
 * writers fault and sleep, so after a reboot only this file is read. It is replaced whole: write, sync,
 * rename. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/region.h"
#include "count/counter.h"

static const char MAGIC[16] = "idtally saved\n";

enum {
    PIECES = 7
};

/* Two sections follow, the batch in flight and the rest, each as the three arrays of an idt_batch. */
typedef struct saved_header {
    uint64_t checksum; /* of all that follows */
    char magic[16];
    uint32_t format;
    uint32_t key_kind;
    uint64_t counter_id;
    idti_batch_label label;
    uint64_t counts[2];
    uint64_t key_bytes[2];
} saved_header;

typedef struct piece {
    void *bytes;
    size_t length;
} piece;

static void list_pieces(saved_header *header, const idt_batch *const sections[2], piece pieces[PIECES]) {
    memset(pieces, 0, PIECES * sizeof *pieces);
    pieces[0] = (piece){header->magic, sizeof *header - sizeof header->checksum};
    for (size_t i = 0; i < 2; i++) {
        if (!sections[i])
            continue;
        pieces[1 + 3 * i] = (piece){sections[i]->deltas, header->counts[i] * 8};
        pieces[2 + 3 * i] = (piece){sections[i]->numbers, header->counts[i] * 8};
        pieces[3 + 3 * i] = (piece){sections[i]->bytes, header->key_bytes[i]};
    }
}

static uint64_t checksum_of(const piece pieces[PIECES]) {
    uint64_t checksum = 0;
    for (size_t i = 0; i < PIECES; i++)
        if (pieces[i].length)
            checksum = idti_hash_bytes(pieces[i].bytes, pieces[i].length, checksum);
    return checksum | 1;
}

typedef struct saved_path {
    char text[PATH_MAX + 16];
} saved_path;

static saved_path path_of(const idt_counter *counter, const char *suffix) {
    saved_path path;
    snprintf(path.text, sizeof path.text, "%s%s", counter->path, suffix);
    return path;
}

/* No copy keeps a file's inode and change time. */
static uint64_t mark_of(const idt_counter *counter) {
    struct stat file;
    saved_path path = path_of(counter, ".saved");
    if (stat(path.text, &file) != 0)
        return idti_hash_bytes(path.text, strlen(path.text), 0);
    uint64_t facts[] = {file.st_ino, (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec};
    return idti_hash_bytes(facts, sizeof facts, 0);
}

bool idti_saved_is_ours(const idt_counter *counter) {
    uint64_t mark = mark_of(counter);
    if (mark == atomic_load(&counter->state->saved_mark))
        return true;
    atomic_store(&counter->state->source_is_ours, false);
    atomic_store(&counter->state->saved_checksum, IDTI_UNKNOWN_CHECKSUM);
    atomic_store(&counter->state->saved_mark, mark);
    return false;
}

/* Once our file is removed or replaced, the saved file beside that name may be another counter's. */
static bool is_still_at_its_path(const idt_counter *counter) {
    struct stat ours, named;
    if (stat(counter->path, &named) != 0)
        return errno != ENOENT;
    return fstat(counter->fd, &ours) != 0 || (ours.st_dev == named.st_dev && ours.st_ino == named.st_ino);
}

static int write_draft(const idt_counter *counter, const char *draft, const saved_header *header,
                       const piece pieces[PIECES]) {
    unlink(draft);
    int fd = idti_above_standard_streams(open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file) {
        int status = idti_fail_errno("create", draft);
        if (fd >= 0)
            close(fd);
        return status;
    }
    /* Whoever may open the counter must be able to read this, also when root has flushed it. */
    struct stat owner;
    if (fstat(counter->fd, &owner) == 0 &&
        (fchown(fd, owner.st_uid, owner.st_gid) == 0 || fchown(fd, (uid_t)-1, owner.st_gid) == 0))
        fchmod(fd, owner.st_mode & 0666);

    uint64_t length = sizeof header->checksum;
    for (size_t i = 0; i < PIECES; i++)
        length += pieces[i].length;
    bool written = idti_region_reserve(fd, 0, length) == IDT_OK && fwrite(&header->checksum, 8, 1, file) == 1;
    for (size_t i = 0; written && i < PIECES; i++)
        written = !pieces[i].length || fwrite(pieces[i].bytes, pieces[i].length, 1, file) == 1;
    int status = written && fflush(file) == 0 && fsync(fd) == 0 ? IDT_OK : idti_fail_errno("write", draft);
    fclose(file);
    return status;
}

int idti_saved_write(idt_counter *counter, const idt_batch *batch, const idt_batch *rest) {
    idti_counter_state *state = counter->state;
    if (!batch && !rest && atomic_load(&state->saved_checksum) == 0)
        return IDT_OK;
    if (!is_still_at_its_path(counter))
        return batch || rest
                   ? idti_fail(IDT_ERR_FILE,
                               "%s was removed or replaced while it was open, so its counts are not saved",
                               counter->path)
                   : IDT_OK;
    saved_header header = {
        .format = IDTI_COUNTER_FORMAT, .key_kind = counter->key_kind, .counter_id = counter->identity->id};
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    if (batch)
        header.label = batch->label;
    const idt_batch *sections[2] = {batch, rest};
    for (size_t i = 0; i < 2; i++) {
        header.counts[i] = idt_batch_count(sections[i]);
        if (sections[i] && counter->key_kind != IDT_KEY_NUMBER)
            header.key_bytes[i] = sections[i]->numbers[header.counts[i] - 1];
    }
    piece pieces[PIECES];
    list_pieces(&header, sections, pieces);
    header.checksum = checksum_of(pieces);
    if (idti_saved_is_ours(counter) && header.checksum == atomic_load(&state->saved_checksum))
        return IDT_OK;

    saved_path draft = path_of(counter, ".saving"), saved = path_of(counter, ".saved");
    atomic_store(&state->saved_checksum, IDTI_UNKNOWN_CHECKSUM);
    int status = write_draft(counter, draft.text, &header, pieces);
    if (status == IDT_OK && rename(draft.text, saved.text) != 0)
        status = idti_fail_errno("replace", saved.text);
    if (status != IDT_OK) {
        unlink(draft.text);
        return status;
    }
    if ((status = idti_sync_folder_of(saved.text)) != IDT_OK)
        return status;
    atomic_store(&state->saved_mark, mark_of(counter));
    atomic_store(&state->saved_number, batch ? batch->number : 0);
    atomic_store(&state->saved_checksum, batch || rest ? header.checksum : 0);
    return IDT_OK;
}

int idti_saved_remove(idt_counter *counter) {
    if (!is_still_at_its_path(counter))
        return IDT_OK;
    saved_path saved = path_of(counter, ".saved");
    if (unlink(saved.text) != 0 && errno != ENOENT)
        return idti_fail_errno("remove", saved.text);
    int status = idti_sync_folder_of(saved.text);
    if (status == IDT_OK)
        atomic_store(&counter->state->saved_checksum, 0);
    return status;
}

static bool keys_are_whole(const idt_batch *batch, uint64_t key_bytes) {
    if (batch->key_kind == IDT_KEY_NUMBER)
        return true;
    uint64_t start = 0;
    for (size_t i = 0; i < batch->count; start = batch->numbers[i++])
        if (!idti_byte_key_fits(batch->key_kind, batch->bytes, batch->numbers[i] - start))
            return false;
    return start == key_bytes;
}

static int read_sections(const idt_counter *counter, FILE *file, const char *path, idt_batch *sections[2]) {
    struct stat facts;
    saved_header header;
    if (fstat(fileno(file), &facts) != 0)
        return idti_fail_errno("read", path);
    if (fread(&header, sizeof header, 1, file) != 1 || memcmp(header.magic, MAGIC, sizeof MAGIC) != 0)
        return ferror(file) ? idti_fail_errno("read", path)
                            : idti_fail(IDT_ERR_FILE, "%s is damaged or is not idtally's", path);
    if (header.format > IDTI_COUNTER_FORMAT)
        return idti_fail(IDT_ERR_FILE, "%s has the newer format %u", path, header.format);

    uint64_t length = (uint64_t)facts.st_size, expected = sizeof header;
    for (size_t i = 0; i < 2; i++)
        expected += header.counts[i] > length || header.key_bytes[i] > length ||
                            (!header.counts[i] && header.key_bytes[i])
                        ? length
                        : header.counts[i] * 16 + header.key_bytes[i];
    if (expected != length)
        return idti_fail(IDT_ERR_FILE, "%s is damaged: wrong length", path);
    for (size_t i = 0; i < 2; i++) {
        if (!header.counts[i])
            continue;
        int status = idti_batch_new(counter->key_kind, header.counts[i], header.key_bytes[i], &sections[i]);
        if (status != IDT_OK)
            return status;
        sections[i]->count = header.counts[i];
        sections[i]->label = header.label;
    }
    piece pieces[PIECES];
    list_pieces(&header, (const idt_batch *const *)sections, pieces);
    for (size_t i = 1; i < PIECES; i++)
        if (pieces[i].length && fread(pieces[i].bytes, pieces[i].length, 1, file) != 1)
            return idti_fail_errno("read", path);
    if (checksum_of(pieces) != header.checksum)
        return idti_fail(IDT_ERR_FILE, "%s is damaged: wrong checksum", path);
    if (header.counter_id != counter->identity->id)
        return IDT_ERR_NOT_FOUND; /* left by an earlier counter at this path, which somebody deleted */
    for (size_t i = 0; i < 2; i++)
        if (sections[i] && !keys_are_whole(sections[i], header.key_bytes[i]))
            return idti_fail(IDT_ERR_FILE, "%s is damaged: bad keys", path);
    return IDT_OK;
}

int idti_saved_read(const idt_counter *counter, idt_batch **batch, idt_batch **rest) {
    *batch = *rest = NULL;
    saved_path path = path_of(counter, ".saved");
    FILE *file = fopen(path.text, "re");
    if (!file)
        return errno == ENOENT ? IDT_OK : idti_fail_errno("open", path.text);
    idt_batch *sections[2] = {NULL, NULL};
    int status = read_sections(counter, file, path.text, sections);
    fclose(file);
    if (status == IDT_OK) {
        *batch = sections[0];
        *rest = sections[1];
        return IDT_OK;
    }
    idt_batch_free(sections[0]);
    idt_batch_free(sections[1]);
    return status == IDT_ERR_NOT_FOUND ? IDT_OK : status;
}
