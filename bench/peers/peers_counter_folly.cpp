// add_many beside folly's AtomicHashMap, which is sized beforehand and cannot be emptied under writers.
#include <atomic>

#include "count/counter_load.h"

#if __has_include(<folly/AtomicHashMap.h>)
#define GLOG_USE_GLOG_EXPORT
#include <folly/AtomicHashMap.h>

namespace {

using Map = folly::AtomicHashMap<uint64_t, int64_t>;

void *make(const counter_load *load) {
    Map::Config config;
    config.maxLoadFactor = 0.5; // faster than its default of 0.8
    return new Map(load->distinct, config);
}

void add(void *table, const counter_load *, const uint64_t *views, size_t count) {
    auto &map = *static_cast<Map *>(table);
    for (size_t i = 0; i < count; i++) {
        auto found = map.find(views[i]);
        if (found == map.end())
            found = map.insert(views[i], 0).first;
        std::atomic_ref(found->second).fetch_add(1, std::memory_order_relaxed);
    }
}

uint64_t sum(void *table) {
    uint64_t total = 0;
    for (const auto &entry : *static_cast<Map *>(table))
        total += entry.second;
    return total;
}

void compare_all() {
    const counter_table table = {"folly AtomicHashMap", make, add, sum,
                                 [](void *map) { delete static_cast<Map *>(map); }};
    const counter_table *peer = &table;
    const counter_load loads[] = {{.name = "zipf 50k", .distinct = 50000, .zipf = 0.99},
                                  {.name = "zipf 1M", .distinct = 1000000, .zipf = 0.99},
                                  {.name = "uniform 1M", .distinct = 1000000}};
    for (const counter_load &load : loads)
        counter_measure("add_many", load, &counter_add_many, &peer, 1, 2);
}

} // namespace
#else
static void compare_all() {
    bench_skip("counter/add_many", "folly is not installed");
}
#endif

int main(int argc, char **argv) {
    bench_start(argc, argv);
    compare_all();
    return bench_finish();
}
