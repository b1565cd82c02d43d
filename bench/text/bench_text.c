/* IDs to text and back. IDT_SIMD=portable, ssse3 and so on times another level. */
#include <stdio.h>
#include <uuid/uuid.h>

#include "id/loops.h"

static const char longest_prefix[] = "a_prefix_of_sixty_three_characters_is_the_longest_typeid_allows";
static char typeids[SAMPLES][IDT_TYPEID_TEXT_SIZE], long_typeids[SAMPLES][IDT_TYPEID_TEXT_SIZE];
static char prefixed_ulids[SAMPLES][IDT_TYPEID_TEXT_SIZE];

LOOP(libuuid_unparse, 1, uuid_unparse_lower(samples.ids[n], text))
LOOP(libuuid_parse, 1, bench_check(uuid_parse(samples.uuids[n], id) == 0))

LOOP_OK(uuid_parse_pasted, 1, idt_uuid_parse("{017F22E279B07CC398C4DC0C0C07398F}", 34, id))
LOOP(uuid_parse_refused, 1,
     bench_check(idt_uuid_parse("017f22e2-79b0-7cc3-98c4-dc0c0c07398g", 36, id) == IDT_ERR_PARSE))
LOOP(ulid_parse_refused, 1,
     bench_check(idt_ulid_parse("80000000000000000000000000", 26, id) == IDT_ERR_PARSE))
LOOP_OK(ulid_format_many, BATCH,
        idt_ulid_format_many((const uint8_t *)samples.ids, BATCH, '\0', text, sizeof text, NULL))
LOOP_OK(ulid_parse_many, BATCH,
        idt_ulid_parse_many((const char *)samples.ulids, IDT_ULID_TEXT_SIZE, BATCH, id, NULL))

LOOP_OK(typeid_format, 1, idt_typeid_format("post", samples.ids[n], text))
LOOP_OK(typeid_format_long, 1, idt_typeid_format(longest_prefix, samples.ids[n], text))
LOOP_OK(typeid_parse, 1, idt_typeid_parse("post", typeids[n], 31, id))
LOOP_OK(typeid_parse_long, 1, idt_typeid_parse(longest_prefix, long_typeids[n], 90, id))
LOOP_OK(typeid_parse_any, 1, idt_typeid_parse(NULL, typeids[n], 31, id))
LOOP(typeid_parse_refused, 1, bench_check(idt_typeid_parse("user", typeids[n], 31, id) == IDT_ERR_PARSE))
LOOP_OK(prefixed_ulid_format, 1, idt_prefixed_ulid_format("post", samples.ids[n], text))
LOOP_OK(prefixed_ulid_parse, 1, idt_prefixed_ulid_parse("post", prefixed_ulids[n], 31, id))
LOOP(simd_level, 1, bench_check(*idt_simd_level()))

int main(int argc, char **argv) {
    bench_start(argc, argv);
    printf("codecs: %s\n", idt_simd_level());
    make_samples();
    for (size_t n = 0; n < SAMPLES; n++)
        bench_check(idt_typeid("post", typeids[n]) == IDT_OK &&
                    idt_typeid(longest_prefix, long_typeids[n]) == IDT_OK &&
                    idt_prefixed_ulid("post", prefixed_ulids[n]) == IDT_OK);
    const bench_subject unparse = subject_of("libuuid", libuuid_unparse, NULL);
    const bench_subject parse = subject_of("libuuid", libuuid_parse, NULL);

    measure("uuid/format", uuid_format, 1, unparse, 0);
    measure("uuid/format/batch", uuid_format_many, BATCH, unparse, 0);
    measure("uuid/parse", uuid_parse_one, 1, parse, 0);
    measure("uuid/parse/batch", uuid_parse_many, BATCH, parse, 0);
    measure("uuid/parse/braces, no hyphens", uuid_parse_pasted, 1, NO_PEER, 0);
    measure("uuid/parse/refused", uuid_parse_refused, 1, NO_PEER, 0);

    measure("ulid/format", ulid_format, 1, NO_PEER, 0);
    measure("ulid/format/batch", ulid_format_many, BATCH, NO_PEER, 0);
    measure("ulid/parse", ulid_parse, 1, NO_PEER, 0);
    measure("ulid/parse/batch", ulid_parse_many, BATCH, NO_PEER, 0);
    measure("ulid/parse/refused", ulid_parse_refused, 1, NO_PEER, 0);

    measure("typeid/format", typeid_format, 1, NO_PEER, 0);
    measure("typeid/format/longest prefix", typeid_format_long, 1, NO_PEER, 0);
    measure("typeid/parse", typeid_parse, 1, NO_PEER, 0);
    measure("typeid/parse/longest prefix", typeid_parse_long, 1, NO_PEER, 0);
    measure("typeid/parse/any prefix", typeid_parse_any, 1, NO_PEER, 0);
    measure("typeid/parse/refused", typeid_parse_refused, 1, NO_PEER, 0);
    measure("prefixed_ulid/format", prefixed_ulid_format, 1, NO_PEER, 0);
    measure("prefixed_ulid/parse", prefixed_ulid_parse, 1, NO_PEER, 0);
    measure("source/simd_level", simd_level, 1, NO_PEER, 0);
    return bench_finish();
}
