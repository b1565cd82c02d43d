// The bindings of examples/ffi, each beside its language's usual packages and in the same process as them.
//
// Each language is a coprocess whose first line lists its routines: "uuid7" for one call of the binding,
// "uuid7/256" for one batch of that many IDs, and "uuid7@package" for one call of a peer. All give text.
// "crossing" calls a C function that does nothing, which no single call can beat.
#include <iterator>
#include <sstream>
#include <vector>

#include "peers/coprocess.hpp"

namespace {

constexpr double target = 2;

struct batched {
    bench_subject calls;
    uint64_t size;
};

void run_batches(void *state, uint64_t count, unsigned thread) {
    auto [calls, size] = *static_cast<batched *>(state);
    calls.run(calls.argument, count / size, thread);
}

// A row for each peer of the routine, or one without any.
void measure(coprocess &process, const std::string &area, const std::string &routine,
             const std::vector<std::string> &all) {
    size_t slash = routine.find('/');
    batched ours{process.subject(nullptr, routine.c_str()),
                 slash == routine.npos ? 1 : std::stoul(routine.substr(slash + 1))};
    std::string name = area + "/" + routine, marker = routine.substr(0, slash) + "@";
    bench_row row{};
    row.ours = {nullptr, run_batches, nullptr, nullptr, &ours};
    row.step = ours.size;
    run_batches(&ours, ours.size, 0);
    for (const std::string &peer : all) {
        if (!peer.starts_with(marker))
            continue;
        const char *package = peer.c_str() + marker.size();
        std::string beside = name + " beside " + package;
        row.name = beside.c_str();
        row.peers[0] = process.subject(package, peer.c_str());
        row.peers[0].run(row.peers[0].argument, 1,
                         0); // a first call may load code, which would upset calibration
        row.target = target;
        bench_measure(&row);
    }
    row.name = name.c_str();
    if (!row.peers[0].run)
        bench_measure(&row);
}

} // namespace

int main(int argc, char **argv) {
    bench_start(argc, argv);
    for (const char *language : {"python", "node", "go", "php", "rust"}) {
        const char *command[] = {"bench/ffi/serve", language, nullptr};
        coprocess process(command);
        std::string area = std::string("ffi/") + language;
        if (!process.ready)
            bench_skip(area.c_str(), "the language or one of its packages is not installed");
        std::istringstream greeting(process.greeting);
        std::vector<std::string> routines{std::istream_iterator<std::string>(greeting), {}};
        for (const std::string &routine : routines)
            if (routine.find('@') == routine.npos)
                measure(process, area, routine, routines);
    }
    return bench_finish();
}
