/* Sqids done the slow way, step by step as specified, to compare the tables and the automaton with. */
#ifndef IDT_TEST_SQIDS_MODEL_H
#define IDT_TEST_SQIDS_MODEL_H

#include <idtally/sqids.h>

/* The options name their alphabet and their blocklist. False if every ID is blocked. */
bool sqids_model_encode(const idt_sqids_options *options, const uint64_t *numbers, size_t count, char *text);

/* `numbers` has room for length / 2. False if one of them needs more than 64 bits. */
bool sqids_model_decode(const idt_sqids_options *options, const char *text, size_t length, uint64_t *numbers,
                        size_t *count);

#endif
