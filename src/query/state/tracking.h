/* Runs the rules on the selected events, in order. */
#ifndef SPUR_QUERY_STATE_TRACKING_H
#define SPUR_QUERY_STATE_TRACKING_H

#include "query/state/journal.h"
#include "query/state/rules.h"

/* Fills a new journal, but does not finish it. Notices are as from tally_in_order. */
bool state_track(const struct selection *selection, const struct state_rules *rules,
                 unsigned threads, struct journal *journal, struct notices *notices,
                 struct spur_error *error);

/* Warns of users' rules whose events or fields no class has. False without memory. */
bool state_check_rules(const struct inputs *inputs, const struct state_rules *rules,
                       struct notices *notices);

#endif
