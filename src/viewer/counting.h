/* Counts events into a summary by row, stream and time, on all threads, and notes the gaps. */
#ifndef SPUR_VIEWER_COUNTING_H
#define SPUR_VIEWER_COUNTING_H

#include "viewer/placing.h"
#include "viewer/summary.h"

struct counting;

/* The summary's rows go by the numbers of the placing's roster. NULL without memory. */
struct counting *counting_new(struct trace_summary *summary, struct placing *placing);

/* It takes batches in any order. */
struct visitor counting_visitor(struct counting *counting);

/* Finds how long the damage lasted, and frees it. False without memory, and for NULL. */
bool counting_finish(struct counting *counting);

/* All three, in a pass of its own. */
bool count_selection(struct trace_summary *summary, struct placing *placing,
                     const struct selection *selection, unsigned threads);

#endif
