/* Orders the streams of a trace that has no clock, but numbers its events through all of them. */
#ifndef SPUR_QUERY_SEQUENCE_H
#define SPUR_QUERY_SEQUENCE_H

#include "model/decoding.h"
#include "model/source.h"

/* For one reading of a stream from its start. Zero it, and free its decoding. */
struct sequence {
    struct decoding decoding;
    uint64_t latest;
};

bool stream_is_ordered_by_sequence(const struct stream *stream);

/*
 * Puts each event's number in its ticks, counting on where the field has wrapped. A notice gets the
 * number before it. False without memory.
 */
bool sequence_stamp(struct sequence *sequence, struct batch *batch);

#endif
