#include "id/blocklist.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/status.h"

enum {
    MAX_BYTES = 4 << 20,
    ROOT = 0, /* in a trie, also "no child" */
    /* Kinds of characters; those that words use follow. */
    UNUSED = 0,
    BEGIN = 1,
    END = 2
};

static const char *const default_words[] = {
#include "sqids_blocklist.inc"
    NULL};

static _Atomic(idti_blocklist *) default_blocklist;

/* What is left of a pattern to put into the trie. */
typedef struct pattern {
    const char *rest;
    uint32_t state;
    bool begins, ends;
} pattern;

typedef struct builder {
    uint8_t kinds[128];
    size_t kind_count;
    pattern *patterns;
    size_t pattern_count;
    size_t height; /* of a column: a bound on the states */
    uint32_t state_count;
    uint32_t *cells;
} builder;

static uint32_t *cell(const builder *build, size_t kind, uint32_t state) {
    return &build->cells[kind * build->height + state];
}

static void add_pattern(builder *build, const char *word, size_t length, bool begins, bool ends) {
    build->patterns[build->pattern_count++] = (pattern){word, ROOT, begins, ends};
    build->height += length + begins + ends - 1;
}

static void add_word(builder *build, const char *word) {
    size_t length = 0;
    for (; word[length]; length++)
        if ((uint8_t)word[length] > 127)
            return; /* no ID can hold it */
    if (length < 3)
        return;
    for (size_t i = 0; i < length; i++) {
        uint8_t character = (uint8_t)word[i], folded = character | 0x20;
        if (build->kinds[character] != UNUSED)
            continue;
        if (folded >= 'a' && folded <= 'z')
            build->kinds[character ^ 0x20] = (uint8_t)build->kind_count;
        build->kinds[character] = (uint8_t)build->kind_count++;
    }
    if (length == 3) {
        add_pattern(build, word, length, true, true);
    } else if (strpbrk(word, "0123456789")) {
        add_pattern(build, word, length, true, false);
        add_pattern(build, word, length, false, true);
    } else {
        add_pattern(build, word, length, false, false);
    }
}

/* Moves the pattern one step down the trie. Returns whether more of it is left. */
static bool descend(builder *build, pattern *step) {
    size_t kind = END;
    if (step->begins)
        kind = BEGIN, step->begins = false;
    else if (*step->rest)
        kind = build->kinds[(uint8_t)*step->rest++];
    else
        step->ends = false;

    uint32_t *child = cell(build, kind, step->state);
    if (!*step->rest && !step->ends)
        *child = IDTI_BLOCKED;
    else if (*child == ROOT)
        *child = build->state_count++;
    step->state = *child;
    return *child != IDTI_BLOCKED;
}

/* A level at a time, which numbers the states breadth first. */
static void grow_trie(builder *build) {
    for (size_t left = build->pattern_count, kept; left; left = kept) {
        kept = 0;
        for (size_t i = 0; i < left; i++)
            if (descend(build, &build->patterns[i]))
                build->patterns[kept++] = build->patterns[i];
    }
}

/* Gives each missing edge the target that the state's longest proper suffix has. That suffix, its fallback,
 * has a lower number and so is already complete. If it is IDTI_BLOCKED, every way on leads there. */
static void complete_edges(const builder *build, uint32_t *fallbacks) {
    for (size_t kind = 0; kind < build->kind_count; kind++)
        *cell(build, kind, IDTI_BLOCKED) = IDTI_BLOCKED;
    for (uint32_t state = IDTI_BLOCKED + 1; state < build->state_count; state++) {
        for (size_t kind = 0; kind < build->kind_count; kind++) {
            uint32_t *edge = cell(build, kind, state), inherited = *cell(build, kind, fallbacks[state]);
            if (*edge == ROOT)
                *edge = inherited;
            else if (*edge != IDTI_BLOCKED)
                fallbacks[*edge] = inherited;
        }
    }
}

static int compile(const char *const *words, idti_blocklist **blocklist) {
    size_t count = 0;
    for (size_t bytes = 0; words[count]; count++)
        if ((bytes += strnlen(words[count], MAX_BYTES) + 1) > MAX_BYTES)
            return idti_fail(IDT_ERR_RANGE, "the blocklist is larger than %d bytes", MAX_BYTES);

    builder build = {.kind_count = END + 1, .height = IDTI_BLOCKED + 1, .state_count = IDTI_BLOCKED + 1};
    build.patterns = calloc(2 * count + 1, sizeof *build.patterns);
    if (!build.patterns)
        return idti_fail_memory();
    for (size_t i = 0; i < count; i++)
        add_word(&build, words[i]);
    build.height += (16 - build.height) % 32; /* an odd number of cache lines spreads the columns' tops */

    uint32_t *fallbacks = calloc(build.height, sizeof *fallbacks);
    idti_blocklist *made = calloc(1, sizeof *made + build.kind_count * build.height * sizeof(uint32_t));
    int status = made && fallbacks ? IDT_OK : idti_fail_memory();
    if (status == IDT_OK) {
        build.cells = made->cells;
        grow_trie(&build);
        complete_edges(&build, fallbacks);
        for (size_t character = 0; character < 128; character++)
            made->columns[character] = cell(&build, build.kinds[character], ROOT);
        made->end_column = cell(&build, END, ROOT);
        made->start = *cell(&build, BEGIN, ROOT);
        *blocklist = made;
    } else {
        free(made);
    }
    free(fallbacks);
    free(build.patterns);
    return status;
}

int idti_blocklist_open(const char *const *words, idti_blocklist **blocklist) {
    if (words)
        return compile(words, blocklist);
    if (!atomic_load(&default_blocklist)) {
        idti_blocklist *made, *none = NULL;
        int status = compile(default_words, &made);
        if (status != IDT_OK)
            return status;
        if (!atomic_compare_exchange_strong(&default_blocklist, &none, made))
            free(made);
    }
    *blocklist = atomic_load(&default_blocklist);
    return IDT_OK;
}

void idti_blocklist_close(idti_blocklist *blocklist) {
    if (blocklist != atomic_load(&default_blocklist))
        free(blocklist);
}
