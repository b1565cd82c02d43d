// UUIDs beside Boost and libuuid, and ULID text beside Go's oklog/ulid.
#include <atomic>
#include <mutex>

#include <dlfcn.h>

#include "peers/boost_uuid.hpp"
#include "peers/coprocess.hpp"

namespace {

#ifdef HAVE_BOOST_UUID
boost::uuids::time_generator_v7 *boost_v7;
boost::uuids::random_generator *boost_v4;
std::mutex boost_lock;

LOOP(boost_uuid7, 1, memcpy(id, (*boost_v7)().begin(), 16))
LOOP(boost_uuid7_locked, 1, std::lock_guard guard(boost_lock); memcpy(id, (*boost_v7)().begin(), 16))
LOOP(boost_uuid4, 1, memcpy(id, (*boost_v4)().begin(), 16))

// What any ordered ID with an honest time must do: look at the time, and take a number from a shared word.
alignas(128) std::atomic<uint64_t> shared_word;
#ifdef __x86_64__
LOOP(order_floor, 1, bench_keep(__builtin_ia32_rdtsc()); bench_keep(shared_word++))
#else
LOOP(order_floor, 1, bench_keep(bench_now_ns()); bench_keep(shared_word++))
#endif

void beside_boost() {
    static boost::uuids::time_generator_v7 time_generator;
    static boost::uuids::random_generator random_generator;
    boost_v7 = &time_generator;
    boost_v4 = &random_generator;
    bench_subject v7 = subject_of("Boost", boost_uuid7, nullptr),
                  v4 = subject_of("Boost", boost_uuid4, nullptr);
    measure("uuid7/generate", uuid7, 1, v7, 3);
    measure_threads("uuid7/generate", subject_of(nullptr, uuid7, nullptr), 1,
                    subject_of("Boost behind a mutex", boost_uuid7_locked, nullptr), 4, 2);
    measure_threads("uuid7/generate/floor", subject_of(nullptr, uuid7, nullptr), 1,
                    subject_of("floor: cycle counter and shared add", order_floor, nullptr), 0, 2);
    measure("uuid7/generate/batch", uuid7_many, BATCH, v7, 12);
    measure("uuid4/generate", uuid4, 1, v4, 3);
    measure("uuid4/generate/batch", uuid4_many, BATCH, v4, 6);
    measure("uuid/format/batch", uuid_format_many, BATCH,
            subject_of("Boost native", boost_format_many, nullptr), 2);
    measure("uuid/parse/batch", uuid_parse_many, BATCH, subject_of("Boost native", boost_parse_many, nullptr),
            2);
}
#else
void beside_boost() {
    bench_skip("uuid7, uuid4, uuid", "Boost 1.91 is not installed");
}
#endif

LOOP(libuuid_generate, 1, reinterpret_cast<void (*)(uint8_t *)>(state)(id))

// Loaded by path, since the system's older libuuid has the same name.
void beside_libuuid() {
    void *library = dlopen(PEERS_DIR "/conda/lib/libuuid.so.1", RTLD_NOW | RTLD_LOCAL);
    void *v7 = library ? dlsym(library, "uuid_generate_time_v7") : nullptr;
    if (!v7)
        return bench_skip("uuid7/generate/libuuid", "libuuid 2.42 is not installed");
    measure("uuid7/generate/libuuid", uuid7, 1, subject_of("libuuid 2.42", libuuid_generate, v7), 0);
    measure("uuid4/generate/libuuid", uuid4, 1,
            subject_of("libuuid 2.42", libuuid_generate, dlsym(library, "uuid_generate_random")), 0);
}

void beside_oklog() {
    const char *command[] = {OKLOG_PEER, nullptr};
    coprocess go(command);
    if (!go.ready)
        return bench_skip("ulid/format, ulid/parse", "Go or oklog/ulid is not installed");
    measure("ulid/format", ulid_format, 1, go.subject("Go oklog/ulid", "format"), 7);
    measure("ulid/parse", ulid_parse, 1, go.subject("Go oklog/ulid", "parse"), 4.5);
}

} // namespace

int main(int argc, char **argv) {
    bench_start(argc, argv);
    make_samples();
    beside_boost();
    beside_libuuid();
    beside_oklog();
    return bench_finish();
}
