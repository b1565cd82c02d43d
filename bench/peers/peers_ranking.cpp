// The ranking beside Boost.MultiIndex with a hashed and a ranked index. Boost takes no lock; we do.
#include "count/ranking_work.h"

#if __has_include(<boost/multi_index/ranked_index.hpp>)
#include <boost/multi_index/hashed_index.hpp>
#include <boost/multi_index/identity.hpp>
#include <boost/multi_index/member.hpp>
#include <boost/multi_index/ranked_index.hpp>
#include <boost/multi_index_container.hpp>

#include <string>

namespace {

namespace multi = boost::multi_index;
const char *const peer_name = "Boost.MultiIndex";

struct member {
    uint64_t key;
    int64_t score;
    bool operator<(const member &other) const {
        return score != other.score ? score > other.score : key < other.key;
    }
};
using board = boost::multi_index_container<
    member, multi::indexed_by<multi::hashed_unique<multi::member<member, uint64_t, &member::key>>,
                              multi::ranked_non_unique<multi::identity<member>>>>;

void add_boost(void *state, uint64_t count, unsigned) {
    auto *work = static_cast<ranking_work *>(state);
    auto &members = *static_cast<board *>(work->ranking);
    for (uint64_t i = work_take(work, count), end = i + count; i < end; i++)
        bench_check(members.modify(members.find(work_popular_key(work, i)), [](member &it) { it.score++; }));
}

size_t rank_in(const board &members, uint64_t key) {
    return members.get<1>().rank(members.project<1>(members.find(key)));
}

void rank_boost(void *state, uint64_t count, unsigned) {
    auto *work = static_cast<ranking_work *>(state);
    for (uint64_t i = work_take(work, count), end = i + count; i < end; i++)
        bench_check(rank_in(*static_cast<board *>(work->ranking),
                            bench_key(work->pattern, work_draw(i, work->members))) < work->members);
}

void page_boost(void *state, uint64_t count, unsigned) {
    auto *work = static_cast<ranking_work *>(state);
    for (uint64_t i = work_take(work, count), end = i + count; i < end; i++) {
        uint64_t keys[WORK_PAGE];
        int64_t scores[WORK_PAGE];
        auto it = static_cast<board *>(work->ranking)->get<1>().nth(work_draw(i, work->members - WORK_PAGE));
        for (size_t got = 0; got < WORK_PAGE; got++, ++it) {
            keys[got] = it->key;
            scores[got] = it->score;
        }
        bench_keep(keys);
        bench_keep(scores);
        bench_check(scores[0] >= scores[WORK_PAGE - 1]);
    }
}

void compare(uint32_t count) {
    auto name = [=](const char *routine) {
        return std::string("ranking/") + routine + "/" + bench_size_name(count);
    };
    bool wanted = false;
    for (const char *routine : {"add", "rank", "page", "memory"})
        wanted |= bench_wanted(name(routine).c_str());
    if (!wanted)
        return;
    ranking_work ours = work_open(count, BENCH_RANDOM), theirs = ours;
    uint64_t warm_up = std::min<uint64_t>(uint64_t{10} * count, ours.draw_count / 4);

    size_t heap = bench_heap_bytes();
    work_fill_ours(&ours);
    work_add_ours(&ours, warm_up, 0);
    size_t our_bytes = bench_heap_bytes() - heap;
    board members;
    theirs.ranking = &members;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = work_member(&theirs, i);
        members.insert({bench_key(theirs.pattern, number), work_first_score(&theirs, number)});
    }
    add_boost(&theirs, warm_up, 0);
    size_t their_bytes = bench_heap_bytes() - heap - our_bytes;
    for (uint32_t number = 0; number < count; number += count / 1000) {
        uint64_t key = bench_key(ours.pattern, number);
        size_t rank;
        bench_check(idt_ranking_rank(static_cast<idt_ranking *>(ours.ranking), key, &rank) == IDT_OK &&
                    rank == rank_in(members, key));
    }

    auto measure = [&](const char *routine, auto *our_run, auto *their_run, double target) {
        std::string row_name = name(routine);
        bench_row row{.name = row_name.c_str(),
                      .ours = {.run = our_run, .argument = &ours},
                      .peers = {{.name = peer_name, .run = their_run, .argument = &theirs}},
                      .target = target};
        bench_measure(&row);
    };
    measure("add", work_add_ours, add_boost, 2);
    measure("rank", work_rank_ours, rank_boost, 2);
    measure("page", work_page_ours, page_boost, 4);
    if (bench_wanted(name("memory").c_str()))
        bench_report(name("memory").c_str(), "bytes", static_cast<double>(our_bytes) / count, peer_name,
                     static_cast<double>(their_bytes) / count, 2);
    work_close_ours(&ours);
}

void compare_all() {
    for (uint32_t count : {50000, 1000000, 10000000})
        if (count <= bench_scale(50000, count))
            compare(count);
}

} // namespace
#else
static void compare_all() {
    bench_skip("ranking/add", "Boost is not installed");
}
#endif

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape)
    bench_start(argc, argv);
    compare_all();
    return bench_finish();
}
