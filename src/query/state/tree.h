/* The state while events are being read. Each change goes to a journal. */
#ifndef SPUR_QUERY_STATE_TREE_H
#define SPUR_QUERY_STATE_TREE_H

#include "base/table.h"
#include "query/state/journal.h"

#define NO_NODE UINT32_MAX

/* Set the first two members and zero the rest. After a failure nothing more is done. */
struct state_tree {
    struct journal *journal;
    struct spur_error *error;
    bool failed;
    int64_t now_ns;
    VECTOR(struct state_node) nodes;
    uint32_t first_free; /* or ROOT_NODE */
    struct table chains; /* by parent and the hash of a name: the first node that has them */
};

/* Returns a child by its name; NO_NODE if there is none and it is not to be added, or on failure.
 */
uint32_t tree_child(struct state_tree *tree, uint32_t parent, struct state_value name, bool adds);

/* It lasts until the node changes. NO_NODE has no value. */
struct state_value tree_value(const struct state_tree *tree, uint32_t node);

void tree_set(struct state_tree *tree, uint32_t number, struct state_value value);

/* With all below it, and those above that are left with nothing. */
void tree_remove(struct state_tree *tree, uint32_t number);

/* Makes its value unknown, if it has one. */
void tree_forget(struct state_tree *tree, uint32_t number);

/* The first child for NO_NODE, else the one after that. NO_NODE at the end. */
uint32_t tree_next_child(const struct state_tree *tree, uint32_t parent, uint32_t child);
struct state_value tree_name(const struct state_tree *tree, uint32_t number);

void tree_write_checkpoint(struct state_tree *tree);
void tree_free(struct state_tree *tree);

#endif
