/* The pass that all dialects end with: from the drafts in a builder to the finished schema. */
#ifndef SPUR_FORMATS_CTF_METADATA_COMPILE_H
#define SPUR_FORMATS_CTF_METADATA_COMPILE_H

#include "formats/ctf/metadata/draft.h"

struct compiler;

struct dialect {
    /*
     * Sees each new copy of a draft before its location is resolved and its members are made. It
     * gives or checks roles, and may turn the type into one with no members.
     */
    bool (*prepare)(struct compiler *compiler, const struct draft *draft, struct ctf_type *type);
    void *context;
    /* Options are chosen by the labels of an enumeration, and a path may name them. */
    bool selects_by_label;
    /*
     * The paths of the 2016 proposal: they never name an option, need not lead anywhere in every
     * option of a variant, and stay in their scope unless absolute. A length may be signed.
     */
    bool has_dynamic_paths;
};

/* A compound type around the one being compiled. */
struct frame {
    const struct draft *draft;
    struct ctf_type *type;
    uint32_t position;      /* of the member that leads inward */
    struct path_node *node; /* NULL until a location needs it */
};

/* A scope that locations may lead into. Its draft is NULL if there is none. */
struct open_scope {
    const struct draft *draft;
    struct ctf_scope *scope;
    struct path_node *node;
};

struct compiler {
    struct builder *builder;
    const struct dialect *dialect;
    struct ctf_stream_class *stream_class; /* NULL in the packet header */
    const void *stream_tags;
    const void *event_tags; /* valid in an event's own scopes */
    enum ctf_scope_id scope_id;
    struct open_scope scopes[CTF_SCOPE_COUNT]; /* valid up to scope_id */
    uint32_t roles;                            /* those seen in the scope so far */
    struct table path_nodes;
    size_t search_steps;
    uint32_t depth;
    struct frame frames[LIMIT_NESTING_DEPTH]; /* outermost first */
};

/* Leaves the builder's streams and events in the schema's order. */
bool compile_schema(struct builder *builder, const struct dialect *dialect);

/* The scope's name in messages, such as "packet header". */
const char *scope_name(enum ctf_scope_id id);

/* The member being compiled, or NULL at the root of a scope. */
static inline const struct draft_member *compiler_member(const struct compiler *compiler)
{
    if (compiler->depth == 0)
        return NULL;
    const struct frame *parent = &compiler->frames[compiler->depth - 1];
    return &parent->draft->members->items[parent->position];
}

/* Checks that the field being compiled can be the packet's magic number. */
bool check_magic(struct compiler *compiler, const struct ctf_type *type);

/*
 * Connects a type to the fields that its location leads to, and settles the ranges of its options,
 * which must already have their room.
 */
bool locate_source(struct compiler *compiler, const struct draft *draft, struct ctf_type *type);

#endif
