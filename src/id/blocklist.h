/* The Sqids blocklist as one Aho-Corasick automaton.
 *
 * It reads a begin mark, the ID and an end mark, so the specification's three rules are all substrings:
 * a word of three characters is ^word$, a longer one with a digit is ^word and word$, and any other is word.
 */
#ifndef IDT_ID_BLOCKLIST_H
#define IDT_ID_BLOCKLIST_H

#include <stddef.h>
#include <stdint.h>

enum {
    IDTI_BLOCKED = 1 /* the state after a match, which is never left */
};

/* A column holds the next state of every state for one character. States are numbered breadth first, so the
 * few that most IDs visit lie together at the top of each column. */
typedef struct idti_blocklist {
    uint32_t start; /* the state after the begin mark */
    const uint32_t *end_column;
    const uint32_t *columns[128];
    uint32_t cells[];
} idti_blocklist;

/* NULL `words` gives the default list, which is built once and shared. */
int idti_blocklist_open(const char *const *words, idti_blocklist **blocklist);
void idti_blocklist_close(idti_blocklist *blocklist);

/* `id` is ASCII. */
static inline bool idti_blocked(const idti_blocklist *blocklist, const uint8_t *id, size_t length) {
    uint32_t state = blocklist->start;
    /* NOLINTBEGIN(clang-analyzer-core.uninitialized.ArraySubscript): it loses track of what was spelled */
    for (size_t i = 0; i < length; i++)
        state = blocklist->columns[id[i]][state];
    /* NOLINTEND(clang-analyzer-core.uninitialized.ArraySubscript) */
    return blocklist->end_column[state] == IDTI_BLOCKED;
}

#endif
