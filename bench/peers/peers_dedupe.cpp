// The duplicate filter beside Boost's concurrent_flat_map holding an expiry for each pair.
#include "count/dedupe_views.h"

#if __has_include(<boost/unordered/concurrent_flat_map.hpp>)
#include <boost/unordered/concurrent_flat_map.hpp>

#include <algorithm>
#include <atomic>
#include <string>

namespace {

const char *const peer_name = "Boost concurrent_flat_map";

struct pair_hash {
    using is_avalanching = std::true_type;
    size_t operator()(const std::pair<uint64_t, uint64_t> &pair) const {
        auto product =
            static_cast<__uint128_t>(pair.first ^ 0xa0761d6478bd642f) * (pair.second ^ 0xe7037ed1a0b428db);
        return (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) * 0x9e3779b97f4a7c15;
    }
};

// Expired pairs are swept once a window.
template <class Key, class Hash> struct boost_filter {
    boost::concurrent_flat_map<Key, uint64_t, Hash> expiries;
    std::atomic<uint64_t> next_sweep{VIEWS_WINDOW_MS};

    bool check(const Key &pair, uint64_t unix_ms) {
        uint64_t due = next_sweep.load(std::memory_order_relaxed), until = unix_ms + VIEWS_WINDOW_MS;
        if (unix_ms >= due && next_sweep.compare_exchange_strong(due, until))
            expiries.erase_if(
                [=](const auto &entry) { return entry.second + VIEWS_WINDOW_MS / 8 <= unix_ms; });
        bool expired = false;
        return expiries.try_emplace_or_visit(pair, until, [&](auto &entry) {
            if ((expired = entry.second <= unix_ms))
                entry.second = until;
        }) || expired;
    }
};
using number_filter = boost_filter<std::pair<uint64_t, uint64_t>, pair_hash>;
using text_filter = boost_filter<std::string, boost::hash<std::string>>;

inline bool check_boost(void *filter, uint64_t key, uint64_t viewer, uint64_t unix_ms) {
    return static_cast<number_filter *>(filter)->check({key, viewer}, unix_ms);
}

void run_boost(void *stream, uint64_t count, unsigned) {
    views_run(static_cast<view_stream *>(stream), check_boost, count);
}

void compare(uint64_t live, bool repeats_only) {
    std::string name =
        std::string("dedupe/check/") + (repeats_only ? "repeats-" : "mixed-") + bench_size_name(live);
    std::string memory_name = std::string("dedupe/memory/") + bench_size_name(live);
    bool weigh = !repeats_only && bench_wanted(memory_name.c_str());
    if (!weigh && !bench_wanted((name + "/1t").c_str()) && !bench_wanted((name + "/2t").c_str()))
        return;
    size_t heap = bench_heap_bytes();
    number_filter peer;
    idt_dedupe *filter = views_open_filter(nullptr, live, IDT_KEY_NUMBER);
    view_stream ours{live, repeats_only, BENCH_RANDOM, filter, 0, 0}, theirs = ours;
    theirs.filter = &peer;
    views_warm(&ours, view_check_ours);
    views_warm(&theirs, check_boost);
    bench_check(ours.firsts == theirs.firsts);

    idt_dedupe_stats stats{.size = sizeof stats};
    bench_check(idt_dedupe_get_stats(filter, &stats) == IDT_OK && stats.full == 0);
    if (weigh)
        bench_report(memory_name.c_str(), "bytes",
                     static_cast<double>(stats.bytes) / static_cast<double>(live), peer_name,
                     static_cast<double>(bench_heap_bytes() - heap) / static_cast<double>(live), 0);
    // A round spans a window, and so one of the peer's sweeps. At 10M that takes too long: it gets them free.
    uint64_t step = repeats_only || live > 1000000 ? uint64_t{2} * VIEWS_BLOCK : views_per_window(&ours);
    for (unsigned threads : {1, 2}) {
        bench_row row{.name = name.c_str(),
                      .ours = {.run = views_run_ours, .argument = &ours},
                      .peers = {{.name = peer_name, .run = run_boost, .argument = &theirs}},
                      .target = 2,
                      .threads = threads,
                      .step = step / threads / VIEWS_BLOCK * VIEWS_BLOCK};
        bench_measure(&row);
    }
    if (ours.position && theirs.position) {
        views_verify(&ours);
        views_verify(&theirs);
    }
    idt_dedupe_close(filter);
}

// The trace over and over, later each time.
struct replay {
    const bench_view *views;
    size_t count;
    void *filter;
    uint64_t passes = 0, firsts = 0;
};

template <bool (*check)(void *, const bench_view &, uint64_t)>
void run_trace(void *state, uint64_t count, unsigned) {
    auto *self = static_cast<replay *>(state);
    uint64_t span =
        self->views[self->count - 1].unix_ms - self->views[0].unix_ms + uint64_t{2} * VIEWS_WINDOW_MS;
    for (uint64_t done = 0; done < count; done += self->count, self->passes++)
        for (const bench_view *view = self->views; view < self->views + self->count; view++)
            self->firsts += check(self->filter, *view, view->unix_ms + self->passes * span);
}

bool trace_ours(void *filter, const bench_view &view, uint64_t unix_ms) {
    int first;
    bench_check(idt_dedupe_check_key_at(static_cast<idt_dedupe *>(filter), view.path, view.path_length,
                                        view.viewer, view.viewer_length, unix_ms, &first) == IDT_OK);
    return first;
}

bool trace_boost(void *filter, const bench_view &view, uint64_t unix_ms) {
    static std::string pair;
    pair.assign(view.path, view.path_length).append(1, '\t').append(view.viewer, view.viewer_length);
    return static_cast<text_filter *>(filter)->check(pair, unix_ms);
}

// No window has more live pairs than this.
uint64_t most_views_in_a_window(const bench_view *views, size_t count) {
    size_t most = 0;
    for (size_t first = 0, last = 0; last < count; last++) {
        while (views[first].unix_ms + VIEWS_WINDOW_MS < views[last].unix_ms)
            first++;
        most = std::max(most, last - first + 1);
    }
    return most;
}

// Like the rows above, the one with a target sizes the filter for its traffic.
void compare_on_trace(const char *name, bool sized) {
    size_t count;
    const bench_view *views = bench_wanted(name) ? bench_trace(name, &count) : nullptr;
    if (!views)
        return;
    text_filter peer;
    idt_dedupe *filter =
        views_open_filter(nullptr, sized ? most_views_in_a_window(views, count) : 0, IDT_KEY_TEXT);
    replay ours{views, count, filter}, theirs{views, count, &peer};
    bench_row row{.name = name,
                  .ours = {.run = run_trace<trace_ours>, .argument = &ours},
                  .peers = {{.name = peer_name, .run = run_trace<trace_boost>, .argument = &theirs}},
                  .target = sized ? 2.0 : 0,
                  .step = count};
    bench_measure(&row);
    bench_check(ours.firsts * theirs.passes == theirs.firsts * ours.passes);
    idt_dedupe_close(filter);
}

void compare_all() {
    for (uint64_t live : {50000, 1000000, 10000000})
        for (bool repeats_only : {false, true})
            if (live <= bench_scale(50000, live))
                compare(live, repeats_only);
    compare_on_trace("dedupe/check_key/trace", true);
    compare_on_trace("dedupe/check_key/trace, capacity 2M", false);
}

} // namespace
#else
static void compare_all() {
    bench_skip("dedupe/check", "Boost 1.83 or later is not installed");
}
#endif

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape)
    bench_start(argc, argv);
    compare_all();
    return bench_finish();
}
