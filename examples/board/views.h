/* Counting views: request -> duplicate filter -> counter -> flusher -> store. */
#ifndef BOARD_VIEWS_H
#define BOARD_VIEWS_H

#include <stdio.h>

#include <idtally.h>

#include "value.h"

/* The filter and the counter are files in `folder`, so a crash or a restart loses nothing. */
int views_open(const char *folder, idt_store *store);
void views_close(void);

/* Counts a view, unless it is a repeat. `alias` is "" or a second name of the same viewer. */
int views_count(const json_t *post, const char *viewer, const char *alias);

/* Gives each of up to PAGE_SIZE posts its `views`, with those that are not flushed yet. */
int views_attach(json_t *posts);

/* In Prometheus text format. */
int views_metrics(FILE *out);

#endif
