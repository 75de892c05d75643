#include "columns/schema.h"

#include "base/table.h"
#include "base/unicode.h"

enum {
    DOUBLE_EXACT_BITS = 53
};

struct schema_node *schema_add(struct schema *schema, struct schema_node *parent, const char *name,
                               enum node_kind kind)
{
    struct schemas *all = schema->all;
    if (++schema->node_count > MOST_NODES_A_TABLE || ++all->node_count > MOST_NODES)
        all->failed = all->is_over_limit = true;
    struct schema_node *node = all->failed ? NULL : ARENA_NEW(&all->arena, struct schema_node);
    if (!node || !(name = arena_string(&all->arena, name, strlen(name)))) {
        all->failed = true;
        return NULL;
    }
    *node = (struct schema_node){kind, .depth = parent->depth + 1, .name = name, .parent = parent};
    struct schema_node **link = &parent->first_child;
    for (; *link; link = &(*link)->next)
        node->namesake += strcmp((*link)->name, name) == 0;
    parent->has_namesakes |= node->namesake > 0;
    parent->child_count++;
    return *link = node;
}

static bool is_number(enum node_kind kind)
{
    return kind == NODE_INTEGER || kind == NODE_FLOAT;
}

/* False if the node cannot be of that kind. */
static bool widen(struct schema_node *node, enum node_kind kind)
{
    if (kind >= NODE_STRUCT && node->depth >= DEEPEST_NODE)
        kind = NODE_JSON;
    if (is_number(kind) && is_number(node->kind))
        node->kind = MAX(kind, node->kind);
    else
        node->kind = node->kind == NODE_UNKNOWN || node->kind == kind ? kind : NODE_JSON;
    return node->kind != NODE_JSON;
}

static void admit_integers(struct schema_node *node, unsigned magnitude_bits, bool may_be_negative)
{
    widen(node, magnitude_bits > 64 ? NODE_JSON : NODE_INTEGER);
    node->has_integers = true;
    node->may_be_negative |= may_be_negative;
    node->magnitude_bits = (uint8_t)MIN(MAX(node->magnitude_bits, magnitude_bits), 64);
}

/* For a kind that is not an integer's. Returns whether there are children to merge. */
static bool admit_kind(struct schema_node *node, enum spur_kind kind, const struct spur_type *type)
{
    static const enum node_kind kinds[] = {
        [SPUR_KIND_BOOL] = NODE_BOOL,         [SPUR_KIND_FLOAT] = NODE_FLOAT,
        [SPUR_KIND_STRING] = NODE_STRING,     [SPUR_KIND_BLOB] = NODE_BLOB,
        [SPUR_KIND_WIDE_INTEGER] = NODE_JSON, [SPUR_KIND_STRUCT] = NODE_STRUCT,
        [SPUR_KIND_ARRAY] = NODE_LIST,        [SPUR_KIND_VARIANT] = NODE_CHOICE,
    };
    node->is_optional |= kind == SPUR_KIND_NULL;
    if (kind == SPUR_KIND_FLOAT)
        node->float_bits =
            MAX(node->float_bits,
                type->size_bits <= 32 && type->flavor != FLAVOR_FIXED_POINT ? 32 : 64);
    return kind != SPUR_KIND_NULL && widen(node, kinds[kind]) && !node_is_leaf(node);
}

/* The first child of the name that this visit has not taken yet. `guess` is the likeliest. */
static struct schema_node *take_child(struct schema *schema, struct schema_node *node,
                                      const char *name, struct schema_node *guess)
{
    struct schema_node *child = guess;
    if (!child || node->has_namesakes || child->parent_visit == node->visits ||
        strcmp(child->name, name) != 0)
        for (child = node->first_child;
             child && (child->parent_visit == node->visits || strcmp(child->name, name) != 0);)
            child = child->next;
    if (!child && (child = schema_add(schema, node, name, NODE_UNKNOWN)))
        child->is_optional = node->kind == NODE_CHOICE;
    if (child)
        child->parent_visit = node->visits;
    return child;
}

/* Takes the members' types if there are no values. */
static void merge_members(struct schema *schema, struct schema_node *node,
                          const struct spur_type *type, const struct spur_value *values)
{
    node->exact = node->visits == 1 && !values ? type : NULL;
    struct schema_node *child = NULL;
    for (uint32_t i = 0; i < type->member_count; i++) {
        const char *name = node->kind == NODE_LIST ? "element" : member_name(&type->members[i]);
        if (!(child = take_child(schema, node, name, child ? child->next : node->first_child)))
            return;
        if (values)
            schema_merge_value(schema, child, &values[i]);
        else
            schema_merge_type(schema, child, type->members[i].type);
    }
}

/* Returns the node of the number, or NULL. */
static struct schema_node *admit_labels(struct schema *schema, struct schema_node *node)
{
    if (!widen(node, NODE_ENUM))
        return NULL;
    if (!node->first_child && schema_add(schema, node, "value", NODE_UNKNOWN)) {
        struct schema_node *labels = schema_add(schema, node, "labels", NODE_LIST);
        if (labels)
            schema_add(schema, labels, "element", NODE_NAME);
    }
    return node->first_child;
}

