// Boost.UUID's text routines over the samples of id/loops.h, where Boost 1.91 or later is installed.
#ifndef IDT_BENCH_BOOST_UUID_HPP
#define IDT_BENCH_BOOST_UUID_HPP

#include "id/loops.h"

#if __has_include(<boost/uuid/detail/from_chars.hpp>)
#define HAVE_BOOST_UUID
#include <boost/uuid.hpp>

// Inlined into the loop, as in a program that includes Boost. A batch keeps every result, as ours does.
static inline void boost_write(const uint8_t *id, char *text) {
    boost::uuids::uuid value;
    memcpy(value.begin(), id, 16);
    *boost::uuids::to_chars(value, text) = '\0';
}

static inline void boost_read(const char *text, uint8_t *id) {
    boost::uuids::uuid value;
    bench_check(boost::uuids::from_chars(text, text + 36, value).ec == boost::uuids::from_chars_error::none);
    memcpy(id, value.begin(), 16);
}

LOOP(boost_format, 1, boost_write(samples.ids[n], text))
LOOP(boost_parse, 1, boost_read(samples.uuids[n], id))
LOOP(boost_format_many, BATCH, for (size_t i = 0; i < BATCH; i++) boost_write(samples.ids[i], text + 37 * i))
LOOP(boost_parse_many, BATCH, for (size_t i = 0; i < BATCH; i++) boost_read(samples.uuids[i], id + 16 * i))
#endif

#endif
