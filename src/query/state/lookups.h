/* Answers the state(...) of expressions, by a pass over the events before theirs. */
#ifndef SPUR_QUERY_STATE_LOOKUPS_H
#define SPUR_QUERY_STATE_LOOKUPS_H

#include "query/selection.h"
#include "query/state/rules.h"

/*
 * Runs the rules on all events of the selection's inputs, and gives each state(...) of the
 * expressions its history. It comes before binding. Faults of the inputs are left to the pass that
 * follows, so the notices get only warnings about rules and paths.
 */
bool lookups_fill(struct expression *const *expressions, size_t count,
                  const struct state_rules *rules, const struct selection *selection,
                  unsigned threads, struct notices *notices, struct spur_error *error);

#endif
