#include "ranking.h"

#include "fail.h"
#include "posts.h"

static idt_ranking *ranking;

int ranking_open(idt_store *store) {
    TRY(idt_ranking_open(NULL, &ranking));
    TRY(idt_ranking_follow(ranking, store));
    /* The store keeps the totals of deleted posts too. */
    json_auto_t *deleted = NULL;
    TRY(posts_deleted(&deleted));
    for (size_t i = 0; i < json_array_size(deleted); i++)
        TRY(ranking_remove((uint64_t)number_of(json_array_get(deleted, i), "id")));
    return IDT_OK;
}

void ranking_close(void) {
    idt_ranking_close(ranking);
}

int ranking_page(size_t offset, size_t limit, uint64_t *ids, int64_t *views, size_t *count) {
    return idt_ranking_page(ranking, offset, limit, ids, views, count);
}

int ranking_remove(uint64_t id) {
    int status = idt_ranking_remove(ranking, id);
    return status == IDT_ERR_NOT_FOUND ? IDT_OK : status;
}
