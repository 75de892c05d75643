/*
 * Traces whose writers have ended and whose events have all been given. Rounds leave them out, so
 * that they cost almost nothing, until their directories change.
 */
#ifndef SPUR_QUERY_FOLLOW_RESTING_H
#define SPUR_QUERY_FOLLOW_RESTING_H

#include "query/follow/census.h"
#include "query/inputs.h"

struct resting_trace {
    char *path;
    struct timespec modified; /* its directory */
    followed_files files;
    struct notices gaps; /* that opening it gave */
};

/* The first two fail without memory. */

/* It does nothing for a trace that is itself an input, or that has changed only just now. */
bool resting_add(struct census *census, const struct input_request *request,
                 const struct inputs *inputs, const struct trace *trace);

/* Takes back all, or else those that have changed among the next few. */
bool resting_wake(struct census *census, bool all);

void resting_list_gaps(const struct census *census, struct notices *gaps);
void resting_free(struct census *census);

#endif
