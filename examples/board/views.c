#include "views.h"

#include <limits.h>
#include <string.h>

#include "fail.h"
#include "posts.h"

static idt_store *totals_store;
static idt_dedupe *filter;
static idt_counter *counter;
static idt_flusher *flusher;

int views_open(const char *folder, idt_store *store) {
    totals_store = store;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/views.seen", folder);
    idt_dedupe_options seen = {.size = sizeof seen, .path = path, .capacity = 100000};
    TRY(idt_dedupe_open(&seen, &filter));
    snprintf(path, sizeof path, "%s/views.counter", folder);
    idt_counter_options buffer = {.size = sizeof buffer, .path = path, .name = "views"};
    TRY(idt_counter_open(&buffer, &counter));
    return idt_flusher_start(counter, store, NULL, &flusher);
}

void views_close(void) {
    warn_if_failed(idt_flusher_stop(flusher), "the last views wait in the counter's file");
    warn_if_failed(idt_counter_close(counter), "closing the counter");
    idt_dedupe_close(filter);
}

int views_count(const json_t *post, const char *viewer, const char *alias) {
    uint64_t id = post_id(post);
    int first, first_by_alias = 1;
    TRY(idt_dedupe_check(filter, id, viewer, strlen(viewer), &first));
    if (*alias)
        TRY(idt_dedupe_check(filter, id, alias, strlen(alias), &first_by_alias));
    return first && first_by_alias ? idt_counter_add(counter, id, 1) : IDT_OK;
}

int views_attach(json_t *posts) {
    uint64_t ids[PAGE_SIZE] = {};
    int64_t totals[PAGE_SIZE];
    size_t count = 0;
    for (; count < PAGE_SIZE && count < json_array_size(posts); count++)
        ids[count] = post_id(json_array_get(posts, count));
    TRY(idt_counter_totals(counter, totals_store, ids, count, totals));
    for (size_t i = 0; i < count; i++)
        json_object_set_new(json_array_get(posts, i), "views", json_integer(totals[i]));
    return IDT_OK;
}

int views_metrics(FILE *out) {
    char of_counter[IDT_COUNTER_METRICS_SIZE], of_filter[IDT_DEDUPE_METRICS_SIZE];
    TRY(idt_counter_metrics(counter, of_counter, sizeof of_counter, NULL));
    TRY(idt_dedupe_metrics(filter, of_filter, sizeof of_filter, NULL));
    fprintf(out, "%s%s", of_counter, of_filter);
    return IDT_OK;
}
