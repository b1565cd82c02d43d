/* The options that describe a scheme of IDs, which inspect shares with the commands that make them. */
#ifndef IDT_CLI_SCHEMES_H
#define IDT_CLI_SCHEMES_H

#include "input.h"

extern const cli_option layout_options[];

/* Fills `layout` from those options. Returns its name, or NULL if none was given and it is the default. */
const char *chosen_layout(idt_snowflake_layout *layout);

extern const cli_option short_id_options[];

/* Values of --blocklist and --separators, which only one of the schemes has. */
extern const char *blocklist_path, *hashids_separators;

/* NULL for the default. */
const char *chosen_alphabet(void);

/* Sqids or Hashids, and room for one ID both as text and as numbers. */
typedef struct short_ids {
    idt_sqids *sqids;
    idt_hashids *hashids;
    uint64_t *numbers;
    size_t count;
    char *text;
    size_t length;
} short_ids;

/* `padded_to` replaces --min-length unless it is 0. */
int open_sqids(short_ids *codec, uint32_t padded_to);
int open_hashids(short_ids *codec);
void close_short_ids(short_ids *codec);

/* From `numbers` to `text`. */
int encode_short_id(short_ids *codec);

/* From the item to `numbers`, of which there is at least one. */
int decode_short_id(short_ids *codec, cli_item item);

/* Whether `numbers` encode to this very text. */
bool encodes_to(short_ids *codec, cli_item item);

#endif
