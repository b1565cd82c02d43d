/* The order of posts by their flushed views. */
#ifndef BOARD_RANKING_H
#define BOARD_RANKING_H

#include <idtally.h>

int ranking_open(idt_store *store);
void ranking_close(void);

int ranking_page(size_t offset, size_t limit, uint64_t *ids, int64_t *views, size_t *count);
int ranking_remove(uint64_t id);

#endif
