/* The kernel's records give a thread only a number. Its name is in the state. */
#ifndef SPUR_VIEWER_THREAD_NAMES_H
#define SPUR_VIEWER_THREAD_NAMES_H

#include "query/state/journal.h"
#include "viewer/summary.h"

/* Labels each nameless thread of that trace by the last name that the journal has for it. */
bool name_threads(struct trace_summary *summary, struct journal *journal, size_t trace_number,
                  struct spur_error *error);

#endif
