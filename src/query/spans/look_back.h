/*
 * The search for begins that came before a pass's start. An end that has its begin's number needs
 * only to know that the begin exists, so nothing has to be paired again.
 */
#ifndef SPUR_QUERY_SPANS_LOOK_BACK_H
#define SPUR_QUERY_SPANS_LOOK_BACK_H

#include "query/spans/pairing.h"

/*
 * Settles the early ends of a pairing that began at start_ns. For each stream, parts_left is the
 * number of parts that may hold earlier events; it counts them down. It fails with the pairing's
 * error.
 */
bool look_back(struct pairing *pairing, int64_t start_ns, size_t *parts_left);

#endif
