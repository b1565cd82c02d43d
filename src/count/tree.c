/* Searching a ranking's tree, and moving members in it. Where a result is unpredictable there is no branch.
 * Functions that take `records` are compiled once for each kind of key. */
#include "count/tree_parts.h"

#define UNROLLED _Pragma("GCC unroll 32")

/* The compiler turns these into SSE2 or NEON. */
typedef int32_t count_lanes __attribute__((vector_size(16), aligned(4), may_alias));
typedef int8_t byte_lanes __attribute__((vector_size(16), aligned(1), may_alias));

enum {
    SMALLEST_REBUILT_INDEX = 256
};

static bool record_precedes(const idti_member *a, const idti_member *b) {
    if (a->key == UINT64_MAX || b->key == UINT64_MAX)
        return a->key != UINT64_MAX;
    const idti_key_record *left = idti_record_of(*a), *right = idti_record_of(*b);
    return idti_key_compare(left->bytes, left->length, right->bytes, right->length) < 0;
}

IDTI_TREE_HOT bool precedes(const idti_member *a, const idti_member *b, bool records) {
    if (records)
        return a->order == b->order ? record_precedes(a, b) : a->order < b->order;
    return ((__uint128_t)a->order << 64 | a->key) < ((__uint128_t)b->order << 64 | b->key);
}

IDTI_TREE_HOT void prefetch(const void *start, size_t bytes) {
    UNROLLED for (size_t offset = 0; offset < bytes; offset += 64)
        __builtin_prefetch((const char *)start + offset);
}

/* A step of a search waits for the one before, so it makes three comparisons at once where they are cheap. */
IDTI_TREE_HOT size_t ways_for(size_t span, bool records) {
    return records || span < 4 ? 2 : 4;
}

IDTI_TREE_HOT uint32_t leaf_for(const idti_tree *tree, const idti_member *member, bool records) {
    uint32_t node = tree->root;
    for (uint32_t level = tree->height; level; level--) {
        const idti_branch *branch = idti_branch_at(tree, node);
        if (level == 1)
            prefetch(branch, sizeof *branch);
        size_t position = 0, last = tree->branches.links[node].count - 1u;
        UNROLLED for (size_t span = IDTI_BRANCH_SLOTS, ways; span > 1; span /= ways) {
            ways = ways_for(span, records);
            size_t passed = 0;
            UNROLLED for (size_t way = 1; way < ways; way++) passed +=
                !precedes(member, &branch->bounds[position + way * span / ways], records);
            position += passed * (span / ways);
        }
        node = branch->children[position < last ? position : last];
    }
    prefetch(idti_leaf_at(tree, node), sizeof(idti_leaf));
    return node;
}

/* How many members of a leaf that is not full precede `member`. */
IDTI_TREE_HOT unsigned position_for(const idti_leaf *leaf, const idti_member *member, bool records) {
    size_t position = 0;
    UNROLLED for (size_t span = IDTI_LEAF_SLOTS, ways; span > 1; span /= ways) {
        ways = ways_for(span, records);
        size_t passed = 0;
        UNROLLED for (size_t way = 1; way < ways; way++) passed +=
            precedes(&leaf->members[leaf->sorted[position + way * span / ways - 1]], member, records);
        position += passed * (span / ways);
    }
    return (unsigned)position;
}

/* Each slot number is there once, so the bytes that are kept add up to its position. */
IDTI_TREE_HOT unsigned position_of(const idti_leaf *leaf, uint32_t place) {
    const byte_lanes positions = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    byte_lanes kept = {};
    UNROLLED for (int i = 0; i < IDTI_LEAF_SLOTS; i += 16) kept |=
        (*(const byte_lanes *)&leaf->sorted[i] == (int8_t)(place % IDTI_LEAF_SLOTS)) &
        (positions + (int8_t)i);
    uint64_t halves[2];
    memcpy(halves, &kept, sizeof halves);
    return (unsigned)((halves[0] | halves[1]) * 0x0101010101010101 >> 56);
}

/* Moves one slot number from one position to another, and those between by one. */
IDTI_TREE_HOT void reorder(idti_leaf *leaf, unsigned from, unsigned to) {
    uint8_t *sorted = leaf->sorted, slot = sorted[from];
    if (from < to)
        memmove(sorted + from, sorted + from + 1, to - from);
    else
        memmove(sorted + to + 1, sorted + to, from - to);
    sorted[to] = slot;
}

