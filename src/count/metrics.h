/* Stats in Prometheus text format. */
#ifndef IDT_COUNT_METRICS_H
#define IDT_COUNT_METRICS_H

#include <stddef.h>
#include <stdint.h>

/* The name gets the prefix idtally_, and its ending follows Prometheus's convention: _total is a counter
 * and anything else a gauge. The value of a _seconds gauge is given in milliseconds. */
typedef struct idti_metric {
    const char *name;
    const char *help;
    uint64_t value;
} idti_metric;

/* `labels` is "" or such as {name="views"}, already escaped. After IDT_ERR_BUFFER, `text` is empty and
 * `*length` is what it needs without the NUL. */
int idti_metrics_write(const idti_metric *metrics, size_t count, const char *labels, char *text,
                       size_t capacity, size_t *length);

#endif
