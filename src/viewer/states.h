/* The lanes of a summary that are no spans: what ran where, and the values of the state. */
#ifndef SPUR_VIEWER_STATES_H
#define SPUR_VIEWER_STATES_H

#include "query/state/rules.h"
#include "viewer/placing.h"
#include "viewer/summary.h"

/* Adds each thread's states, and each CPU's threads. The selection needs a folding. */
bool summary_add_schedule(struct trace_summary *summary, const struct selection *selection,
                          unsigned threads, struct spur_error *error);

/* Adds a row for each path of the state that matches the glob, within the grid's range. */
bool summary_add_state(struct trace_summary *summary, const struct selection *selection,
                       const struct state_rules *rules, const char *glob, unsigned threads,
                       struct spur_error *error);

#endif
