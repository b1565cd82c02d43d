/* The counter's figures, as a struct and as Prometheus text. */
#include "base/deadline.h"
#include "base/options.h"
#include "count/counter_read.h"
#include "count/metrics.h"

enum {
    ERROR_WORDS = sizeof(((idti_counter_state *)NULL)->last_error) / 8
};

/* Two processes that fail at the same instant may mix their texts, which harms nothing. */
void idti_counter_note_error(idt_counter *counter) {
    uint64_t words[ERROR_WORDS] = {};
    memcpy(words, idt_last_error(), strnlen(idt_last_error(), sizeof words - 1));
    for (size_t i = 0; i < ERROR_WORDS; i++)
        idti_release(&counter->state->last_error[i], words[i]);
}

int idt_counter_get_stats(idt_counter *counter, idt_counter_stats *stats) {
    if (!counter || !stats)
        return idti_fail_null("counter or stats");
    idti_census census;
    int status = idti_counter_census(counter, &census);
    if (status != IDT_OK)
        return status;
    idti_counter_state *state = counter->state;
    uint64_t now_ms = idti_read_ns(CLOCK_REALTIME) / IDTI_NS_PER_MS;
    idt_counter_stats result = {.keys_waiting = census.keys,
                                .bytes_waiting = idti_census_bytes(&census),
                                .table_bytes = census.table_bytes,
                                .max_bytes = counter->max_bytes,
                                .oldest_age_ms = now_ms > census.oldest_ms ? now_ms - census.oldest_ms : 0,
                                .lanes = atomic_load(&state->lane_count),
                                .refused_adds = atomic_load(&state->refused_adds),
                                .flushes = atomic_load(&state->flushes),
                                .flush_failures = atomic_load(&state->flush_failures),
                                .rejects = atomic_load(&state->rejects)};
    uint64_t words[ERROR_WORDS];
    for (size_t i = 0; i < ERROR_WORDS; i++)
        words[i] = idti_acquire(&state->last_error[i]);
    memcpy(result.last_error, words, sizeof result.last_error - 1);
    return idti_result_write(stats, &result, sizeof result);
}

/* `escaped` has room for twice the text. A label must be UTF-8, which a cut error need not be. */
static void escape_label(const char *text, char *escaped) {
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte == '"' || byte == '\\')
            *escaped++ = '\\';
        *escaped++ = (char)(byte < ' ' ? ' ' : byte > '~' ? '?' : byte);
    }
    *escaped = '\0';
}

int idt_counter_metrics(idt_counter *counter, char *text, size_t capacity, size_t *length) {
    idt_counter_stats stats = {.size = sizeof stats};
    int status = text ? idt_counter_get_stats(counter, &stats) : idti_fail_null("text");
    if (status != IDT_OK)
        return status;
    const idti_metric figures[] = {
        {"keys_waiting", "Keys not yet committed.", stats.keys_waiting},
        {"bytes_waiting", "Bytes of those keys and counts.", stats.bytes_waiting},
        {"table_bytes", "Bytes of their tables.", stats.table_bytes},
        {"max_bytes", "The limit on the buffer.", stats.max_bytes},
        {"oldest_add_age_seconds", "Age of the oldest unflushed add.", stats.oldest_age_ms},
        {"lanes", "Lanes made so far.", stats.lanes},
        {"refused_adds_total", "Adds that returned an error.", stats.refused_adds},
        {"flushes_total", "Batches committed.", stats.flushes},
        {"flush_failures_total", "Flushes that failed.", stats.flush_failures},
        {"rejects_total", "Deltas that the store rejected.", stats.rejects}};
    const idti_metric error = {"last_flush_error", "1 if a flush has failed, with the cause.",
                               !!*stats.last_error};

    char name[2 * IDTI_NAME_SIZE], cause[2 * sizeof stats.last_error],
        labels[sizeof name + sizeof cause + 32];
    char all[IDT_COUNTER_METRICS_SIZE];
    size_t used, more;
    escape_label(idt_counter_name(counter), name);
    escape_label(stats.last_error, cause);
    snprintf(labels, sizeof labels, "{name=\"%s\"}", name);
    status = idti_metrics_write(figures, sizeof figures / sizeof *figures, labels, all, sizeof all, &used);
    snprintf(labels, sizeof labels, "{name=\"%s\",error=\"%s\"}", name, cause);
    if (status != IDT_OK ||
        (status = idti_metrics_write(&error, 1, labels, all + used, sizeof all - used, &more)) != IDT_OK)
        return status;
    if (length)
        *length = used + more;
    if (used + more >= capacity)
        return idti_fail(IDT_ERR_BUFFER, "the metrics need %zu bytes, not %zu", used + more + 1, capacity);
    memcpy(text, all, used + more + 1);
    return IDT_OK;
}
