// Single UUIDs to text and back, beside Boost built like us: for any processor of the architecture.
#include "peers/boost_uuid.hpp"

// Boost is inlined, and we are not: this is the cost of the cheapest call into the shared library.
LOOP(call_floor, 1, bench_check(idt_uuid_version(samples.ids[n]) == 4))

int main(int argc, char **argv) {
    bench_start(argc, argv);
    make_samples();
#ifdef HAVE_BOOST_UUID
    measure("uuid/format", uuid_format, 1, subject_of("Boost -O2", boost_format, nullptr), 1);
    measure("uuid/parse", uuid_parse_one, 1, subject_of("Boost -O2", boost_parse, nullptr), 1.5);
#else
    bench_skip("uuid/format, uuid/parse", "Boost 1.91 is not installed");
#endif
    bench_subject floor = subject_of("floor: a bare call", call_floor, nullptr);
    measure("uuid/format/floor", uuid_format, 1, floor, BENCH_FLOOR_TARGET);
    measure("uuid/parse/floor", uuid_parse_one, 1, floor, BENCH_FLOOR_TARGET);
    measure("ulid/format/floor", ulid_format, 1, floor, BENCH_FLOOR_TARGET);
    return bench_finish();
}
