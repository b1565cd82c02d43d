/* The members of a ranking: a counted B+tree in rank order, and a hash index from key to place.
 *
 * - A member keeps its place (leaf and slot) while it stays in the leaf. Only the leaf's 64 bytes of slot
 *   numbers are sorted, so a change of score moves no other member.
 * - The index holds 32 bits of hash and the place. The key and the score are stored once, in the leaf.
 * - Nodes are numbered, and their parents and sizes lie in small arrays apart from them. A rank is summed
 *   from the leaf upwards with no comparison, while the leaf is still on its way from memory.
 * - Whatever a change needs is allocated before it starts.
 */
#ifndef IDT_COUNT_TREE_H
#define IDT_COUNT_TREE_H

#include "base/hash.h"
#include "count/keys.h"

#define IDTI_TREE_HOT [[gnu::always_inline]] static inline

enum {
    IDTI_LEAF_SLOTS = 64,
    IDTI_BRANCH_SLOTS = 32, /* the last stays free, so that before[count] exists */
    IDTI_TREE_MAX_MEMBERS = 1000000000
};

/* A UUID or text key. Its member holds one reference, and so does each bound that was copied from it. */
typedef struct idti_key_record {
    uint32_t hash;
    uint16_t references;
    uint16_t length;
    uint8_t bytes[];
} idti_key_record;

/* Members ascend by `order`, which falls as the score rises, and then by key. */
typedef struct idti_member {
    uint64_t order;
    uint64_t key; /* the number, or the address of its record */
} idti_member;

/* Fills unused slots, so that searches need no count. */
#define IDTI_PAST_ALL ((idti_member){UINT64_MAX, UINT64_MAX})

typedef struct idti_leaf {
    uint8_t sorted[IDTI_LEAF_SLOTS]; /* the slots in use, in order; then the free ones */
    idti_member members[IDTI_LEAF_SLOTS];
} idti_leaf;

typedef struct idti_branch {
    int32_t before[IDTI_BRANCH_SLOTS]; /* the members under earlier children */
    uint32_t children[IDTI_BRANCH_SLOTS];
    idti_member bounds[IDTI_BRANCH_SLOTS]; /* no member of child i > 0 precedes bounds[i]; earlier ones do */
} idti_branch;

typedef struct idti_link {
    uint32_t parent; /* of a free node: the next free one */
    uint16_t position;
    uint16_t count; /* members or children */
} idti_link;

typedef struct idti_pool {
    void *nodes;
    idti_link *links;
    uint32_t capacity, spare, first_spare;
} idti_pool;

typedef struct idti_index_slot {
    uint32_t hash;  /* 0: empty */
    uint32_t place; /* leaf x IDTI_LEAF_SLOTS + slot */
} idti_index_slot;

/* All zero but for `seed` and `has_records` is empty. Leaf 0 is always the first. */
typedef struct idti_tree {
    idti_index_slot *index;
    uint32_t index_slots;
    uint32_t size;
    uint32_t root;
    uint32_t height; /* levels of branches */
    uint64_t seed;
    bool has_records;
    idti_pool leaves, branches;
} idti_tree;

/* A caller's key: `number` if `bytes` is NULL. */
typedef struct idti_member_key {
    uint64_t number;
    const void *bytes;
    size_t length;
} idti_member_key;

static inline uint64_t idti_order_of(int64_t score) {
    return (uint64_t)score ^ INT64_MAX;
}

static inline int64_t idti_score_of(idti_member member) {
    return (int64_t)(member.order ^ INT64_MAX);
}

static inline idti_key_record *idti_record_of(idti_member member) {
    return (idti_key_record *)(uintptr_t)member.key;
}

static inline idti_leaf *idti_leaf_at(const idti_tree *tree, uint32_t leaf) {
    return (idti_leaf *)tree->leaves.nodes + leaf;
}

static inline idti_branch *idti_branch_at(const idti_tree *tree, uint32_t branch) {
    return (idti_branch *)tree->branches.nodes + branch;
}

static inline idti_member *idti_member_at(const idti_tree *tree, uint32_t place) {
    return &idti_leaf_at(tree, place / IDTI_LEAF_SLOTS)->members[place % IDTI_LEAF_SLOTS];
}

IDTI_TREE_HOT uint32_t idti_tree_hash(const idti_tree *tree, idti_member_key key) {
    uint64_t hash = key.bytes ? idti_hash_bytes(key.bytes, key.length, tree->seed)
                              : idti_hash_number(key.number, tree->seed);
    return (uint32_t)(hash >> 32) | 1;
}

static inline uint32_t idti_index_home(const idti_tree *tree, uint32_t hash) {
    return (uint32_t)((uint64_t)hash * tree->index_slots >> 32);
}

static inline uint32_t idti_index_next(const idti_tree *tree, uint32_t slot) {
    return slot + 1 == tree->index_slots ? 0 : slot + 1;
}

/* NULL for an unknown key. */
IDTI_TREE_HOT idti_index_slot *idti_tree_find(const idti_tree *tree, idti_member_key key) {
    if (idti_unlikely(!tree->size))
        return NULL;
    uint32_t hash = idti_tree_hash(tree, key);
    for (uint32_t i = idti_index_home(tree, hash);; i = idti_index_next(tree, i)) {
        idti_index_slot *slot = &tree->index[i];
        if (slot->hash == hash) {
            __builtin_prefetch(idti_leaf_at(tree, slot->place / IDTI_LEAF_SLOTS));
            idti_member member = *idti_member_at(tree, slot->place);
            if (key.bytes ? idti_record_of(member)->length == key.length &&
                                memcmp(idti_record_of(member)->bytes, key.bytes, key.length) == 0
                          : member.key == key.number)
                return slot;
        } else if (!slot->hash) {
            return NULL;
        }
    }
}

/* After a failure the members are as they were. */
int idti_tree_insert(idti_tree *tree, idti_member_key key, int64_t score);
int idti_tree_move(idti_tree *tree, idti_index_slot *slot, int64_t score);
void idti_tree_remove(idti_tree *tree, idti_index_slot *slot);
void idti_tree_clear(idti_tree *tree);

static inline int idti_tree_set(idti_tree *tree, idti_member_key key, int64_t score) {
    idti_index_slot *slot = idti_tree_find(tree, key);
    return slot ? idti_tree_move(tree, slot, score) : idti_tree_insert(tree, key, score);
}

size_t idti_tree_rank(const idti_tree *tree, uint32_t place);

/* Neighbours in one leaf: members[slots[0]], members[slots[1]] and so on. */
typedef struct idti_run {
    const idti_member *members;
    const uint8_t *slots;
    size_t count;
} idti_run;

/* From `rank`, which is below the size, to the end of its leaf. */
idti_run idti_tree_run(const idti_tree *tree, size_t rank);

#endif
