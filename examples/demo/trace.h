/* A list of page views, read from a file or made up. */
#ifndef DEMO_TRACE_H
#define DEMO_TRACE_H

#include <stddef.h>
#include <stdint.h>

typedef struct view {
    uint64_t unix_ms;
    const char *path, *viewer;
    uint32_t path_length, viewer_length;
} view;

typedef struct trace {
    view *views;
    size_t count;
    char *text; /* what the views of a file point into */
} trace;

/* Tab-separated unix_seconds, path and viewer, with or without that header. A malformed row ends the
 * program with its line number. */
trace trace_read(const char *file);

/* An hour of views, most of them of the first few paths. The paths must outlive the trace. */
trace trace_generate(const char *const *paths, size_t path_count, size_t views);

void trace_free(trace *all);

#endif
