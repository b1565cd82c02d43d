// The counter beside the tables that can be drained under writers.
#include <algorithm>
#include <atomic>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <idtally/counter.h>

#include "count/counter_load.h"

#if __has_include(<boost/unordered/concurrent_flat_map.hpp>) && __has_include(<parallel_hashmap/phmap.h>) && __has_include(<urcu/rculfhash.h>)
#define _LGPL_SOURCE // liburcu's inline read side
#include <boost/unordered/concurrent_flat_map.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <parallel_hashmap/phmap.h>
#include <urcu/urcu-memb.h>
// after the flavour, as liburcu asks
#include <urcu/rculfhash.h>

namespace {

// Text keys are looked up by view, so that a hit allocates nothing.
struct Hash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const {
        return boost::hash<std::string_view>{}(text);
    }
    using is_avalanching = std::true_type;
};
template <class Key>
using HashOf = std::conditional_t<std::is_same_v<Key, std::string>, Hash, boost::hash<Key>>;

template <class Key> struct BoostConcurrent {
    static constexpr const char *name = "Boost concurrent_flat_map";
    boost::concurrent_flat_map<Key, int64_t, HashOf<Key>, std::equal_to<>> map;

    template <class View> void add(View key) {
        map.try_emplace_or_visit(key, 1, [](auto &entry) { entry.second++; });
    }
    template <class View> int64_t read(View key) {
        int64_t count = 0;
        map.cvisit(key, [&](const auto &entry) { count = entry.second; });
        return count;
    }
    uint64_t drain() {
        uint64_t sum = 0;
        map.erase_if([&](auto &entry) { return sum += entry.second, true; });
        return sum;
    }
};

template <class Key> struct Phmap {
    static constexpr const char *name = "parallel-hashmap";
    using Map = phmap::parallel_flat_hash_map<Key, int64_t, HashOf<Key>, std::equal_to<>,
                                              std::allocator<std::pair<const Key, int64_t>>, 6, std::mutex>;
    Map map;

    template <class View> void add(View key) {
        map.lazy_emplace_l(
            key, [](auto &entry) { entry.second++; }, [&](const auto &construct) { construct(Key(key), 1); });
    }
    template <class View> int64_t read(View key) {
        int64_t count = 0;
        map.if_contains(key, [&](const auto &entry) { count = entry.second; });
        return count;
    }
    uint64_t drain() {
        uint64_t sum = 0;
        for (size_t i = 0; i < Map::subcnt(); i++)
            map.with_submap_m(i, [&](auto &part) {
                for (const auto &entry : part)
                    sum += entry.second;
                part.clear();
            });
        return sum;
    }
};

template <class Key> struct Locked {
    static constexpr const char *name = "mutex + Boost unordered_flat_map";
    std::mutex lock;
    boost::unordered_flat_map<Key, int64_t, HashOf<Key>, std::equal_to<>> map, spare;

    template <class View> void add(View key) {
        std::lock_guard held(lock);
        map.try_emplace(key, 0).first->second++;
    }
    template <class View> int64_t read(View key) {
        std::lock_guard held(lock);
        auto found = map.find(key);
        return found == map.end() ? 0 : found->second;
    }
    uint64_t drain() {
        {
            std::lock_guard held(lock);
            map.swap(spare);
        }
        uint64_t sum = 0;
        for (const auto &entry : spare)
            sum += entry.second;
        spare.clear();
        return sum;
    }
};

struct RcuThread {
    RcuThread() {
        urcu_memb_register_thread();
    }
    ~RcuThread() {
        urcu_memb_unregister_thread();
    }
};

inline void enrol_thread() {
    thread_local RcuThread registered;
}

// A drain swaps each count for zero and keeps the node, which spares this peer all reclamation.
template <class Key> struct Rcu {
    static constexpr const char *name = "liburcu cds_lfht";
    struct Node {
        cds_lfht_node link;
        Key key;
        std::atomic<int64_t> count;
    };
    cds_lfht *table;

    explicit Rcu(size_t keys)
        : table(cds_lfht_new_flavor(std::bit_ceil(keys), 1, 0, 0, &urcu_memb_flavor, nullptr)) {
    }
    ~Rcu() {
        std::vector<Node *> nodes;
        each([&](Node *node) { nodes.push_back(node), cds_lfht_del(table, &node->link); });
        for (Node *node : nodes)
            delete node;
        cds_lfht_destroy(table, nullptr);
    }
    static void enter() {
        enrol_thread();
        urcu_memb_read_lock();
    }
    template <class Visit> void each(Visit visit) {
        enter();
        cds_lfht_iter at;
        for (cds_lfht_first(table, &at); cds_lfht_iter_get_node(&at); cds_lfht_next(table, &at))
            visit(reinterpret_cast<Node *>(cds_lfht_iter_get_node(&at)));
        urcu_memb_read_unlock();
    }
    template <class View> Node *find(View key) {
        auto matches = [](cds_lfht_node *node, const void *wanted) -> int {
            return reinterpret_cast<Node *>(node)->key == *static_cast<const View *>(wanted);
        };
        size_t hash = HashOf<Key>{}(key) * 0x9e3779b97f4a7c15 >> 20;
        cds_lfht_iter at;
        cds_lfht_lookup(table, hash, matches, &key, &at);
        if (cds_lfht_node *found = cds_lfht_iter_get_node(&at))
            return reinterpret_cast<Node *>(found);
        auto *made = new Node{{}, Key(key), 0};
        auto *kept = reinterpret_cast<Node *>(cds_lfht_add_unique(table, hash, matches, &key, &made->link));
        if (kept != made)
            delete made;
        return kept;
    }
    template <class View> void add(View key) {
        enter();
        find(key)->count.fetch_add(1, std::memory_order_relaxed);
        urcu_memb_read_unlock();
    }
    template <class View> int64_t read(View key) {
        enter();
        int64_t count = find(key)->count.load(std::memory_order_relaxed);
        urcu_memb_read_unlock();
        return count;
    }
    uint64_t drain() {
        uint64_t sum = 0;
        each([&](Node *node) { sum += node->count.exchange(0); });
        return sum;
    }
};

