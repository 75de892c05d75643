#include "query/state/tree.h"

enum {
    END = ROOT_NODE, /* of a list, since the root is in none */
};

struct state_node {
    char *name; /* NULL for the root, and while it is free */
    char *value;
    int64_t since_ns;
    uint64_t hash;
    uint32_t name_size;
    uint32_t value_size;
    uint32_t parent;
    uint32_t first_child;
    uint32_t next_sibling; /* or the next free node */
    uint32_t previous_sibling;
    uint32_t next_in_chain;
};

static void record(struct state_tree *tree, enum change_kind kind, uint32_t number, int64_t time_ns)
{
    const struct state_node *node = &tree->nodes.items[number];
    struct change change = {kind, number, node->parent, time_ns, {0}};
    if (kind != CHANGE_REMOVE)
        change.data = kind == CHANGE_ADD ? (struct state_value){node->name, node->name_size}
                                         : tree_value(tree, number);
    tree->failed = tree->failed || !journal_add(tree->journal, &change, tree->error);
}

static bool checked(struct state_tree *tree, bool has_memory)
{
    tree->failed = tree->failed || !(has_memory || fail_memory(tree->error));
    return !tree->failed;
}

static uint32_t add_child(struct state_tree *tree, uint32_t parent, struct state_value name,
                          uint64_t hash)
{
    void **chain = table_slot_pair(&tree->chains, parent, hash);
    if (!checked(tree,
                 chain && (tree->nodes.count || VECTOR_PUSH(&tree->nodes, (struct state_node){0}))))
        return NO_NODE;
    uint32_t number = tree->first_free != END ? tree->first_free : (uint32_t)tree->nodes.count;
    if (!checked(tree, number < tree->nodes.count ||
                           (number < NO_NODE && VECTOR_PUSH(&tree->nodes, (struct state_node){0}))))
        return NO_NODE;
    struct state_node *nodes = tree->nodes.items, *node = &nodes[number];
    tree->first_free = node->next_sibling;
    *node = (struct state_node){.name = malloc(name.size + 1),
                                .name_size = (uint32_t)name.size,
                                .hash = hash,
                                .parent = parent,
                                .next_sibling = nodes[parent].first_child,
                                .next_in_chain = (uint32_t)(uintptr_t)*chain};
    if (!node->name) {
        checked(tree, false);
        return NO_NODE;
    }
    memcpy(node->name, name.bytes, name.size);
    nodes[node->next_sibling].previous_sibling = nodes[parent].first_child = number;
    *chain = (void *)(uintptr_t)number;
    record(tree, CHANGE_ADD, number, tree->now_ns);
    return number;
}

uint32_t tree_child(struct state_tree *tree, uint32_t parent, struct state_value name, bool adds)
{
    if (parent == NO_NODE || tree->failed)
        return NO_NODE;
    uint64_t hash = hash_bytes(name.bytes, name.size);
    void **chain = table_find_pair(&tree->chains, parent, hash);
    for (uint32_t number = chain ? (uint32_t)(uintptr_t)*chain : END; number != END;
         number = tree->nodes.items[number].next_in_chain) {
        const struct state_node *node = &tree->nodes.items[number];
        if (node->name_size == name.size && memcmp(node->name, name.bytes, name.size) == 0)
            return number;
    }
    return adds ? add_child(tree, parent, name, hash) : NO_NODE;
}

struct state_value tree_value(const struct state_tree *tree, uint32_t node)
{
    return node == NO_NODE ? (struct state_value){0}
                           : (struct state_value){tree->nodes.items[node].value,
                                                  tree->nodes.items[node].value_size};
}

void tree_set(struct state_tree *tree, uint32_t number, struct state_value value)
{
    if (number == NO_NODE)
        return;
    struct state_node *node = &tree->nodes.items[number];
    if (node->value_size == value.size &&
        (value.size == 0 || memcmp(node->value, value.bytes, value.size) == 0))
        return;
    if (value.size > node->value_size) {
        char *larger = realloc(node->value, value.size);
        node->value = larger ? larger : node->value;
        if (!checked(tree, larger != NULL))
            return;
    }
    if (value.size)
        memcpy(node->value, value.bytes, value.size);
    node->value_size = (uint32_t)value.size;
    node->since_ns = tree->now_ns;
    tree->journal->ending.changes++;
    record(tree, CHANGE_SET, number, tree->now_ns);
}

/* Paths are short, so the recursion is too. */
static void remove_subtree(struct state_tree *tree, uint32_t number)
{
    struct state_node *nodes = tree->nodes.items, *node = &nodes[number];
    while (node->first_child != END)
        remove_subtree(tree, node->first_child);
    record(tree, CHANGE_REMOVE, number, tree->now_ns);
    tree->journal->ending.changes += node->value_size > 0;
    void **chain = table_find_pair(&tree->chains, node->parent, node->hash);
    uint32_t first = (uint32_t)(uintptr_t)*chain, *link = &first;
    while (*link != number)
        link = &nodes[*link].next_in_chain;
    *link = node->next_in_chain;
    *chain = (void *)(uintptr_t)first;
    if (first == END)
        table_remove(&tree->chains, chain);
    *(nodes[node->parent].first_child == number ? &nodes[node->parent].first_child
                                                : &nodes[node->previous_sibling].next_sibling) =
        node->next_sibling;
    nodes[node->next_sibling].previous_sibling = node->previous_sibling;
    free(node->name);
    free(node->value);
    *node = (struct state_node){.next_sibling = tree->first_free};
    tree->first_free = number;
}

void tree_remove(struct state_tree *tree, uint32_t number)
{
    if (number == NO_NODE)
        return;
    do {
        uint32_t parent = tree->nodes.items[number].parent;
        remove_subtree(tree, number);
        number = parent;
    } while (number != ROOT_NODE && tree->nodes.items[number].first_child == END &&
             tree->nodes.items[number].value_size == 0);
}

void tree_forget(struct state_tree *tree, uint32_t number)
{
    if (tree_value(tree, number).size)
        tree_set(tree, number, STATE_UNKNOWN);
}

uint32_t tree_next_child(const struct state_tree *tree, uint32_t parent, uint32_t child)
{
    uint32_t next = !tree->nodes.count ? END
                    : child == NO_NODE ? tree->nodes.items[parent].first_child
                                       : tree->nodes.items[child].next_sibling;
    return next == END ? NO_NODE : next;
}

struct state_value tree_name(const struct state_tree *tree, uint32_t number)
{
    return (struct state_value){tree->nodes.items[number].name,
                                tree->nodes.items[number].name_size};
}

static void repeat_children(struct state_tree *tree, uint32_t parent)
{
    const struct state_node *nodes = tree->nodes.items;
    for (uint32_t child = nodes[parent].first_child; child != END;
         child = nodes[child].next_sibling) {
        record(tree, CHANGE_ADD, child, tree->now_ns);
        if (nodes[child].value_size)
            record(tree, CHANGE_SET, child, nodes[child].since_ns);
        repeat_children(tree, child);
    }
}

void tree_write_checkpoint(struct state_tree *tree)
{
    tree->failed =
        tree->failed || !journal_begin_checkpoint(tree->journal, tree->now_ns, tree->error);
    if (tree->nodes.count)
        repeat_children(tree, ROOT_NODE);
    tree->failed =
        tree->failed || !journal_end_checkpoint(tree->journal, tree->now_ns, tree->error);
}

void tree_free(struct state_tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count; i++) {
        free(tree->nodes.items[i].name);
        free(tree->nodes.items[i].value);
    }
    VECTOR_FREE(&tree->nodes);
    table_free(&tree->chains);
}
