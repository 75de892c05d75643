/* Two sets of spans side by side: in which children and waits each spent its time. */
#ifndef SPUR_QUERY_WHY_CONTRAST_H
#define SPUR_QUERY_WHY_CONTRAST_H

#include "query/spans/pass.h"
#include "query/why/account.h"

enum side_of_contrast {
    USUAL,
    ODD,
};

/* A span, below those that it was in. */
struct place_node {
    const char *name;
    struct place_node *parent;
    struct place_node *first_child, *next;
    uint64_t totals_ns[2]; /* with its children, on each side */
    uint64_t own_ns[2];
};

/* A zeroed one is empty and ready. It outlasts the inputs, and must not move once it is filled. */
struct contrast {
    uint64_t counts[2];
    uint64_t totals_ns[2];
    uint64_t kinds_ns[2][CAUSE_KINDS];
    struct place_node root; /* the spans themselves */
    struct table nodes;
};

/* How an account's places are named. */
struct place_names {
    const span_paths *paths;
    struct span_classes *classes;
};

/* These two fail without memory. */
bool contrast_add_places(struct contrast *contrast, enum side_of_contrast side,
                         const struct place_times *places, struct place_names names);
bool contrast_add(struct contrast *contrast, enum side_of_contrast side,
                  const struct account *account, uint64_t span_count, struct place_names names);

/* For each span. */
static inline double contrast_mean(const struct contrast *contrast, enum side_of_contrast side,
                                   uint64_t total_ns)
{
    return contrast->counts[side] ? (double)total_ns / (double)contrast->counts[side] : 0;
}

/*
 * The innermost place, and the kind of cause, that has at least half of the change from the usual
 * side to the odd one. They give NULL and CAUSE_KINDS if none has. The root stands for the spans'
 * own time.
 */
const struct place_node *contrast_find_place(const struct contrast *contrast);
enum cause_kind contrast_find_kind(const struct contrast *contrast);

/* Puts each node's children in order, the largest on the odd side first. False without memory. */
bool contrast_sort(struct contrast *contrast);

/* As "db:save > fdatasync", of at most the last few names. */
void place_node_put(struct buffer *out, const struct place_node *node);

void contrast_free(struct contrast *contrast);

#endif
