/* Making and opening a duplicate filter, and its stats. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/hash.h"
#include "base/huge.h"
#include "base/options.h"
#include "base/random.h"
#include "base/region.h"
#include "count/dedupe.h"
#include "count/keys.h"
#include "count/metrics.h"

#define MAGIC "idtdedup"
#define DEFAULT_WINDOW_MS (UINT64_C(30) * 60 * 1000)
#define MAX_WINDOW_MS (UINT64_C(36525) * 24 * 60 * 60 * 1000)

enum {
    DEFAULT_CAPACITY = 2000000,
    MAX_CAPACITY = 500000000, /* keeps the bits that choose the bucket apart from the fingerprint's */
    BYTES_PER_FOUR_PAIRS = 95,
    MAX_WINDOW_TICKS = 3600000,
    SAMPLED_BUCKETS = 8192
};

static uint64_t home_count(const idti_dedupe_label *label) {
    return label->capacity * BYTES_PER_FOUR_PAIRS / 4 / sizeof(idti_dedupe_bucket) + 1;
}

static uint64_t bucket_count(const idti_dedupe_label *label) {
    return home_count(label) + IDTI_DEDUPE_REACH - 1;
}

static uint64_t file_bytes(const idti_dedupe_label *label) {
    return sizeof(idti_dedupe_file) + bucket_count(label) * sizeof(idti_dedupe_bucket);
}

static uint64_t checksum(const idti_dedupe_label *label) {
    return idti_hash_bytes(label, offsetof(idti_dedupe_label, checksum), 0);
}

static int make_label(const idt_dedupe_options *options, idti_dedupe_label *label) {
    *label = (idti_dedupe_label){.version = IDTI_DEDUPE_VERSION,
                                 .key_kind = options->key_kind,
                                 .window_ms = options->window_ms ? options->window_ms : DEFAULT_WINDOW_MS,
                                 .capacity = options->capacity ? options->capacity : DEFAULT_CAPACITY};
    memcpy(label->magic, MAGIC, sizeof label->magic);
    int status = idti_random_bytes(label->secrets, sizeof label->secrets);
    label->checksum = checksum(label);
    return status;
}

static int fill_file(int fd, void *context) {
    const idt_dedupe_options *options = context;
    idti_dedupe_label label;
    int status = make_label(options, &label);
    if (!status)
        status = idti_region_reserve(fd, 0, file_bytes(&label));
    if (!status && pwrite(fd, &label, sizeof label, 0) != sizeof label)
        status = idti_fail_errno("write", options->path);
    return status;
}

static int check_label(const idti_dedupe_label *label, uint64_t bytes, const idt_dedupe_options *options) {
    const char *path = options->path;
    if (memcmp(label->magic, MAGIC, sizeof label->magic) != 0)
        return idti_fail(IDT_ERR_FILE, "%s is not a duplicate filter of idtally", path);
    if (label->version > IDTI_DEDUPE_VERSION)
        return idti_fail(IDT_ERR_FILE, "%s has the newer format %u; idtally %s reads format %d", path,
                         label->version, IDT_VERSION, IDTI_DEDUPE_VERSION);
    if (label->checksum != checksum(label) || !label->version || !label->window_ms ||
        label->window_ms > MAX_WINDOW_MS || !label->capacity || label->capacity > MAX_CAPACITY)
        return idti_fail(IDT_ERR_FILE, "%s is damaged: its header fails the check", path);
    if (bytes != file_bytes(label))
        return idti_fail(IDT_ERR_FILE, "%s is damaged: it has %" PRIu64 " bytes, not %" PRIu64, path, bytes,
                         file_bytes(label));
    if (label->key_kind != options->key_kind)
        return idti_fail(IDT_ERR_FILE, "%s has %s keys, not %s keys", path,
                         idti_key_kind_name(label->key_kind), idti_key_kind_name(options->key_kind));
    if (options->window_ms && label->window_ms != options->window_ms)
        return idti_fail(IDT_ERR_FILE,
                         "%s has a window of %" PRIu64 " ms, not %" PRIu64 ": remove it or use another path",
                         path, label->window_ms, options->window_ms);
    return IDT_OK;
}

static int map_file(idt_dedupe_options *options, idti_dedupe_label *label, void **address) {
    int fd, status = idti_region_open(options->path, 0, fill_file, options, &fd);
    if (status)
        return status;
    struct stat file;
    if (fstat(fd, &file) != 0 || pread(fd, label, sizeof *label, 0) < 0) {
        status = idti_fail_errno("read", options->path);
    } else {
        status = check_label(label, (uint64_t)file.st_size, options);
        /* A copy of the file may have holes, and touching one on a full disk raises SIGBUS. */
        if (!status && file.st_blocks * 512 < file.st_size)
            status = idti_region_reserve(fd, 0, file_bytes(label));
    }
    if (!status)
        status = idti_region_map(fd, file_bytes(label), address);
    close(fd);
    return status;
}

static int map_memory(const idt_dedupe_options *options, idti_dedupe_label *label, void **address) {
    int status = make_label(options, label);
    return status ? status : idti_huge_map(file_bytes(label), address);
}

