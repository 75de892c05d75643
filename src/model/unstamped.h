/* Tick 0 may stand for no time, as in what perf writes, and in copies of that. */
#ifndef SPUR_MODEL_UNSTAMPED_H
#define SPUR_MODEL_UNSTAMPED_H

#include "model/source.h"

enum {
    SHORTEST_LEAD_S = 10 /* from tick 0 to the other events, for that to be so */
};

/* Sets has_unstamped, in the streams that begin at 0, if it does. False without memory. */
bool unstamped_find(struct trace *trace, bool (*begins_at_zero)(const struct stream *stream));

#endif