void schema_merge_type(struct schema *schema, struct schema_node *node,
                       const struct spur_type *type)
{
    for (; type->flavor == FLAVOR_OPTIONAL; type = type->members->type)
        node->is_optional = true;
    node->visits++;
    bool is_signed = type->kind == SPUR_KIND_SIGNED;
    if (is_signed || type->kind == SPUR_KIND_UNSIGNED) {
        bool is_wide = type->size_bits > 64 ||
                       (type->is_unbounded && table_get(&schema->all->wide_types, &type,
                                                        sizeof(const struct spur_type *)));
        if (!type->labels || (node = admit_labels(schema, node)))
            admit_integers(node, is_wide ? UINT8_MAX : type->size_bits - is_signed, is_signed);
    } else if (admit_kind(node, type->kind, type)) {
        merge_members(schema, node, type, NULL);
    }
}

void schemas_note_wide(struct schemas *all, const struct spur_value *value)
{
    if (value->kind == SPUR_KIND_WIDE_INTEGER && value->type->is_unbounded) {
        void **slot = table_slot(&all->wide_types, &value->type, sizeof(const struct spur_type *));
        if (slot)
            *slot = all;
        all->failed |= !slot;
    }
    uint32_t count = value->kind == SPUR_KIND_VARIANT ? 1
                     : value->kind == SPUR_KIND_STRUCT || value->kind == SPUR_KIND_ARRAY
                         ? value->count
                         : 0;
    for (uint32_t i = 0; i < count; i++)
        schemas_note_wide(all, &value->as.items[i]);
}

void schema_merge_value(struct schema *schema, struct schema_node *node,
                        const struct spur_value *value)
{
    if (value->type->labels || value->kind == SPUR_KIND_VARIANT) {
        schema_merge_type(schema, node, value->type);
        return;
    }
    node->visits++;
    if (value->kind == SPUR_KIND_UNSIGNED || value->kind == SPUR_KIND_SIGNED) {
        bool is_negative = value->kind == SPUR_KIND_SIGNED && value->as.i64 < 0;
        uint64_t magnitude = is_negative ? ~value->as.u64 : value->as.u64;
        /* Never narrow, so that the type is the same in another trace or shard. */
        admit_integers(node, 64 - (unsigned)__builtin_clzll(magnitude | UINT32_MAX), is_negative);
    } else if (!admit_kind(node, value->kind, value->type)) {
        return;
    } else if (value->kind == SPUR_KIND_STRUCT) {
        merge_members(schema, node, value->type, value->as.items);
    } else if (node->first_child || schema_add(schema, node, "element", NODE_UNKNOWN)) {
        for (uint32_t i = 0; i < value->count; i++)
            schema_merge_value(schema, node->first_child, &value->as.items[i]);
    }
}

/* Spark and DuckDB take names that differ only in case for one. */
static const char *make_title(struct schemas *all, const char *name, struct table *taken)
{
    size_t size = strlen(name);
    char *stem = arena_zeroed(&all->arena, 3 * size + 2, 1);
    if (!stem)
        return NULL;
    if (!utf8_repair(stem, name, size))
        stem[0] = '_';
    for (unsigned number = 1;; number++) {
        char *title = number > 1 ? arena_printf(&all->arena, "%s_%u", stem, number) : stem;
        char *key = title ? arena_string(&taken->keys, title, strlen(title)) : NULL;
        for (char *at = key; at && *at; at++)
            *at = (char)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at);
        void **slot = key ? table_slot(taken, key, strlen(key)) : NULL;
        if (!slot)
            return NULL;
        if (!*slot) {
            all->has_renamed |= strcmp(title, name) != 0;
            return *slot = title;
        }
    }
}

static void settle_kind(struct schemas *all, struct schema_node *node)
{
    bool is_inexact = node->kind == NODE_FLOAT ? node->magnitude_bits > DOUBLE_EXACT_BITS
                                               : node_is_unsigned(node) && node->may_be_negative;
    if (is_inexact || (!node_is_leaf(node) && !node->first_child))
        node->kind = NODE_JSON;
    all->has_json |= node->kind == NODE_JSON;
    if (node->kind == NODE_UNKNOWN) {
        node->kind = NODE_STRING;
        node->is_optional = true;
    }
}

static void freeze(struct schema *schema, struct schema_node *node)
{
    node->column = schema->column_count++;
    schema->nodes[node->column] = node;
    node->leaf_count = node_is_leaf(node);
    if (node_is_leaf(node))
        node->first_child = NULL;
    struct table titles = {0};
    for (struct schema_node *child = node->first_child; child; child = child->next) {
        settle_kind(schema->all, child);
        child->is_optional |= node->kind == NODE_STRUCT && child->visits < node->visits;
        schema->all->failed |= !(child->title = make_title(schema->all, child->name, &titles));
        freeze(schema, child);
        node->leaf_count += child->leaf_count;
    }
    table_free(&titles);
    node->end_column = schema->column_count;
}

void schema_freeze(struct schema *schema)
{
    struct schema_node *root = &schema->root;
    for (struct schema_node **link = &root->first_child; *link;) {
        struct schema_node *child = *link;
        bool is_empty = !child->visits || (child->kind == NODE_STRUCT && !child->first_child);
        root->child_count -= is_empty;
        if (is_empty)
            *link = child->next;
        else
            link = &child->next;
    }
    schema->nodes =
        ARENA_ARRAY(&schema->all->arena, const struct schema_node *, schema->node_count + 1);
    if (!(schema->all->failed |= !schema->nodes))
        freeze(schema, root);
}
