// Single UUIDs to text and back, beside Boost built like us: for any processor of the architecture.
#include "peers/boost_uuid.hpp"

int main(int argc, char **argv) {
    bench_start(argc, argv);
#ifdef HAVE_BOOST_UUID
    make_samples();
    measure("uuid/format", uuid_format, 1, subject_of("Boost -O2", boost_format, nullptr), 1);
    measure("uuid/parse", uuid_parse_one, 1, subject_of("Boost -O2", boost_parse, nullptr), 1.5);
#else
    bench_skip("uuid/format, uuid/parse", "Boost 1.91 is not installed");
#endif
    return bench_finish();
}
