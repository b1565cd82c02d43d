/* Keeping a ranking's tree balanced and its leaves well filled. Leaves are level 0. */
#include "count/tree_parts.h"

enum {
    LEAF_ROOMY = 52,  /* a full leaf shares with a neighbour that has no more than this, and is not split */
    LEAF_JOINED = 63, /* the most members that two leaves are joined with */
    BRANCH_MOST = IDTI_BRANCH_SLOTS - 1,
    BRANCH_LEAST = 10
};

typedef struct child {
    idti_member bound; /* a first child has none */
    uint32_t node;
    int32_t members;
} child;

static int reserve_nodes(idti_pool *pool, size_t node_bytes, uint32_t wanted) {
    if (pool->spare >= wanted)
        return IDT_OK;
    uint32_t capacity = pool->capacity + pool->capacity / 16 + wanted;
    idti_link *links = realloc(pool->links, capacity * sizeof *links);
    if (!links)
        return idti_fail_memory();
    pool->links = links;
    void *nodes = realloc(pool->nodes, capacity * node_bytes);
    if (!nodes)
        return idti_fail_memory();
    pool->nodes = nodes;
    for (uint32_t node = capacity; node-- > pool->capacity; pool->spare++) {
        links[node] = (idti_link){.parent = pool->first_spare};
        pool->first_spare = node;
    }
    pool->capacity = capacity;
    return IDT_OK;
}

static uint32_t take_node(idti_pool *pool) {
    uint32_t node = pool->first_spare;
    pool->first_spare = pool->links[node].parent;
    pool->spare--;
    return node;
}

static void give_node(idti_pool *pool, uint32_t node) {
    pool->links[node] = (idti_link){.parent = pool->first_spare};
    pool->first_spare = node;
    pool->spare++;
}

static idti_pool *pool_of(idti_tree *tree, uint32_t level) {
    return level ? &tree->branches : &tree->leaves;
}

static uint32_t new_leaf(idti_tree *tree) {
    uint32_t node = take_node(&tree->leaves);
    idti_leaf *leaf = idti_leaf_at(tree, node);
    for (unsigned slot = 0; slot < IDTI_LEAF_SLOTS; slot++) {
        leaf->sorted[slot] = (uint8_t)slot;
        leaf->members[slot] = IDTI_PAST_ALL;
    }
    return node;
}

static unsigned unpack(const idti_tree *tree, uint32_t node, child *children) {
    const idti_branch *branch = idti_branch_at(tree, node);
    unsigned count = tree->branches.links[node].count;
    for (unsigned i = 0; i < count; i++) {
        children[i].bound = branch->bounds[i];
        children[i].node = branch->children[i];
        children[i].members = branch->before[i + 1] - branch->before[i];
    }
    return count;
}

/* Returns the members under the branch. */
static int32_t pack(idti_tree *tree, uint32_t level, uint32_t node, const child *children, unsigned count) {
    idti_branch *branch = idti_branch_at(tree, node);
    idti_link *links = pool_of(tree, level - 1)->links;
    int32_t members = 0;
    for (unsigned i = 0; i < IDTI_BRANCH_SLOTS; i++) {
        branch->before[i] = members;
        branch->bounds[i] = i && i < count ? children[i].bound : IDTI_PAST_ALL;
        if (i < count) {
            branch->children[i] = children[i].node;
            links[children[i].node].parent = node;
            links[children[i].node].position = (uint16_t)i;
            members += children[i].members;
        }
    }
    tree->branches.links[node].count = (uint16_t)count;
    return members;
}

/* Puts `added` right after `node`, from which its members came. */
static void add_neighbour(idti_tree *tree, uint32_t level, uint32_t node, child added) {
    for (;; level++) {
        if (level == tree->height) {
            tree->root = take_node(&tree->branches);
            pack(tree, ++tree->height, tree->root, &(child){.node = node, .members = (int32_t)tree->size}, 1);
        }
        idti_link link = pool_of(tree, level)->links[node];
        child children[IDTI_BRANCH_SLOTS] = {};
        unsigned count = unpack(tree, link.parent, children), at = link.position + 1u;
        children[link.position].members -= added.members;
        memmove(children + at + 1, children + at, (count++ - at) * sizeof *children);
        children[at] = added;
        unsigned kept = count > BRANCH_MOST ? count / 2 : count;
        pack(tree, level + 1, link.parent, children, kept);
        if (kept == count)
            return;
        node = link.parent;
        added = (child){.bound = children[kept].bound, .node = take_node(&tree->branches)};
        added.members = pack(tree, level + 1, added.node, children + kept, count - kept);
    }
}

