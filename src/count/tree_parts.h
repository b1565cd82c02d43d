/* What tree.c, tree_index.c and tree_shape.c share. */
#ifndef IDT_COUNT_TREE_PARTS_H
#define IDT_COUNT_TREE_PARTS_H

#include <stdlib.h>

#include "count/tree.h"

enum {
    IDTI_LEAF_LEAST = 30 /* a leaf with fewer members is joined to a neighbour or refilled from it */
};

static inline void idti_member_release(const idti_tree *tree, idti_member member) {
    if (tree->has_records && --idti_record_of(member)->references == 0)
        free(idti_record_of(member));
}

static inline uint32_t idti_member_hash(const idti_tree *tree, idti_member member) {
    return tree->has_records ? idti_record_of(member)->hash
                             : idti_tree_hash(tree, (idti_member_key){.number = member.key});
}

/* Makes sure that one more key fits. It may move every slot. */
int idti_index_reserve(idti_tree *tree);
void idti_index_insert(idti_tree *tree, idti_index_slot slot);
void idti_index_remove(idti_tree *tree, idti_index_slot *slot);
/* The slot that holds exactly this. */
idti_index_slot *idti_index_find(const idti_tree *tree, idti_index_slot slot);

/* These change the tree's shape and the places of members, but no slot of the index moves. */
int idti_tree_plant(idti_tree *tree);
int idti_tree_relieve(idti_tree *tree, uint32_t full_leaf);
void idti_tree_refill(idti_tree *tree, uint32_t thin_leaf);

#endif
