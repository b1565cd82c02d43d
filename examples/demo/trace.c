#include "trace.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include <idtally.h>

static void *checked(void *memory) {
    if (!memory)
        errx(1, "out of memory");
    return memory;
}

static char *read_text(const char *file) {
    FILE *stream = fopen(file, "re");
    if (!stream)
        err(1, "%s", file);
    char *text = NULL;
    size_t room = 0;
    ssize_t length = getdelim(&text, &room, '\0', stream);
    if (length < 0 && !feof(stream))
        err(1, "%s", file);
    fclose(stream);
    if (length > 0 && text[length - 1] == '\0') {
        size_t line = 1;
        for (const char *at = text; *at; at++)
            line += *at == '\n';
        errx(1, "%s: line %zu: a NUL byte; is the file UTF-16 or compressed?", file, line);
    }
    if (length > 0)
        return text;
    free(text);
    return checked(strdup(""));
}

/* The reason that the row is malformed, or NULL. */
static const char *parse_row(char *row, view *parsed) {
    char *seconds = strsep(&row, "\t"), *path = strsep(&row, "\t"), *viewer = strsep(&row, "\t");
    if (!viewer || row)
        return "expected three tab-separated fields: unix_seconds, path and viewer";
    size_t digits = strspn(seconds, "0123456789"), path_length = strlen(path), viewer_length = strlen(viewer);
    if (digits == 0 || digits > 12 || digits != strlen(seconds))
        return "unix_seconds is not a whole number of up to 12 digits";
    if (path_length == 0 || path_length > IDT_KEY_MAX)
        return "the path is empty or longer than 1,024 bytes";
    if (viewer_length == 0 || viewer_length > IDT_VIEWER_MAX)
        return "the viewer is empty or longer than 65,536 bytes";
    *parsed = (view){strtoull(seconds, NULL, 10) * 1000, path, viewer, (uint32_t)path_length,
                     (uint32_t)viewer_length};
    return NULL;
}

trace trace_read(const char *file) {
    trace all = {.text = read_text(file)};
    size_t room = 0;
    char *rest = all.text + (strncmp(all.text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    for (size_t line = 1; rest; line++) {
        char *row = strsep(&rest, "\n");
        for (size_t length = strlen(row); length > 0 && strchr("\r ", row[length - 1]);)
            row[--length] = '\0';
        if (strspn(row, " \t") == strlen(row) || strcasecmp(row, "unix_seconds\tpath\tviewer") == 0)
            continue;
        if (all.count == room) {
            room = 2 * room + 1024;
            all.views = checked(reallocarray(all.views, room, sizeof *all.views));
        }
        const char *reason = parse_row(row, &all.views[all.count++]);
        if (reason)
            errx(1, "%s: line %zu: %s. Nothing was counted.", file, line, reason);
    }
    return all;
}

trace trace_generate(const char *const *paths, size_t path_count, size_t views) {
    enum {
        VIEWERS = 100000,
        VIEWER_SIZE = 8
    };
    trace all = {checked(calloc(views, sizeof(view))), views, checked(calloc(VIEWERS, VIEWER_SIZE))};
    for (size_t i = 0; i < VIEWERS; i++)
        snprintf(all.text + i * VIEWER_SIZE, VIEWER_SIZE, "%07zu", i);
    unsigned short seed[3] = {1, 2, 3};
    uint64_t start_ms = (uint64_t)time(NULL) * 1000 - 3600000;
    for (size_t i = 0; i < views; i++) {
        double draw = erand48(seed);
        const char *path = paths[(size_t)(draw * draw * draw * draw * (double)path_count)];
        const char *viewer = all.text + (size_t)nrand48(seed) % VIEWERS * VIEWER_SIZE;
        all.views[i] =
            (view){start_ms + i * 3600000 / views, path, viewer, (uint32_t)strlen(path), VIEWER_SIZE - 1};
    }
    return all;
}

void trace_free(trace *all) {
    free(all->views);
    free(all->text);
}