/* Adds `change`, 1 or -1, to the size of a leaf and to the counts above it. */
IDTI_TREE_HOT void recount(idti_tree *tree, uint32_t leaf, int change) {
    static const int32_t zeros_then_ones[2 * IDTI_BRANCH_SLOTS] = {
        [IDTI_BRANCH_SLOTS... 2 * IDTI_BRANCH_SLOTS - 1] = 1};
    idti_link *link = &tree->leaves.links[leaf], *branch_links = tree->branches.links;
    idti_branch *branches = tree->branches.nodes;
    link->count = (uint16_t)(link->count + change);
    for (uint32_t level = tree->height; level; level--) {
        count_lanes *before = (count_lanes *)branches[link->parent].before;
        const count_lanes *later =
            (const count_lanes *)&zeros_then_ones[IDTI_BRANCH_SLOTS - 1 - link->position];
        link = &branch_links[link->parent];
        UNROLLED for (unsigned i = 0; i < IDTI_BRANCH_SLOTS / 4; i++) before[i] += later[i] * change;
    }
}

/* Returns the place. The leaf is not full. */
IDTI_TREE_HOT uint32_t put_in(idti_tree *tree, uint32_t node, const idti_member *member, bool records) {
    idti_leaf *leaf = idti_leaf_at(tree, node);
    unsigned count = tree->leaves.links[node].count, slot = leaf->sorted[count];
    reorder(leaf, count, position_for(leaf, member, records));
    leaf->members[slot] = *member;
    recount(tree, node, 1);
    return node * IDTI_LEAF_SLOTS + slot;
}

IDTI_TREE_HOT void take_out(idti_tree *tree, uint32_t place) {
    uint32_t node = place / IDTI_LEAF_SLOTS;
    idti_leaf *leaf = idti_leaf_at(tree, node);
    unsigned left = tree->leaves.links[node].count - 1u;
    reorder(leaf, position_of(leaf, place), left);
    *idti_member_at(tree, place) = IDTI_PAST_ALL;
    recount(tree, node, -1);
    if (idti_unlikely(left < IDTI_LEAF_LEAST) && tree->height)
        idti_tree_refill(tree, node);
}

IDTI_TREE_HOT int leaf_with_room(idti_tree *tree, const idti_member *member, bool records, uint32_t *node) {
    for (;;) {
        *node = leaf_for(tree, member, records);
        if (idti_likely(tree->leaves.links[*node].count < IDTI_LEAF_SLOTS))
            return IDT_OK;
        int status = idti_tree_relieve(tree, *node);
        if (status)
            return status;
    }
}

IDTI_TREE_HOT int insert(idti_tree *tree, idti_member member, uint32_t hash, bool records) {
    if (tree->size == IDTI_TREE_MAX_MEMBERS)
        return idti_fail(IDT_ERR_FULL, "a ranking holds at most %d members", IDTI_TREE_MAX_MEMBERS);
    uint32_t node;
    int status = idti_index_reserve(tree);
    if (!status && !tree->leaves.capacity)
        status = idti_tree_plant(tree);
    if (!status)
        status = leaf_with_room(tree, &member, records, &node);
    if (status)
        return status;
    idti_index_insert(tree, (idti_index_slot){hash, put_in(tree, node, &member, records)});
    tree->size++;
    return IDT_OK;
}

int idti_tree_insert(idti_tree *tree, idti_member_key key, int64_t score) {
    uint32_t hash = idti_tree_hash(tree, key);
    if (!key.bytes)
        return insert(tree, (idti_member){idti_order_of(score), key.number}, hash, false);
    idti_key_record *record = malloc(sizeof *record + key.length);
    if (!record)
        return idti_fail_memory();
    *record = (idti_key_record){.hash = hash, .references = 1, .length = (uint16_t)key.length};
    memcpy(record->bytes, key.bytes, key.length);
    int status = insert(tree, (idti_member){idti_order_of(score), (uintptr_t)record}, hash, true);
    if (status)
        free(record);
    return status; // NOLINT(clang-analyzer-unix.Malloc): the tree has the record, as a number
}

