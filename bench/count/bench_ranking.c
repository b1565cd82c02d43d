#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "count/ranking_work.h"

typedef void loop(void *state, uint64_t count, unsigned thread);

static void measure(const char *routine, const char *input, loop *run, void *state, unsigned threads) {
    char name[96];
    snprintf(name, sizeof name, "ranking/%s/%s", routine, input);
    bench_measure(&(bench_row){.name = name, .ours = {.run = run, .argument = state}, .threads = threads});
}

/* Defines a loop over members drawn evenly, each with its `key`. */
#define EACH_KEY(name, condition)                                                                            \
    static void name(void *state, uint64_t count, unsigned thread) {                                         \
        (void)thread;                                                                                        \
        ranking_work *work = state;                                                                          \
        [[maybe_unused]] size_t got, offset;                                                                 \
        [[maybe_unused]] uint64_t keys[WORK_PAGE];                                                           \
        [[maybe_unused]] int64_t scores[WORK_PAGE];                                                          \
        for (uint64_t i = work_take(work, count), end = i + count; i < end; i++) {                           \
            [[maybe_unused]] uint64_t key = bench_key(work->pattern, work_draw(i, work->members));           \
            bench_check(condition);                                                                          \
        }                                                                                                    \
    }

EACH_KEY(score, !idt_ranking_score(work->ranking, key, scores) && scores[0] > 0)
EACH_KEY(size, !idt_ranking_size(work->ranking, &got) && got == work->members)
EACH_KEY(around,
         !idt_ranking_around(work->ranking, key, WORK_PAGE, keys, scores, &got, &offset) && got == WORK_PAGE)
EACH_KEY(remove_and_set, !idt_ranking_score(work->ranking, key, scores) &&
                             !idt_ranking_remove(work->ranking, key) &&
                             !idt_ranking_set(work->ranking, key, scores[0]))
EACH_KEY(unknown, idt_ranking_rank(work->ranking, ~key, &got) == IDT_ERR_NOT_FOUND)

/* Thread 0 adds, and the others read pages. */
static void add_beside_pages(void *work, uint64_t count, unsigned thread) {
    (thread ? work_page_ours : work_add_ours)(work, count, thread);
}

static atomic_bool stopping;

static void *add_until_stopped(void *state) {
    ranking_work *work = state;
    while (!stopping)
        work_add_ours(work, 64, 0);
    return NULL;
}

static void measure_pages_beside_writer(const char *name, ranking_work *work) {
    static uint32_t samples[100000];
    size_t count = bench_scale(1000, sizeof samples / sizeof samples[0]);
    pthread_t writer;
    if (!bench_wanted(name))
        return;
    bench_check(pthread_create(&writer, NULL, add_until_stopped, work) == 0);
    for (size_t i = 0; i < count; i++) {
        uint64_t began = bench_now_ns();
        work_page_ours(work, 1, 0);
        samples[i] = (uint32_t)(bench_now_ns() - began);
        while (bench_now_ns() - began < 10000)
            continue;
    }
    stopping = true;
    pthread_join(writer, NULL);
    bench_report_latency(name, samples, count);
}

static void measure_numbers(bench_pattern pattern) {
    ranking_work work = work_open((uint32_t)bench_scale(5000, 50000), pattern);
    work_fill_ours(&work);
    char input[32];
    snprintf(input, sizeof input, "50k-%s", bench_pattern_names[pattern]);
    measure("add", input, work_add_ours, &work, 0);
    measure("rank", input, work_rank_ours, &work, 0);
    if (pattern == BENCH_RANDOM) {
        measure("score", "50k", score, &work, 0);
        measure("size", "50k", size, &work, 0);
        measure("around", "50k", around, &work, 0);
        measure("score+remove+set", "50k", remove_and_set, &work, 0);
        measure("rank", "unknown-key", unknown, &work, 0);
        measure_pages_beside_writer("ranking/page/50k-beside-a-writer", &work);
        for (unsigned threads = 2; threads <= 64; threads *= 32) {
            measure("add", "50k", work_add_ours, &work, threads);
            measure("page", "50k", work_page_ours, &work, threads);
            measure("add-beside-pages", "50k", add_beside_pages, &work, threads);
        }
    }
    work_close_ours(&work);
}

typedef struct text_work {
    ranking_work draws;
    size_t length;
    char *texts;
} text_work;

#define EACH_TEXT(name, member, condition)                                                                   \
    static void name(void *state, uint64_t count, unsigned thread) {                                         \
        (void)thread;                                                                                        \
        text_work *work = state;                                                                             \
        [[maybe_unused]] idt_ranking *ranking = work->draws.ranking;                                         \
        [[maybe_unused]] size_t length = work->length, lengths[WORK_PAGE], got, offset;                      \
        [[maybe_unused]] char page[WORK_PAGE * IDT_KEY_MAX];                                                 \
        [[maybe_unused]] int64_t scores[WORK_PAGE];                                                          \
        for (uint64_t i = work_take(&work->draws, count), end = i + count; i < end; i++) {                   \
            size_t number = (member);                                                                        \
            [[maybe_unused]] const char *key = work->texts + number * length;                                \
            bench_check(condition);                                                                          \
        }                                                                                                    \
    }
