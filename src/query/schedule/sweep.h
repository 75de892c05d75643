/*
 * A pass over all of a selection's inputs that follows the scheduler. It ignores what the selection
 * leaves out, since a thread's state depends on all that came before.
 */
#ifndef SPUR_QUERY_SCHEDULE_SWEEP_H
#define SPUR_QUERY_SCHEDULE_SWEEP_H

#include "query/schedule/schedule.h"

struct sweep {
    const struct selection *selection; /* its folding lends its names and tracks */
    unsigned threads;
    struct schedule *schedule;
    struct stack_watcher *watcher; /* if not NULL, the trace's own spans and calls are nested too */
    span_paths *paths;
    const struct gap_set *focus; /* as in a pass */
    struct notices *notices;     /* or NULL, if an earlier pass has met them */
    struct notices *warnings;
};

/* Afterwards the selection's folding tells the schedule's coverage. */
bool sweep_run(const struct sweep *sweep, struct tally *tally, struct spur_error *error);

#endif
