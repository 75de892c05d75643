/* From slots back to paths: finding the field that gives a length or a selector. */
#ifndef SPUR_FORMATS_CTF_WRITER_PATHS_H
#define SPUR_FORMATS_CTF_WRITER_PATHS_H

#include "formats/ctf/writer/dialect.h"
#include "model/limits.h"

/* A position in a tree of types: the member being visited in each compound around it. */
struct position {
    const struct position *outer;
    const struct ctf_type *compound;
    uint32_t member;
};

/* The scopes of one event, as far as they are known. */
struct scope_roots {
    const struct ctf_type *roots[CTF_SCOPE_COUNT];
    enum ctf_scope_id present;
};

struct path {
    enum ctf_scope_id scope;
    const struct ctf_member
        *steps[2 * LIMIT_NESTING_DEPTH]; /* structures' members, from the root */
    uint32_t count;
    uint32_t relative_from; /* where a search outward by name would start; count if none finds it */
    bool is_plain;          /* only structures lie between the root and the field */
    bool is_adjacent;       /* the field comes right before its user */
};

/* Looks inside finished variants only if asked to. False if the field is not found. */
bool path_find(const struct scope_roots *scopes, const struct position *position,
               const struct ctf_type *user, bool into_variants, struct path *path);

static inline const struct ctf_type *path_target(const struct path *path)
{
    return path->steps[path->count - 1]->type;
}

/* Babeltrace takes nothing else as the tag of a variant in CTF 1.8. */
static inline bool path_is_one_name(const struct path *path)
{
    return path->relative_from + 1 == path->count;
}

/* The selector's label that has just the option's ranges, or NULL. */
const char *option_label(const struct ctf_type *selector, const struct ctf_member *option);

/* Sets the roots of a stream class, and those of an event class if it is not NULL. */
struct scope_roots scope_roots_of(const struct ctf_schema *schema,
                                  const struct ctf_stream_class *stream,
                                  const struct ctf_event_class *event);

#endif