#define ANY work_draw(i, work->draws.members)
#define POPULAR work->draws.popular[i & (work->draws.draw_count - 1)]

EACH_TEXT(add_key, POPULAR, !idt_ranking_add_key(ranking, key, length, 1))
EACH_TEXT(rank_key, ANY, !idt_ranking_rank_key(ranking, key, length, &got) && got < work->draws.members)
EACH_TEXT(page_keys, ANY / 2,
          !idt_ranking_page_keys(ranking, number, WORK_PAGE, page, sizeof page, lengths, scores, &got) &&
              got == WORK_PAGE)
EACH_TEXT(around_key, ANY,
          !idt_ranking_around_key(ranking, key, length, WORK_PAGE, page, sizeof page, lengths, scores, &got,
                                  &offset) &&
              got == WORK_PAGE)
EACH_TEXT(remove_and_set_key, ANY,
          !idt_ranking_score_key(ranking, key, length, scores) &&
              !idt_ranking_remove_key(ranking, key, length) &&
              !idt_ranking_set_key(ranking, key, length, scores[0]))

static idt_ranking *open_ranking(uint32_t key_kind) {
    idt_ranking *ranking;
    bench_check(idt_ranking_open(&(idt_ranking_options){sizeof(idt_ranking_options), .key_kind = key_kind},
                                 &ranking) == IDT_OK);
    return ranking;
}

/* The keys differ only in their last bytes, which is the worst case for ties. */
static void measure_texts(const char *input, size_t length) {
    text_work work = {work_open((uint32_t)bench_scale(5000, 50000), BENCH_RANDOM), length, NULL};
    work.draws.ranking = open_ranking(length == 16 ? IDT_KEY_UUID : IDT_KEY_TEXT);
    bench_check((work.texts = calloc(work.draws.members, length)));
    for (uint32_t i = 0; i < work.draws.members; i++) {
        uint32_t member = work_member(&work.draws, i);
        char *key = work.texts + member * length;
        memcpy(key + length - 8, &(uint64_t){bench_key(BENCH_RANDOM, member)}, 8);
        bench_check(
            !idt_ranking_set_key(work.draws.ranking, key, length, work_first_score(&work.draws, member)));
    }
    measure("add_key", input, add_key, &work, 0);
    measure("rank_key", input, rank_key, &work, 0);
    measure("page_keys", input, page_keys, &work, 0);
    measure("around_key", input, around_key, &work, 0);
    measure("score_key+remove_key+set_key", input, remove_and_set_key, &work, 0);
    idt_ranking_close(work.draws.ranking);
    free(work.draws.popular);
    free(work.texts);
}

static void open_and_close(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    for (uint64_t i = 0; i < count; i++)
        idt_ranking_close(open_ranking(IDT_KEY_NUMBER));
}

static void replay(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    size_t rows;
    const bench_view *views = bench_trace("", &rows);
    idt_ranking *ranking = open_ranking(IDT_KEY_TEXT);
    for (uint64_t i = 0; i < count; i++)
        bench_check(!idt_ranking_add_key(ranking, views[i % rows].path, views[i % rows].path_length, 1));
    idt_ranking_close(ranking);
}

/* The most that a member costs at any size from 20,000 up, when keys come in order and all then move. */
static void weigh(const char *name) {
    if (!bench_wanted(name) || !bench_heap_bytes())
        return;
    double most = 0;
    for (uint64_t members = 20000; members < bench_scale(21000, 200000); members += members / 8) {
        size_t heap = bench_heap_bytes();
        idt_ranking *ranking = open_ranking(IDT_KEY_NUMBER);
        for (uint64_t i = 0; i < 4 * members; i++)
            bench_check(!idt_ranking_add(ranking, i < members ? i : work_draw(i, (uint32_t)members), 1));
        double each = (double)(bench_heap_bytes() - heap) / (double)members;
        most = each > most ? each : most;
        idt_ranking_close(ranking);
    }
    bench_report(name, "bytes", most, NULL, 0, 0);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    for (bench_pattern pattern = 0; pattern < BENCH_PATTERNS; pattern++)
        measure_numbers(pattern);
    measure_texts("50k-uuid", 16);
    measure_texts("50k-24-bytes", 24);
    measure_texts("50k-1024-bytes", IDT_KEY_MAX);
    measure("open+close", "empty", open_and_close, NULL, 0);
    size_t rows;
    if (bench_trace("ranking/add_key/trace", &rows))
        bench_measure(&(bench_row){.name = "ranking/add_key/trace", .ours.run = replay, .step = rows});
    weigh("ranking/memory/worst-size");
    return bench_finish();
}
