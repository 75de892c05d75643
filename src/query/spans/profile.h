/*
 * Where the time of spans went: by name, and along the paths of nesting. A span's parent is the
 * shortest one of the same thread and substream that contains it. Its self time is what none of its
 * children cover.
 */
#ifndef SPUR_QUERY_SPANS_PROFILE_H
#define SPUR_QUERY_SPANS_PROFILE_H

#include "model/printer.h"
#include "query/stats/distribution.h"
#include "query/tally.h"

struct profile_request {
    struct selection *selection; /* which must fold; it is narrowed to the events with durations */
    unsigned threads;
    bool wants_tree;
    size_t slowest_count;
    struct printer *printer; /* for those */
};

struct span_name {
    const char *text;
    int128_t self_ns;
    struct distribution durations;
    struct summary summary;
};

struct call_node {
    const struct span_name *name;
    struct call_node *parent;
    struct call_node *first_child; /* the longest first */
    struct call_node *next;
    uint64_t count;
    uint64_t total_ns; /* these two stop at the largest number */
    uint64_t self_ns;
};

struct slow_span {
    uint64_t duration_ns;
    uint64_t number; /* in order of start */
    char *line;      /* as printed, with its line feed */
    size_t size;
};

/* Zero it first. */
struct profile {
    VECTOR(struct span_name *) names; /* the longest total first */
    struct call_node root;
    VECTOR(struct slow_span) slowest; /* the longest first, and of equals the earliest */
    struct tally tally;
    struct arena arena;
};

/* Notices are as from tally_in_order. False without memory; free the result all the same. */
bool profile_gather(const struct profile_request *request, struct profile *profile,
                    struct notices *notices);
void profile_free(struct profile *profile);

/* The next node depth first, starting from the root; NULL at the end. It keeps *depth up to date.
 */
const struct call_node *call_node_after(const struct call_node *node, size_t *depth);

#endif
