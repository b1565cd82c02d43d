/* A ranking's hash index: linear probing, from half to three quarters full, with no tombstones. */
#include "count/tree_parts.h"

int idti_index_reserve(idti_tree *tree) {
    if (tree->size < tree->index_slots / 4 * 3)
        return IDT_OK;
    idti_index_slot *old = tree->index;
    uint32_t old_slots = tree->index_slots, slots = old_slots + old_slots / 2 + 8;
    idti_index_slot *index = calloc(slots, sizeof *index);
    if (!index)
        return idti_fail_memory();
    tree->index = index;
    tree->index_slots = slots;
    for (uint32_t i = 0; i < old_slots; i++)
        if (old[i].hash)
            idti_index_insert(tree, old[i]);
    free(old);
    return IDT_OK;
}

void idti_index_insert(idti_tree *tree, idti_index_slot slot) {
    uint32_t i = idti_index_home(tree, slot.hash);
    while (tree->index[i].hash)
        i = idti_index_next(tree, i);
    tree->index[i] = slot;
}

idti_index_slot *idti_index_find(const idti_tree *tree, idti_index_slot slot) {
    uint32_t i = idti_index_home(tree, slot.hash);
    while (memcmp(&tree->index[i], &slot, sizeof slot) != 0)
        i = idti_index_next(tree, i);
    return &tree->index[i];
}

void idti_index_remove(idti_tree *tree, idti_index_slot *slot) {
    uint32_t hole = (uint32_t)(slot - tree->index);
    for (uint32_t i = idti_index_next(tree, hole); tree->index[i].hash; i = idti_index_next(tree, i)) {
        /* The differences wrap as the probes do: this asks whether the hole lies between home and here. */
        if (i - idti_index_home(tree, tree->index[i].hash) >= i - hole) {
            tree->index[hole] = tree->index[i];
            hole = i;
        }
    }
    tree->index[hole] = (idti_index_slot){};
}
