#include "query/why/contrast.h"

enum {
    DEEPEST_PLACE = 64,
    NAMES_SHOWN = 3,
};

static struct place_node *find_child(struct contrast *contrast, struct place_node *parent,
                                     const char *name)
{
    void **slot =
        table_slot_pair(&contrast->nodes, (uintptr_t)parent, hash_bytes(name, strlen(name)));
    if (!slot || *slot)
        return slot ? *slot : NULL;
    struct place_node *node = ARENA_NEW(&contrast->nodes.keys, struct place_node);
    if (!node || !(node->name = arena_string(&contrast->nodes.keys, name, strlen(name))))
        return NULL;
    node->parent = parent;
    node->next = parent->first_child;
    return *slot = parent->first_child = node;
}

bool contrast_add_places(struct contrast *contrast, enum side_of_contrast side,
                         const struct place_times *places, struct place_names names)
{
    VECTOR(uint32_t) chain = {0};
    struct place_node *node = &contrast->root;
    for (const struct place_time *place = places->list.items;
         node && place && place < places->list.items + places->list.count; place++) {
        chain.count = 0;
        for (uint32_t path = place->path; node && path && path != place->base;
             path = names.paths->items[path - 1].parent)
            node = VECTOR_PUSH(&chain, names.paths->items[path - 1].name) ? node : NULL;
        node = node ? &contrast->root : NULL;
        for (size_t depth = 0; node;
             node =
                 find_child(contrast, node,
                            span_classes_text(names.classes, chain.items[chain.count - ++depth]))) {
            node->totals_ns[side] += place->total_ns;
            if (depth == chain.count || depth == DEEPEST_PLACE) {
                node->own_ns[side] += place->total_ns;
                break;
            }
        }
    }
    VECTOR_FREE(&chain);
    return node;
}

bool contrast_add(struct contrast *contrast, enum side_of_contrast side,
                  const struct account *account, uint64_t span_count, struct place_names names)
{
    contrast->counts[side] += span_count;
    contrast->totals_ns[side] += account->total_ns;
    for (size_t i = 0; i < account->causes.count; i++)
        contrast->kinds_ns[side][account->causes.items[i].kind] +=
            account->causes.items[i].total_ns;
    return contrast_add_places(contrast, side, &account->places, names);
}

static double change_of(const struct contrast *contrast, const uint64_t totals_ns[2])
{
    return contrast_mean(contrast, ODD, totals_ns[ODD]) -
           contrast_mean(contrast, USUAL, totals_ns[USUAL]);
}

/* Of the whole change. */
static double share_of(const struct contrast *contrast, const uint64_t totals_ns[2])
{
    double whole = change_of(contrast, contrast->totals_ns);
    return whole != 0 ? change_of(contrast, totals_ns) / whole : 0;
}

const struct place_node *contrast_find_place(const struct contrast *contrast)
{
    const struct place_node *found, *best = &contrast->root;
    do {
        found = best;
        best = NULL;
        for (const struct place_node *child = found->first_child; child; child = child->next)
            if (share_of(contrast, child->totals_ns) >= 0.5 &&
                (!best ||
                 share_of(contrast, child->totals_ns) > share_of(contrast, best->totals_ns)))
                best = child;
    } while (best);
    return found != &contrast->root ||
                   (found->first_child && share_of(contrast, found->own_ns) >= 0.5)
               ? found
               : NULL;
}

enum cause_kind contrast_find_kind(const struct contrast *contrast)
{
    enum cause_kind found = CAUSE_KINDS;
    double most = 0.5;
    /* Where a side's time is not known, that may be of any kind. */
    for (enum side_of_contrast side = USUAL; side <= ODD; side++) {
        uint64_t known_ns = 0;
        for (enum cause_kind kind = 0; kind < CAUSE_UNKNOWN; kind++)
            known_ns += contrast->kinds_ns[side][kind];
        if (known_ns < contrast->totals_ns[side] - contrast->totals_ns[side] / 4)
            return CAUSE_KINDS;
    }
    for (enum cause_kind kind = 0; kind < CAUSE_UNKNOWN; kind++) {
        double share = share_of(
            contrast, (uint64_t[]){contrast->kinds_ns[USUAL][kind], contrast->kinds_ns[ODD][kind]});
        found = share >= most ? kind : found;
        most = MAX(most, share);
    }
    return found;
}

static int compare_nodes(const void *a, const void *b)
{
    const struct place_node *left = *(struct place_node *const *)a,
                            *right = *(struct place_node *const *)b;
    int order = COMPARE(left->totals_ns[ODD], right->totals_ns[ODD]);
    return order ? order : strcmp(right->name, left->name);
}

bool contrast_sort(struct contrast *contrast)
{
    VECTOR(struct place_node *) nodes = {0};
    bool sound = true;
    void **slot;
    for (size_t at = 0; sound && (slot = table_next(&contrast->nodes, &at));)
        sound = !*slot || VECTOR_PUSH(&nodes, *slot);
    VECTOR_SORT(&nodes, compare_nodes);
    for (size_t i = 0; sound && i < nodes.count; i++)
        nodes.items[i]->parent->first_child = NULL;
    for (size_t i = 0; sound && i < nodes.count; i++) {
        nodes.items[i]->next = nodes.items[i]->parent->first_child;
        nodes.items[i]->parent->first_child = nodes.items[i];
    }
    VECTOR_FREE(&nodes);
    return sound;
}

static void put_names(struct buffer *out, const struct place_node *node, unsigned left)
{
    if (node->parent->parent && left == 1) {
        buffer_puts(out, "... > ");
    } else if (node->parent->parent) {
        put_names(out, node->parent, left - 1);
        buffer_puts(out, " > ");
    }
    buffer_puts(out, node->name);
}

void place_node_put(struct buffer *out, const struct place_node *node)
{
    put_names(out, node, NAMES_SHOWN);
}

void contrast_free(struct contrast *contrast)
{
    table_free(&contrast->nodes);
    *contrast = (struct contrast){0};
}