/* Two neighbours under one parent. */
typedef struct pair {
    uint32_t parent, left, right;
    unsigned position; /* of the right one */
    unsigned count;    /* of both */
} pair;

static pair pair_at(idti_tree *tree, uint32_t level, uint32_t parent, unsigned position) {
    const uint32_t *children = idti_branch_at(tree, parent)->children + position;
    const idti_link *links = pool_of(tree, level)->links;
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the right one is never the first */
    return (pair){parent, children[-1], children[0], position,
                  (unsigned)links[children[-1]].count + links[children[0]].count};
}

/* A node that is not the root, and the emptier of its neighbours. */
static pair lighter_pair(idti_tree *tree, uint32_t level, uint32_t node) {
    idti_link link = pool_of(tree, level)->links[node];
    unsigned last = tree->branches.links[link.parent].count - 1u;
    pair earlier = pair_at(tree, level, link.parent, link.position ? link.position : 1);
    pair later = pair_at(tree, level, link.parent, link.position < last ? link.position + 1u : last);
    return earlier.count <= later.count ? earlier : later;
}

/* Removes the right node, whose contents are now in the left one, and mends the branches above. */
static void drop_right(idti_tree *tree, uint32_t level, pair nodes) {
    for (;;) {
        give_node(pool_of(tree, level++), nodes.right);
        child children[2 * IDTI_BRANCH_SLOTS] = {}, *gone = children + nodes.position;
        unsigned count = unpack(tree, nodes.parent, children) - 1;
        gone[-1].members += gone->members;
        memmove(gone, gone + 1, (count - nodes.position) * sizeof *children);
        pack(tree, level, nodes.parent, children, count);
        if (level == tree->height && count == 1) {
            give_node(&tree->branches, tree->root);
            tree->root = nodes.left;
            tree->height--;
            return;
        }
        if (level == tree->height || count >= BRANCH_LEAST)
            return;

        nodes = lighter_pair(tree, level, nodes.parent);
        idti_branch *parent = idti_branch_at(tree, nodes.parent);
        child *seam = children + unpack(tree, nodes.left, children);
        unpack(tree, nodes.right, seam);
        seam->bound = parent->bounds[nodes.position];
        unsigned kept = nodes.count > BRANCH_MOST ? nodes.count / 2 : nodes.count;
        int32_t members = pack(tree, level, nodes.left, children, kept);
        if (kept < nodes.count) {
            pack(tree, level, nodes.right, children + kept, nodes.count - kept);
            parent->bounds[nodes.position] = children[kept].bound;
            parent->before[nodes.position] = parent->before[nodes.position - 1] + members;
            return;
        }
    }
}

/* Makes the first `count` slots the last. */
static void rotate(idti_leaf *leaf, unsigned count) {
    uint8_t twice[2 * IDTI_LEAF_SLOTS];
    memcpy(twice, leaf->sorted, IDTI_LEAF_SLOTS);
    memcpy(twice + IDTI_LEAF_SLOTS, leaf->sorted, IDTI_LEAF_SLOTS);
    memcpy(leaf->sorted, twice + count, IDTI_LEAF_SLOTS);
}

/* Moves `count` members to free slots of another leaf, from and to the given positions. */
static void carry(idti_tree *tree, uint32_t from, unsigned from_position, uint32_t to, unsigned to_position,
                  unsigned count) {
    idti_leaf *source = idti_leaf_at(tree, from), *target = idti_leaf_at(tree, to);
    const uint8_t *old_slots = source->sorted + from_position, *new_slots = target->sorted + to_position;
    uint32_t hashes[IDTI_LEAF_SLOTS];
    for (unsigned i = 0; i < count; i++) {
        hashes[i] = idti_member_hash(tree, source->members[old_slots[i]]);
        __builtin_prefetch(&tree->index[idti_index_home(tree, hashes[i])], 1);
    }
    for (unsigned i = 0; i < count; i++) {
        target->members[new_slots[i]] = source->members[old_slots[i]];
        source->members[old_slots[i]] = IDTI_PAST_ALL;
        idti_index_find(tree, (idti_index_slot){hashes[i], from * IDTI_LEAF_SLOTS + old_slots[i]})->place =
            to * IDTI_LEAF_SLOTS + new_slots[i];
    }
    tree->leaves.links[from].count = (uint16_t)(tree->leaves.links[from].count - count);
    tree->leaves.links[to].count = (uint16_t)(tree->leaves.links[to].count + count);
}

