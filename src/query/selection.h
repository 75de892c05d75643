/* Which events are wanted, and scanners that give only those. */
#ifndef SPUR_QUERY_SELECTION_H
#define SPUR_QUERY_SELECTION_H

#include "query/inputs.h"

#define NO_LIMIT UINT64_MAX

struct selection {
    struct inputs *inputs;
    struct time_range range;          /* any but ALL_TIME leaves out streams with no clock */
    struct time_range *stream_ranges; /* further bounds, one for each stream; or NULL */
    VECTOR(const char *) patterns;    /* of names; with none, all classes are wanted */
    _Atomic uint8_t *verdicts;        /* by class index: what the patterns say, once asked */
    uint64_t limit;                   /* on the number of events, in merged order */
    bool strict;
};

static inline struct selection selection_of_all(struct inputs *inputs)
{
    return (struct selection){.inputs = inputs, .range = ALL_TIME, .limit = NO_LIMIT};
}

/* Adds the classes whose names match a glob, which must outlast it, and warns if none can. These
 * fail without memory. */
bool selection_add_names(struct selection *selection, const char *pattern, struct notices *notices);

bool selection_wants_class(const struct selection *selection, const struct event_class *class);

/* Keeps, for each trace, the time in which all its streams were active. */
bool selection_intersect_streams(struct selection *selection, struct notices *notices);

void selection_free(struct selection *selection);

/* A scanner, and what to keep of its batches. */
struct feed {
    struct scanner *scanner;
    struct time_range range;
    const struct selection *selection;
    bool keeps_all;
    int64_t reached_ns; /* the time of the latest event read, kept or not */
};

/* False without memory. */
bool feed_open(struct feed *feed, const struct selection *selection, size_t stream,
               size_t first_part, size_t end_part);

/* Clears the batch first. */
enum scan_status feed_read(struct feed *feed, struct batch *batch);

/* Accepts one that is zeroed or closed. */
void feed_close(struct feed *feed);

#endif
