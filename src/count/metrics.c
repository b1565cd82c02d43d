#include "count/metrics.h"

#include <inttypes.h>

#include "base/status.h"

static bool ends_with(const char *name, const char *word) {
    const char *last = strrchr(name, '_');
    return last && strcmp(last, word) == 0;
}

int idti_metrics_write(const idti_metric *metrics, size_t count, const char *labels, char *text,
                       size_t capacity, size_t *length) {
    if (!text)
        return idti_fail_null("text");
    size_t used = 0;
    for (const idti_metric *metric = metrics; metric < metrics + count; metric++) {
        char value[32]; /* no %f, whose decimal point follows the host's locale */
        if (ends_with(metric->name, "_seconds"))
            snprintf(value, sizeof value, "%" PRIu64 ".%03" PRIu64, metric->value / 1000,
                     metric->value % 1000);
        else
            snprintf(value, sizeof value, "%" PRIu64, metric->value);
        size_t start = used < capacity ? used : capacity;
        used += (size_t)snprintf(
            text + start, capacity - start, "# HELP idtally_%s %s\n# TYPE idtally_%s %s\nidtally_%s%s %s\n",
            metric->name, metric->help, metric->name, ends_with(metric->name, "_total") ? "counter" : "gauge",
            metric->name, labels, value);
    }
    if (length)
        *length = used;
    if (used < capacity)
        return IDT_OK;
    if (capacity)
        *text = '\0';
    return idti_fail(IDT_ERR_BUFFER, "the metrics need %zu bytes, not %zu", used + 1, capacity);
}
