/* The work that rankings are timed on: members with the scores of a site, and draws among them. */
#ifndef IDT_BENCH_RANKING_WORK_H
#define IDT_BENCH_RANKING_WORK_H

#include <stdlib.h>

#include <idtally/ranking.h>

#include "harness/workload.h"

enum {
    WORK_PAGE = 20
};

typedef struct ranking_work {
    uint32_t members;
    bench_pattern pattern;
    size_t draw_count; /* a power of two */
    uint32_t *popular; /* Zipf draws */
    void *ranking;
    uint64_t position, added;
} ranking_work;

static inline ranking_work work_open(uint32_t members, bench_pattern pattern) {
    size_t count = (size_t)1 << bench_scale(14, 22);
    ranking_work work = {members, pattern, count, bench_zipf(members, 0.99, count, 1), NULL, 0, 0};
    return work;
}

/* The members join in no order of popularity. The number is a prime. */
static inline uint32_t work_member(const ranking_work *work, uint64_t index) {
    return (uint32_t)(index * 2654435761 % work->members);
}

/* Roughly what twenty Zipf views a member leave: few high scores, and many ties among the low ones. */
static inline int64_t work_first_score(const ranking_work *work, uint32_t member) {
    return (int64_t)(work->members / (member + 1) + bench_key(BENCH_RANDOM, member) % 4);
}

static inline uint64_t work_popular_key(const ranking_work *work, uint64_t position) {
    return bench_key(work->pattern, work->popular[position & (work->draw_count - 1)]);
}

static inline uint32_t work_draw(uint64_t position, uint32_t range) {
    return (uint32_t)((bench_key(BENCH_RANDOM, position) & UINT32_MAX) * range >> 32);
}

/* Each thread goes through its own part of the draws. */
static inline uint64_t work_take(ranking_work *work, uint64_t count) {
    return __atomic_fetch_add(&work->position, count, __ATOMIC_RELAXED);
}

static inline void work_fill_ours(ranking_work *work) {
    idt_ranking *ranking;
    bench_check(idt_ranking_open(NULL, &ranking) == IDT_OK);
    for (uint32_t i = 0; i < work->members; i++) {
        uint32_t member = work_member(work, i);
        bench_check(idt_ranking_set(ranking, bench_key(work->pattern, member),
                                    work_first_score(work, member)) == IDT_OK);
    }
    work->ranking = ranking;
}

static inline void work_add_ours(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    ranking_work *work = (ranking_work *)state;
    for (uint64_t i = work_take(work, count), end = i + count; i < end; i++)
        bench_check(idt_ranking_add((idt_ranking *)work->ranking, work_popular_key(work, i), 1) == IDT_OK);
    __atomic_fetch_add(&work->added, count, __ATOMIC_RELAXED);
}

static inline void work_rank_ours(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    ranking_work *work = (ranking_work *)state;
    for (uint64_t i = work_take(work, count), end = i + count; i < end; i++) {
        uint64_t key = bench_key(work->pattern, work_draw(i, work->members));
        size_t rank;
        bench_check(idt_ranking_rank((idt_ranking *)work->ranking, key, &rank) == IDT_OK &&
                    rank < work->members);
    }
}

static inline void work_page_ours(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    ranking_work *work = (ranking_work *)state;
    for (uint64_t i = work_take(work, count), end = i + count; i < end; i++) {
        uint64_t keys[WORK_PAGE];
        int64_t scores[WORK_PAGE];
        size_t got;
        bench_check(idt_ranking_page((idt_ranking *)work->ranking, work_draw(i, work->members - WORK_PAGE),
                                     WORK_PAGE, keys, scores, &got) == IDT_OK);
        bench_check(got == WORK_PAGE && scores[0] >= scores[WORK_PAGE - 1]);
    }
}

/* The scores must have grown by what was added. */
static inline void work_close_ours(ranking_work *work) {
    uint64_t keys[1024], sum = 0;
    int64_t scores[1024];
    for (size_t offset = 0, got; offset < work->members; offset += got) {
        bench_check(idt_ranking_page((idt_ranking *)work->ranking, offset, 1024, keys, scores, &got) ==
                    IDT_OK);
        for (size_t i = 0; i < got; i++)
            sum += (uint64_t)(scores[i] - work_first_score(work, (uint32_t)(offset + i)));
    }
    bench_check(sum == work->added);
    idt_ranking_close((idt_ranking *)work->ranking);
    free(work->popular);
}

#endif
