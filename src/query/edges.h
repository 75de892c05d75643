/*
 * The losses at the edges of a trace, which no scanner meets: before a stream that lacks its start,
 * after one that lacks its end, and all along where one is missing. An output has no other way to
 * say when it is not whole.
 */
#ifndef SPUR_QUERY_EDGES_H
#define SPUR_QUERY_EDGES_H

#include "query/selection.h"

bool edges_exist(const struct inputs *inputs);

/* These fill in the loss, and return whether the selected time has any of it. */

/* Takes the time of the output's first event. */
bool edges_find_start(const struct selection *selection, const struct trace *trace,
                      int64_t first_ns, struct notice *loss);
bool edges_find_end(const struct selection *selection, const struct stream *stream,
                    struct notice *loss);

/*
 * A loss with no time, or NULL. There is one if the selected spans reach into a loss that the
 * selection may leave out, if their pairs were guessed, or if the output would give wrong spans or
 * threads that pass for whole. It takes the time of the last event.
 */
const struct notice *edges_find_outside(const struct selection *selection, int64_t last_ns);

#endif
