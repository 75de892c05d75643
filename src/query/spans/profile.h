/* Where the time of spans went: by name, and along the paths of nesting. */
#ifndef SPUR_QUERY_SPANS_PROFILE_H
#define SPUR_QUERY_SPANS_PROFILE_H

#include "query/spans/slowest.h"
#include "query/stats/distribution.h"

struct profile_request {
    const struct selection *selection; /* with a folding that has not paired yet */
    unsigned threads;
    bool wants_tree;
    size_t slowest_count;
    struct printer *printer; /* for those */
    struct span_sink *sink;  /* or NULL. It gets the spans too, with their places */
    bool may_skip_system_calls;
    bool may_resume; /* it gets a state if it can. The query needs a span_memory */
};

struct span_name {
    const char *text;                  /* it lasts as long as the folding */
    const struct span_source *sources; /* likewise; or NULL */
    int128_t self_ns;
    struct distribution durations;
    struct summary summary;
    struct open_begins {
        uint64_t count;
        int64_t since_ns;
    } open, left; /* those that have no end, and of those the ones that no later pass will end */
};

/* Its count is 0 if only spans below it were selected. */
struct call_node {
    const char *name;
    struct call_node *parent;
    struct call_node *first_child; /* the longest first */
    struct call_node *next;
    uint64_t count;
    uint64_t total_ns; /* these two stop at the largest number */
    uint64_t self_ns;
};

/* Zero it first. */
struct profile {
    VECTOR(struct span_name *) names; /* the longest total first */
    VECTOR(struct span_name *) open;  /* the earliest first */
    struct call_node root;
    struct slowest slowest;
    struct tally tally;
    VECTOR(struct span_name) by_number;
    VECTOR(struct call_node) by_path;
    span_paths paths;
    struct pairing_state *state; /* NULL unless more events can be added */
    struct tally gathered;
    bool was_folded; /* as in struct revisitor */
};

/*
 * Fills a zeroed profile, or adds the selection to one that has a state. If that one has no state
 * afterwards it is wrong, and has to be gathered afresh. Notices are as from tally_events(), and
 * the folding gets its counts. Free the result even if this fails.
 */
bool profile_gather(const struct profile_request *request, struct profile *profile,
                    struct notices *notices, struct spur_error *error);

/* Leaves it zeroed. */
void profile_free(struct profile *profile);

/*
 * Gives each path of the tree that has time of its own, as a flame graph takes it. False without
 * memory, and once `take` has returned false.
 */
bool profile_fold_stacks(const struct profile *profile,
                         bool (*take)(void *context, const struct buffer *stack, uint64_t self_ns),
                         void *context);

/* The next node depth first, starting from the root; NULL at the end. It keeps *depth up to date.
 */
const struct call_node *call_node_after(const struct call_node *node, size_t *depth);

#endif