static int read_options(idt_dedupe_options *options, const idt_dedupe_options *given) {
    int status = idti_options_read(options, sizeof *options, given);
    if (status)
        return status;
    if (options->window_ms > MAX_WINDOW_MS)
        return idti_fail(IDT_ERR_ARGUMENT, "window_ms %" PRIu64 " is over 100 years", options->window_ms);
    if (options->capacity > MAX_CAPACITY)
        return idti_fail(IDT_ERR_ARGUMENT, "capacity %" PRIu64 " is over %d", options->capacity,
                         MAX_CAPACITY);
    return idti_key_kind_check(options->key_kind);
}

static const idti_dedupe_checks *best_checks = &idti_dedupe_portable;

#ifdef __x86_64__
[[gnu::constructor(101)]] static void choose_checks(void) {
    if (idti_simd_best() >= IDTI_SIMD_AVX2)
        best_checks = &idti_dedupe_avx2;
}
#endif

/* Works out from the label what each view would otherwise have to. */
static void prepare(idt_dedupe *filter, idti_dedupe_file *file, const idti_dedupe_label *label) {
    *filter = (idt_dedupe){.checks = *best_checks,
                           .buckets = file->buckets,
                           .home_bytes = home_count(label) * sizeof *file->buckets,
                           .file = file,
                           .label = *label,
                           .homes = home_count(label),
                           .tick_ms = 1};
    while (label->window_ms > MAX_WINDOW_TICKS * filter->tick_ms)
        filter->tick_ms *= 10;
    if (label->key_kind == IDT_KEY_NUMBER && filter->tick_ms == 1)
        filter->quick_until_ms = IDTI_DEDUPE_END_MS;
    filter->window = (label->window_ms + filter->tick_ms - 1) / filter->tick_ms;
    /* Slots are kept an eighth of a window longer, for views whose time steps back. */
    filter->reusable_age = (int64_t)(filter->window + filter->window / 8);
    filter->repeat_span = 2 * (IDTI_DEDUPE_STEP_BACK + filter->window);
    filter->reusable_distance = 2 * (IDTI_DEDUPE_STEP_BACK + (uint64_t)filter->reusable_age);
    for (size_t i = 0; i < IDTI_DEDUPE_SLOTS; i++)
        filter->farthest[i] = INT64_MIN + (int64_t)filter->repeat_span - 1;
    filter->farthest[IDTI_DEDUPE_SLOTS] = INT64_MIN;
}

int idt_dedupe_open(const idt_dedupe_options *options, idt_dedupe **filter) {
    if (!filter)
        return idti_fail_null("filter");
    *filter = NULL;
    idt_dedupe_options settings;
    int status = read_options(&settings, options);
    if (status)
        return status;
    idt_dedupe *made = aligned_alloc(alignof(idt_dedupe), sizeof *made);
    if (!made)
        return idti_fail_memory();
    idti_dedupe_label label = {};
    void *address = NULL;
    status = settings.path ? map_file(&settings, &label, &address) : map_memory(&settings, &label, &address);
    if (status) {
        free(made);
        return status;
    }
    prepare(made, address, &label);
    *filter = made;
    return IDT_OK;
}

void idt_dedupe_close(idt_dedupe *filter) {
    if (!filter)
        return;
    munmap(filter->file, file_bytes(&filter->label));
    free(filter);
}

static idt_dedupe_stats read_stats(const idt_dedupe *filter) {
    uint64_t buckets = bucket_count(&filter->label);
    return (idt_dedupe_stats){.window_ms = filter->label.window_ms,
                              .capacity = filter->label.capacity,
                              .bytes = file_bytes(&filter->label),
                              .live = buckets <= SAMPLED_BUCKETS
                                          ? idti_dedupe_count_live(filter, buckets)
                                          : idti_dedupe_count_live(filter, SAMPLED_BUCKETS) * filter->homes /
                                                SAMPLED_BUCKETS,
                              .full = atomic_load(&filter->file->full),
                              .late = atomic_load(&filter->file->late)};
}

int idt_dedupe_get_stats(idt_dedupe *filter, idt_dedupe_stats *stats) {
    if (!filter || !stats)
        return idti_fail_null("filter or stats");
    idt_dedupe_stats result = read_stats(filter);
    return idti_result_write(stats, &result, sizeof result);
}

int idt_dedupe_metrics(idt_dedupe *filter, char *text, size_t capacity, size_t *length) {
    if (!filter)
        return idti_fail_null("filter");
    idt_dedupe_stats stats = read_stats(filter);
    const idti_metric metrics[] = {
        {"dedupe_window_seconds", "How long a counted view makes others repeats.", stats.window_ms},
        {"dedupe_capacity_pairs", "Pairs of key and viewer that the filter is sized for.", stats.capacity},
        {"dedupe_live_pairs", "Pairs within their window.", stats.live},
        {"dedupe_bytes", "The size of the filter.", stats.bytes},
        {"dedupe_full_total", "Views that counted but found no room.", stats.full},
        {"dedupe_late_total", "Views that counted at a time too far back to be sure.", stats.late},
    };
    return idti_metrics_write(metrics, sizeof metrics / sizeof metrics[0], "", text, capacity, length);
}
