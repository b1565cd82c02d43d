/* Sqids and Hashids. */
#include <stdio.h>

#include "id/short_ids.h"

enum {
    MILLION = 1000000,
    BATCH = 256
};

static void sqids_encode_one(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    const short_inputs *in = state;
    char text[IDT_SQIDS_SIZE];
    for (uint64_t i = 0; i < count; i++) {
        size_t at = i % SHORT_INPUTS, length;
        int status = idt_sqids_encode_one(in->of.sqids, in->numbers[at], text, sizeof text, &length);
        bench_check(status == IDT_OK && length == in->lengths[at]);
    }
}

static inline int decode_one_of(const short_inputs *in, size_t at, uint64_t *number) {
    const char *text = in->texts + at * in->stride;
    return in->of.sqids ? idt_sqids_decode_one(in->of.sqids, text, in->lengths[at], number)
                        : idt_hashids_decode_one(in->of.hashids, text, in->lengths[at], number);
}

static void decode_one(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    const short_inputs *in = state;
    for (uint64_t i = 0, number; i < count; i++)
        bench_check(decode_one_of(in, i % SHORT_INPUTS, &number) == IDT_OK &&
                    number == in->numbers[i % SHORT_INPUTS]);
}

/* For IDs of several numbers. */
static void refuse(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t i = 0, number; i < count; i++)
        bench_check(decode_one_of(state, i % SHORT_INPUTS, &number) == IDT_ERR_PARSE);
}

static size_t encode_batch(const short_inputs *in, size_t first, char text[BATCH * 16]) {
    size_t length;
    bench_check(idt_sqids_encode_many(in->of.sqids, in->numbers + first, BATCH, '\n', text,
                                      (size_t)BATCH * 16, &length) == IDT_OK);
    return length;
}

static void sqids_encode_many(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    char text[BATCH * 16];
    for (uint64_t i = 0; i < count; i += BATCH)
        bench_check(encode_batch(state, i % SHORT_INPUTS, text) > BATCH);
}

static void sqids_decode_many(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    const short_inputs *in = state;
    char text[BATCH * 16];
    uint64_t numbers[BATCH];
    size_t length = encode_batch(in, 0, text), found;
    for (uint64_t i = 0; i < count; i += BATCH)
        bench_check(idt_sqids_decode_many(in->of.sqids, text, length, '\n', numbers, BATCH, &found) ==
                        IDT_OK &&
                    found == BATCH && numbers[BATCH - 1] == in->numbers[BATCH - 1]);
}

static void capacity(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    const short_case *of = state;
    for (uint64_t i = 0; i < count; i++)
        bench_check((of->sqids ? idt_sqids_capacity(of->sqids, i) : idt_hashids_capacity(of->hashids, i)) >
                    i);
}

/* With the first ID, which fills the first table. */
static void sqids_open_close(void *options, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t i = 0; i < count; i++) {
        idt_sqids *sqids;
        char text[IDT_SQIDS_SIZE];
        bench_check(idt_sqids_open(options, &sqids) == IDT_OK);
        bench_check(idt_sqids_encode_one(sqids, i, text, sizeof text, NULL) == IDT_OK);
        idt_sqids_close(sqids);
    }
}

static void hashids_open_close(void *options, uint64_t count, unsigned thread) {
    (void)thread;
    for (uint64_t i = 0; i < count; i++) {
        idt_hashids *hashids;
        char text[64];
        bench_check(idt_hashids_open(options, &hashids) == IDT_OK);
        bench_check(idt_hashids_encode(hashids, &i, 1, text, sizeof text, NULL) == IDT_OK);
        idt_hashids_close(hashids);
    }
}

static void shuffle_alphabet(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    char alphabet[IDT_SQIDS_ALPHABET_SIZE];
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_sqids_shuffle_alphabet(NULL, &i, sizeof i, alphabet) == IDT_OK &&
                    strlen(alphabet) == 62);
}

static const char object_id[] = "507f1f77bcf86cd799439011";

static void encode_hex(void *hashids, uint64_t count, unsigned thread) {
    (void)thread;
    char text[64];
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_hashids_encode_hex(hashids, object_id, 24, text, sizeof text, NULL) == IDT_OK);
}

static void decode_hex(void *hashids, uint64_t count, unsigned thread) {
    (void)thread;
    char text[64], hex[sizeof object_id];
    size_t length;
    bench_check(idt_hashids_encode_hex(hashids, object_id, 24, text, sizeof text, &length) == IDT_OK);
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_hashids_decode_hex(hashids, text, length, hex, sizeof hex, NULL) == IDT_OK);
    bench_check(strcmp(hex, object_id) == 0);
}

static void measure(const char *routine, const char *variant, bench_subject ours, bench_row row) {
    char name[96];
    snprintf(name, sizeof name, "%s/%s", routine, variant);
    row.name = name;
    row.ours = ours;
    bench_measure(&row);
}

