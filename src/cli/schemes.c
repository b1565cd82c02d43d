#include "schemes.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *preset, *epoch, *tick, *time_bits, *worker_bits, *sequence_bits;

const cli_option layout_options[] = {
    {"layout", "NAME",
     "twitter, discord, instagram, sonyflake, sonyflake2,\n"
     "                             mastodon or javascript",
     &preset, 0},
    {"epoch", "MS", "change the layout's epoch, in Unix milliseconds", &epoch, 0},
    {"tick", "MS", "change the length of its tick", &tick, 0},
    {"time-bits", "N", "change the width of its time", &time_bits, 0},
    {"worker-bits", "N", "change the width of its worker number", &worker_bits, 0},
    {"sequence-bits", "N", "change the width of its sequence", &sequence_bits, 0},
    {0}};

static void replace_field(uint32_t *field, const char *const *value) {
    *field = (uint32_t)cli_number(value, 0, UINT32_MAX, *field);
}

const char *chosen_layout(idt_snowflake_layout *layout) {
    const char *name = preset ? preset : "twitter";
    for (size_t i = 0; idt_snowflake_preset_name(i); i++)
        if (strcasecmp(name, idt_snowflake_preset_name(i)) == 0)
            name = idt_snowflake_preset_name(i);
    layout->size = sizeof *layout;
    cli_check(idt_snowflake_preset(name, layout));
    layout->epoch_ms = cli_number(&epoch, 0, UINT64_MAX, layout->epoch_ms);
    replace_field(&layout->tick_ms, &tick);
    replace_field(&layout->time_bits, &time_bits);
    replace_field(&layout->worker_bits, &worker_bits);
    replace_field(&layout->sequence_bits, &sequence_bits);
    if (idt_snowflake_decompose(layout, 0, NULL, NULL, NULL) != IDT_OK)
        cli_fail_usage("%s", idt_last_error());
    if (epoch || tick || time_bits || worker_bits || sequence_bits)
        return "custom";
    return preset ? name : NULL;
}

static const char *alphabet, *min_length, *salt, *salt_path;
const char *blocklist_path, *hashids_separators;

const cli_option short_id_options[] = {
    {"alphabet", "TEXT", "the characters of IDs", &alphabet, 0},
    {"min-length", "N", "pad shorter IDs to this length", &min_length, 0},
    {"salt", "TEXT", "the Hashids salt; shuffles the Sqids alphabet", &salt, 0},
    {"salt-file", "FILE", "read the salt from a file, out of sight of ps", &salt_path, 0},
    {0}};

const char *chosen_alphabet(void) {
    return alphabet;
}

static const char *chosen_salt(void) {
    if (salt && salt_path)
        cli_fail_usage("give --salt or --salt-file, not both");
    if (salt_path)
        salt = cli_read_secret(salt_path);
    salt_path = NULL;
    return salt;
}

static char **blocked_words;
static size_t blocked_count, blocked_bytes;

static void block_word(cli_item item, void *context) {
    (void)context;
    blocked_bytes += item.length;
    if (blocked_bytes > (4 << 20))
        cli_fail("%s holds more than 4 MiB of words", blocklist_path);
    if ((blocked_count & (blocked_count + 1)) == 0)
        blocked_words = cli_grow(blocked_words, 2 * (blocked_count + 1) * sizeof *blocked_words);
    blocked_words[blocked_count] = memcpy(cli_grow(NULL, item.length + 1), item.text, item.length);
    blocked_words[blocked_count++][item.length] = '\0';
    blocked_words[blocked_count] = NULL;
}

static const char *const *chosen_blocklist(void) {
    if (blocklist_path && !blocked_words) {
        blocked_words = cli_grow(NULL, sizeof *blocked_words);
        blocked_words[0] = NULL;
        cli_each_line(blocklist_path, block_word, NULL);
    }
    return (const char *const *)blocked_words;
}

int open_sqids(short_ids *codec, uint32_t padded_to) {
    idt_sqids_options options = {
        .size = sizeof options, .alphabet = alphabet, .blocklist = chosen_blocklist()};
    options.min_length = padded_to ? padded_to : (uint32_t)cli_number(&min_length, 0, UINT32_MAX, 0);
    char shuffled[IDT_SQIDS_ALPHABET_SIZE];
    if (chosen_salt()) {
        int status = idt_sqids_shuffle_alphabet(alphabet, salt, strlen(salt), shuffled);
        if (status != IDT_OK)
            return status;
        options.alphabet = shuffled;
    }
    return idt_sqids_open(&options, &codec->sqids);
}

int open_hashids(short_ids *codec) {
    idt_hashids_options options = {.size = sizeof options,
                                   .salt = chosen_salt(),
                                   .alphabet = alphabet,
                                   .separators = hashids_separators,
                                   .min_length = (uint32_t)cli_number(&min_length, 0, UINT32_MAX, 0)};
    return idt_hashids_open(&options, &codec->hashids);
}

void close_short_ids(short_ids *codec) {
    idt_sqids_close(codec->sqids);
    idt_hashids_close(codec->hashids);
    free(codec->numbers);
    free(codec->text);
    *codec = (short_ids){};
}

int encode_short_id(short_ids *codec) {
    size_t capacity = codec->sqids ? idt_sqids_capacity(codec->sqids, codec->count)
                                   : idt_hashids_capacity(codec->hashids, codec->count);
    codec->text = cli_grow(codec->text, capacity);
    if (codec->sqids)
        return idt_sqids_encode(codec->sqids, codec->numbers, codec->count, codec->text, capacity,
                                &codec->length);
    return idt_hashids_encode(codec->hashids, codec->numbers, codec->count, codec->text, capacity,
                              &codec->length);
}

int decode_short_id(short_ids *codec, cli_item item) {
    size_t capacity = item.length / 2 + 1;
    codec->numbers = cli_grow(codec->numbers, capacity * sizeof *codec->numbers);
    if (codec->hashids)
        return idt_hashids_decode(codec->hashids, item.text, item.length, codec->numbers, capacity,
                                  &codec->count);
    int status =
        idt_sqids_decode(codec->sqids, item.text, item.length, codec->numbers, capacity, &codec->count);
    if (status == IDT_OK && codec->count == 0)
        return idt_set_error(IDT_ERR_PARSE,
                             "it is too short, or has a character that is not in the alphabet");
    return status;
}

bool encodes_to(short_ids *codec, cli_item item) {
    return encode_short_id(codec) == IDT_OK && codec->length == item.length &&
           memcmp(codec->text, item.text, item.length) == 0;
}
