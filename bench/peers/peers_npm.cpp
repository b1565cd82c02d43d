// Sqids, Hashids and TypeID beside the npm packages sqids, hashids and typeid-js.
#include "id/loops.h"
#include "id/short_ids.h"
#include "peers/coprocess.hpp"

namespace {

constexpr size_t typeid_length = sizeof "post_" - 1 + 26;
char typeids[SHORT_INPUTS][IDT_TYPEID_TEXT_SIZE];

LOOP(generate_typeids, 1, bench_check(idt_typeid("post", text) == IDT_OK && text[typeid_length] == '\0'))
LOOP(parse_typeids, 1,
     bench_check(idt_typeid_parse("post", typeids[done % SHORT_INPUTS], typeid_length, id) == IDT_OK &&
                 id[6] >> 4 == 7))

} // namespace

int main(int argc, char **argv) {
    bench_start(argc, argv);
    const char *command[] = {"node", NPM_PEER, PEERS_DIR, nullptr};
    coprocess node(command);
    if (node.ready)
        node.share_processor();
    auto compare = [&](const char *name, bench_subject ours, const char *package, const char *routine,
                       double target) {
        if (node.ready)
            measure_threads(name, ours, 1, node.subject(package, routine), target, 0);
        else
            bench_skip(name, "Node.js or the npm packages are not installed");
    };

    idt_sqids *sqids;
    bench_check(idt_sqids_open(nullptr, &sqids) == IDT_OK);
    short_case one{sqids, nullptr, 1, 1000000}, three{sqids, nullptr, 3, 1000000};
    compare("sqids/encode/1e6", short_subject(short_encode, &one), "npm sqids", "sqids/encode/1", 300);
    compare("sqids/decode/1e6", short_subject(short_decode, &one), "npm sqids", "sqids/decode/1", 120);
    compare("sqids/encode/3 numbers", short_subject(short_encode, &three), "npm sqids", "sqids/encode/3",
            200);
    compare("sqids/decode/3 numbers", short_subject(short_decode, &three), "npm sqids", "sqids/decode/3",
            100);
    idt_sqids_close(sqids);

    idt_hashids *hashids;
    idt_hashids_options options{sizeof options, "this is my salt", nullptr, nullptr, 0};
    bench_check(idt_hashids_open(&options, &hashids) == IDT_OK);
    short_case salted{nullptr, hashids, 1, 1000000};
    compare("hashids/encode/1e6", short_subject(short_encode, &salted), "npm hashids", "hashids/encode/1",
            15);
    compare("hashids/decode/1e6", short_subject(short_decode, &salted), "npm hashids", "hashids/decode/1",
            30);
    idt_hashids_close(hashids);

    for (char *text : typeids)
        bench_check(idt_typeid("post", text) == IDT_OK);
    compare("typeid/generate", subject_of(nullptr, generate_typeids, nullptr), "npm typeid-js",
            "typeid/generate", 80);
    compare("typeid/parse", subject_of(nullptr, parse_typeids, nullptr), "npm typeid-js", "typeid/parse",
            120);
    return bench_finish();
}