/* The common case for a popular key: it passes nobody, or only members of its own leaf. */
IDTI_TREE_HOT bool rise_in_leaf(idti_tree *tree, uint32_t place, const idti_member *member, bool records) {
    idti_leaf *leaf = idti_leaf_at(tree, place / IDTI_LEAF_SLOTS);
    if (place >= IDTI_LEAF_SLOTS && !precedes(&leaf->members[leaf->sorted[0]], member, records))
        return false;
    unsigned position = position_of(leaf, place);
    if (position && !precedes(&leaf->members[leaf->sorted[position - 1]], member, records))
        reorder(leaf, position, position_for(leaf, member, records));
    idti_member_at(tree, place)->order = member->order;
    return true;
}

IDTI_TREE_HOT int move(idti_tree *tree, idti_index_slot *slot, int64_t score, bool records) {
    idti_member old = *idti_member_at(tree, slot->place), member = {idti_order_of(score), old.key};
    if (member.order == old.order ||
        (member.order < old.order && rise_in_leaf(tree, slot->place, &member, records)))
        return IDT_OK;
    uint32_t node;
    int status = leaf_with_room(tree, &member, records, &node);
    if (status)
        return status;
    uint32_t old_place = slot->place;
    slot->place = put_in(tree, node, &member, records);
    take_out(tree, old_place);
    return IDT_OK;
}

int idti_tree_move(idti_tree *tree, idti_index_slot *slot, int64_t score) {
    return tree->has_records ? move(tree, slot, score, true) : move(tree, slot, score, false);
}

/* Gives memory back by copying the members into a new tree. If that fails, the old one serves on. */
static void rebuild(idti_tree *tree) {
    idti_tree copy = {.seed = tree->seed, .has_records = tree->has_records};
    for (size_t rank = 0; rank < tree->size; rank++) {
        idti_run run = idti_tree_run(tree, rank);
        idti_member member = run.members[run.slots[0]];
        idti_member_key key = {.number = member.key};
        if (tree->has_records)
            key = (idti_member_key){.bytes = idti_record_of(member)->bytes,
                                    .length = idti_record_of(member)->length};
        if (idti_tree_insert(&copy, key, idti_score_of(member)) != IDT_OK) {
            idti_tree_clear(&copy);
            return;
        }
    }
    idti_tree_clear(tree);
    *tree = copy;
}

void idti_tree_remove(idti_tree *tree, idti_index_slot *slot) {
    uint32_t place = slot->place;
    idti_member member = *idti_member_at(tree, place);
    idti_index_remove(tree, slot);
    tree->size--;
    take_out(tree, place);
    idti_member_release(tree, member);
    /* Equality, so that a rebuild that fails is not tried again at every removal. */
    if (!tree->size || (tree->size == tree->index_slots / 8 && tree->index_slots >= SMALLEST_REBUILT_INDEX))
        rebuild(tree);
}

size_t idti_tree_rank(const idti_tree *tree, uint32_t place) {
    idti_link link = tree->leaves.links[place / IDTI_LEAF_SLOTS];
    int32_t before = 0;
    for (uint32_t level = tree->height; level; level--) {
        before += idti_branch_at(tree, link.parent)->before[link.position];
        link = tree->branches.links[link.parent];
    }
    return (size_t)before + position_of(idti_leaf_at(tree, place / IDTI_LEAF_SLOTS), place);
}

idti_run idti_tree_run(const idti_tree *tree, size_t rank) {
    uint32_t node = tree->root;
    int32_t rest = (int32_t)rank;
    for (uint32_t level = tree->height; level; level--) {
        const idti_branch *branch = idti_branch_at(tree, node);
        prefetch(branch->children, sizeof branch->children);
        count_lanes later = {}; /* minus the children that start after the rank */
        UNROLLED for (unsigned i = 0; i < IDTI_BRANCH_SLOTS / 4; i++) later +=
            ((const count_lanes *)branch->before)[i] > rest;
        int32_t position = IDTI_BRANCH_SLOTS - 1 + later[0] + later[1] + later[2] + later[3];
        rest -= branch->before[position];
        node = branch->children[position];
    }
    const idti_leaf *leaf = idti_leaf_at(tree, node);
    prefetch(leaf, sizeof *leaf);
    return (idti_run){leaf->members, leaf->sorted + rest, (size_t)(tree->leaves.links[node].count - rest)};
}
