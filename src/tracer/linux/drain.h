/*
 * The reading side of ring.h: takes packets from the rings into the transcript.
 *
 * For a live trace it also takes what an open packet holds so far, and writes that as a packet of
 * its own. The writers know nothing of it, and the rest follows as further packets.
 */
#ifndef SPUR_TRACER_LINUX_DRAIN_H
#define SPUR_TRACER_LINUX_DRAIN_H

#include "tracer/linux/recorder.h"

struct recorder_ring {
    struct ring *ring; /* NULL until it is published */
    uint32_t group;
    bool damaged;
    uint32_t packet_number; /* the first that is not consumed, and its slot */
    uint32_t slot;
    uint64_t taken_cursor; /* how far that one has been written, or 0 */
    uint64_t window_ns;    /* the start of the ring's window at that cursor */
};

enum drain_depth {
    DRAIN_CLOSED,
    DRAIN_SO_FAR,
    DRAIN_LAST,
};

/* Returns NULL if there is no such ring, or it is of no use. */
struct recorder_ring *spur_drain_find_ring(struct recorder *recorder, uint32_t index);

static inline const struct group *drain_group_of(const struct recorder *recorder,
                                                 const struct recorder_ring *ring)
{
    return &recorder->session.settings.groups[ring->group];
}

/* Returns false if it had to leave events for another time. It never does with DRAIN_LAST. */
bool spur_drain_rings(struct recorder *recorder, enum drain_depth depth);

#endif
