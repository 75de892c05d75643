/*
 * A table's schema is a tree. It widens to admit each type or value that is merged into it, and is
 * then frozen, which gives each node a numbered column.
 */
#ifndef SPUR_COLUMNS_SCHEMA_H
#define SPUR_COLUMNS_SCHEMA_H

#include "base/buffer.h"
#include "base/table.h"
#include "model/type.h"

enum {
    MOST_NODES_A_TABLE = 4096,
    MOST_NODES = 250000,
    DEEPEST_NODE = 24,
};

enum node_kind {
    NODE_UNKNOWN, /* it has been nothing but null */
    NODE_BOOL,
    NODE_INTEGER,
    NODE_FLOAT,
    NODE_STRING,
    NODE_BLOB,
    NODE_JSON, /* text, for values that no one type can hold */
    NODE_NAME, /* text that outlasts the tables, so that a pointer can stand for it */
    NODE_MICROSECONDS,
    NODE_NANOSECONDS,
    NODE_STRUCT,
    NODE_CHOICE, /* a structure with a member for each option of a variant */
    NODE_ENUM,   /* a structure of the value and a list of labels */
    NODE_LIST,
};

struct schema_node {
    enum node_kind kind;
    bool is_optional;
    bool has_namesakes;   /* among its children */
    bool may_be_negative; /* these three are of its integers */
    uint8_t magnitude_bits;
    bool has_integers;
    uint8_t float_bits;
    uint8_t depth;
    uint32_t namesake; /* how many earlier siblings have its name */
    const char *name;
    struct schema_node *parent, *first_child, *next;
    uint32_t child_count;
    uint64_t visits;       /* how often something was merged into it */
    uint64_t parent_visit; /* the latest in which that happened */
    /* Or NULL. Its children are this type's members, in order. */
    const struct spur_type *exact;

    /* Set by freezing. */
    const char *title; /* valid UTF-8, and unlike its siblings' even without regard to case */
    uint32_t column, end_column; /* its own, and the first after those of its children */
    uint32_t leaf_count;
};

/* What the schemas of one output share. Zero it first. */
struct schemas {
    struct arena arena;
    struct table wide_types; /* integers of variable length that have had over 64 bits */
    size_t node_count;
    bool failed; /* memory ran out, or else... */
    bool is_over_limit;
    bool has_json;
    bool has_renamed;
};

struct schema {
    struct schemas *all;
    struct schema_node root;
    size_t node_count;
    const struct schema_node **nodes; /* by column */
    uint32_t column_count;
};

/* Adds a last child. NULL after a failure. */
struct schema_node *schema_add(struct schema *schema, struct schema_node *parent, const char *name,
                               enum node_kind kind);

/* A type must outlast the schema; a value need not. Failures show in schema->all. */
void schema_merge_type(struct schema *schema, struct schema_node *node,
                       const struct spur_type *type);
void schema_merge_value(struct schema *schema, struct schema_node *node,
                        const struct spur_value *value);

/* Notes which unbounded types it has wide values of, for later merges. */
void schemas_note_wide(struct schemas *all, const struct spur_value *value);

/* Children of the root that hold nothing are dropped, and keep an end_column of 0. */
void schema_freeze(struct schema *schema);

static inline bool node_is_leaf(const struct schema_node *node)
{
    return node->kind < NODE_STRUCT;
}

static inline bool node_has_bytes(const struct schema_node *node)
{
    return node->kind >= NODE_STRING && node->kind <= NODE_JSON;
}

static inline bool node_is_time(const struct schema_node *node)
{
    return node->kind == NODE_MICROSECONDS || node->kind == NODE_NANOSECONDS;
}

/* Whether it is stored in 32 bits. */
static inline bool node_is_narrow(const struct schema_node *node)
{
    return node->kind == NODE_FLOAT ? node->float_bits <= 32 && !node->has_integers
                                    : node->kind == NODE_INTEGER && node->magnitude_bits <= 31;
}

static inline bool node_is_unsigned(const struct schema_node *node)
{
    return node->kind == NODE_INTEGER && node->magnitude_bits == 64;
}

static inline const char *member_name(const struct member *member)
{
    return member->name ? member->name : "option";
}

#endif