template <template <class> class Peer, class Key, bool reads> struct Adapted {
    static void *make(const counter_load *load) {
        if constexpr (std::is_constructible_v<Peer<Key>, size_t> && !std::is_aggregate_v<Peer<Key>>)
            return new Peer<Key>(load->distinct);
        else
            return new Peer<Key>();
    }
    static void add(void *table, const counter_load *load, const uint64_t *views, size_t count) {
        auto &peer = *static_cast<Peer<Key> *>(table);
        const counter_text *texts = load->texts;
        for (size_t i = 0; i < count; i++) {
            if constexpr (std::is_same_v<Key, std::string>)
                peer.add(std::string_view(texts[views[i]].bytes, texts[views[i]].length));
            else
                peer.add(views[i]);
            if constexpr (reads)
                bench_check(peer.read(views[i]) > 0);
        }
    }
    static constexpr counter_table table = {
        Peer<Key>::name, make, add, [](void *peer) { return static_cast<Peer<Key> *>(peer)->drain(); },
        [](void *peer) { delete static_cast<Peer<Key> *>(peer); }};
};

template <class Key, bool reads = false> void compare(const char *routine, const counter_load &load) {
    const counter_table *peers[] = {&Adapted<BoostConcurrent, Key, reads>::table,
                                    &Adapted<Phmap, Key, reads>::table, &Adapted<Locked, Key, reads>::table,
                                    &Adapted<Rcu, Key, reads>::table};
    counter_measure(routine, load, reads ? &counter_add_and_read : &counter_add, peers, 4, 2);
}

uint64_t take_keys() {
    return bench_scale(5000, 1000000);
}

void take_ours(void *counter, uint64_t count, unsigned) {
    for (; count > 0; count -= take_keys()) {
        bench_pause();
        for (uint64_t i = 0; i < take_keys(); i++)
            bench_check(idt_counter_add(static_cast<idt_counter *>(counter), bench_key(BENCH_RANDOM, i), 1) ==
                        0);
        bench_resume();
        bench_check(counter_add.drain(counter) == take_keys());
    }
}

void take_boost(void *state, uint64_t count, unsigned) {
    auto &peer = *static_cast<BoostConcurrent<uint64_t> *>(state);
    for (; count > 0; count -= take_keys()) {
        bench_pause();
        for (uint64_t i = 0; i < take_keys(); i++)
            peer.add(bench_key(BENCH_RANDOM, i));
        bench_resume();
        std::vector<std::pair<uint64_t, int64_t>> batch;
        batch.reserve(peer.map.size());
        peer.map.erase_if([&](auto &entry) { return batch.emplace_back(entry), true; });
        std::sort(batch.begin(), batch.end(), [](auto &a, auto &b) { return a.first < b.first; });
        bench_check(batch.size() == take_keys());
    }
}

void compare_take() {
    counter_load numbers = {};
    void *counter = counter_add.make(&numbers);
    BoostConcurrent<uint64_t> peer;
    bench_row row = {.name = "counter/take+commit/1M, per key",
                     .ours = {.run = take_ours, .argument = counter},
                     .peers = {{.name = "Boost erase_if + std::sort", .run = take_boost, .argument = &peer}},
                     .target = 2,
                     .step = take_keys()};
    bench_measure(&row);
    counter_add.destroy(counter);
}

void compare_all() {
    compare<uint64_t>("add", {.name = "hot key", .distinct = 1});
    compare<uint64_t>("add", {.name = "zipf 50k", .distinct = 50000, .zipf = 0.99});
    compare<uint64_t>("add", {.name = "zipf 1M", .distinct = 1000000, .zipf = 0.99});
    compare<uint64_t>("add", {.name = "uniform 1M", .distinct = 1000000});
    compare<uint64_t>("add", {.name = "zipf 50k, drained", .distinct = 50000, .zipf = 0.99, .drain_ms = 10});
    compare<uint64_t, true>("add+pending", {.name = "zipf 50k", .distinct = 50000, .zipf = 0.99});
    compare<std::string>("add_key",
                         {.name = "zipf 50k, 24 B", .distinct = 50000, .zipf = 0.99, .text_length = 24});
    compare_take();
}

} // namespace
#else
static void compare_all() {
    bench_skip("counter/add", "Boost 1.83 or later, parallel-hashmap or liburcu is not installed");
}
#endif

int main(int argc, char **argv) {
    bench_start(argc, argv);
    compare_all();
    return bench_finish();
}