static void measure_both_ways(const char *variant, short_case which) {
    measure(which.sqids ? "sqids/encode" : "hashids/encode", variant, short_subject(short_encode, &which),
            (bench_row){});
    measure(which.sqids ? "sqids/decode" : "hashids/decode", variant, short_subject(short_decode, &which),
            (bench_row){});
}

/* What Sqids and Hashids have in common; `one` is one number of about a million. */
static void measure_scheme(const char *scheme, short_case one) {
    measure(scheme, "encode/1e6", short_subject(short_encode, &one),
            (bench_row){.peers = {bench_clock_gettime}, .target = one.sqids ? 0.5 : 0});
    measure(scheme, "decode/1e6", short_subject(short_decode, &one), (bench_row){});
    measure(scheme, "decode_one/1e6", short_subject(decode_one, &one), (bench_row){});
    measure(scheme, "encode/shared", short_subject(short_encode, &one), (bench_row){.threads = 2});
    measure(scheme, "encode/shared", short_subject(short_encode, &one), (bench_row){.threads = 64});
    measure_both_ways("64 bits", (short_case){one.sqids, one.hashids, 1, UINT64_C(1) << 63});
    short_case three = {one.sqids, one.hashids, 3, MILLION};
    measure_both_ways("3 numbers", three);
    measure_both_ways("30 numbers", (short_case){one.sqids, one.hashids, 30, MILLION});
    measure_both_ways("100 numbers", (short_case){one.sqids, one.hashids, bench_scale(66, 100), MILLION});
    measure(scheme, "decode_one/refused", short_subject(refuse, &three), (bench_row){});
    measure(scheme, "capacity", (bench_subject){.run = capacity, .argument = &one}, (bench_row){});
}

static void measure_padding(const char *variant, uint32_t min_length) {
    idt_sqids *sqids;
    idt_hashids *hashids;
    bench_check(idt_sqids_open(&(idt_sqids_options){sizeof(idt_sqids_options), .min_length = min_length},
                               &sqids) == IDT_OK);
    bench_check(
        idt_hashids_open(&(idt_hashids_options){sizeof(idt_hashids_options), .min_length = min_length},
                         &hashids) == IDT_OK);
    measure_both_ways(variant, (short_case){sqids, NULL, 1, MILLION});
    measure_both_ways(variant, (short_case){NULL, hashids, 1, MILLION});
    idt_sqids_close(sqids);
    idt_hashids_close(hashids);
}

static void measure_blocklist(const char *variant, size_t count) {
    char (*words)[12] = calloc(count, sizeof *words);
    const char **list = calloc(count + 1, sizeof *list);
    bench_check(words && list);
    uint64_t seed = 2;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < 4 + i % 7; j++)
            words[i][j] = "abcdefghijklmnopqrstuvwxyz01"[bench_random(&seed) % 28];
        list[i] = words[i];
    }
    idt_sqids_options options = {.size = sizeof options, .blocklist = list};
    idt_sqids *sqids;
    bench_check(idt_sqids_open(&options, &sqids) == IDT_OK);
    measure("sqids/encode", variant, short_subject(short_encode, &(short_case){sqids, NULL, 1, MILLION}),
            (bench_row){});
    measure("sqids/open+close", variant, (bench_subject){.run = sqids_open_close, .argument = &options},
            (bench_row){});
    idt_sqids_close(sqids);
    free(list);
    free(words);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    idt_sqids *sqids;
    bench_check(idt_sqids_open(NULL, &sqids) == IDT_OK);
    short_case one = {sqids, NULL, 1, MILLION};
    measure_scheme("sqids", one);
    measure("sqids", "encode_one/1e6", short_subject(sqids_encode_one, &one), (bench_row){});
    measure("sqids", "encode_many/256", short_subject(sqids_encode_many, &one), (bench_row){.step = BATCH});
    measure("sqids", "decode_many/256", short_subject(sqids_decode_many, &one), (bench_row){.step = BATCH});
    measure("sqids", "shuffle_alphabet", (bench_subject){.run = shuffle_alphabet}, (bench_row){});
    measure("sqids", "open+close", (bench_subject){.run = sqids_open_close}, (bench_row){});
    measure_blocklist("5,600 words", 5600);
    measure_blocklist("56,000 words", bench_scale(560, 56000));
    idt_sqids_close(sqids);

    idt_hashids_options options = {.size = sizeof options, .salt = "this is my salt"};
    idt_hashids *hashids;
    bench_check(idt_hashids_open(&options, &hashids) == IDT_OK);
    measure_scheme("hashids", (short_case){NULL, hashids, 1, MILLION});
    measure("hashids", "encode_hex", (bench_subject){.run = encode_hex, .argument = hashids}, (bench_row){});
    measure("hashids", "decode_hex", (bench_subject){.run = decode_hex, .argument = hashids}, (bench_row){});
    measure("hashids", "open+close", (bench_subject){.run = hashids_open_close, .argument = &options},
            (bench_row){});
    idt_hashids_close(hashids);

    measure_padding("min_length 10", 10);
    measure_padding("min_length 255", 255);
    return bench_finish();
}