/* Shifts members between two neighbouring leaves until the left one has `kept`. */
static void shift(idti_tree *tree, uint32_t left, uint32_t right, unsigned kept) {
    unsigned count = tree->leaves.links[left].count;
    if (kept > count) {
        carry(tree, right, 0, left, count, kept - count);
        rotate(idti_leaf_at(tree, right), kept - count);
    } else {
        rotate(idti_leaf_at(tree, right), IDTI_LEAF_SLOTS - (count - kept));
        carry(tree, left, kept, right, 0, count - kept);
    }
}

static idti_member copy_first(const idti_tree *tree, uint32_t node) {
    const idti_leaf *leaf = idti_leaf_at(tree, node);
    idti_member first = leaf->members[leaf->sorted[0]];
    if (tree->has_records)
        idti_record_of(first)->references++;
    return first;
}

static void even_out(idti_tree *tree, pair leaves) {
    shift(tree, leaves.left, leaves.right, leaves.count / 2);
    idti_branch *parent = idti_branch_at(tree, leaves.parent);
    idti_member_release(tree, parent->bounds[leaves.position]);
    parent->bounds[leaves.position] = copy_first(tree, leaves.right);
    parent->before[leaves.position] = parent->before[leaves.position - 1] + (int32_t)(leaves.count / 2);
}

int idti_tree_plant(idti_tree *tree) {
    int status = reserve_nodes(&tree->leaves, sizeof(idti_leaf), 1);
    if (!status)
        tree->root = new_leaf(tree);
    return status;
}

int idti_tree_relieve(idti_tree *tree, uint32_t full_leaf) {
    if (tree->height) {
        pair leaves = lighter_pair(tree, 0, full_leaf);
        if (leaves.count <= IDTI_LEAF_SLOTS + LEAF_ROOMY) {
            even_out(tree, leaves);
            return IDT_OK;
        }
    }
    int status = reserve_nodes(&tree->leaves, sizeof(idti_leaf), 1);
    if (!status)
        status = reserve_nodes(&tree->branches, sizeof(idti_branch), tree->height + 1);
    if (status)
        return status;
    uint32_t right = new_leaf(tree);
    shift(tree, full_leaf, right, IDTI_LEAF_SLOTS / 2);
    add_neighbour(tree, 0, full_leaf, (child){copy_first(tree, right), right, IDTI_LEAF_SLOTS / 2});
    return IDT_OK;
}

void idti_tree_refill(idti_tree *tree, uint32_t thin_leaf) {
    pair leaves = lighter_pair(tree, 0, thin_leaf);
    if (leaves.count > LEAF_JOINED) {
        even_out(tree, leaves);
        return;
    }
    shift(tree, leaves.left, leaves.right, leaves.count);
    idti_member_release(tree, idti_branch_at(tree, leaves.parent)->bounds[leaves.position]);
    drop_right(tree, 0, leaves);
}

void idti_tree_clear(idti_tree *tree) {
    for (uint32_t node = 0; tree->has_records && node < tree->leaves.capacity; node++)
        for (unsigned i = 0; i < tree->leaves.links[node].count; i++)
            idti_member_release(tree, idti_leaf_at(tree, node)->members[idti_leaf_at(tree, node)->sorted[i]]);
    for (uint32_t node = 0; tree->has_records && node < tree->branches.capacity; node++)
        for (unsigned i = 1; i < tree->branches.links[node].count; i++)
            idti_member_release(tree, idti_branch_at(tree, node)->bounds[i]);
    void *arrays[] = {tree->index, tree->leaves.nodes, tree->leaves.links, tree->branches.nodes,
                      tree->branches.links};
    for (size_t i = 0; i < sizeof arrays / sizeof arrays[0]; i++)
        free(arrays[i]);
    *tree = (idti_tree){.seed = tree->seed, .has_records = tree->has_records};
}
