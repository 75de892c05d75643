/*
 * A source of events that the recorder fetches itself: the kernel. It writes them into rings of the
 * session, on the recorder's thread, and from there they go the way of any others.
 *
 * Its events wait in a queue of its own, so they reach the rings late. The recorder catches up
 * before it takes a snapshot, answers a request, moves the live mark or ends.
 */
#ifndef SPUR_TRACER_LINUX_FEEDER_H
#define SPUR_TRACER_LINUX_FEEDER_H

#include "tracer/linux/recorder.h"

struct feeding {
    int64_t until_ns;
    int64_t calm_ns; /* a trigger after this time lowers until_ns to its own */
    bool drops;      /* count what finds no room as lost, rather than leave it queued */
    bool was_triggered;
};

enum feed_result {
    FED_ALL,
    FED_NOTHING, /* the rings are full */
    FED_SOME,
};

struct feeder {
    /* Moves a bounded part of the events up to until_ns. */
    enum feed_result (*feed)(struct feeder *feeder, struct feeding *feeding);
    /* Returns whether the queue is empty, and the doorbell will ring when it no longer is. */
    bool (*rest)(struct feeder *feeder);
    /* Takes one more rule, or with NULL the recorder's new filter. */
    void (*steer)(struct feeder *feeder, const struct rule *rule);
    /* No events are queued after the first. The second comes once all have been fed. */
    void (*halt)(struct feeder *feeder);
    void (*settle)(struct feeder *feeder);
    int64_t pause_ns; /* for how long the queue may be left alone */
    int64_t fed_ns;   /* all events up to then are in the rings */
};

/* All accept a recorder with no feeder. The first two return whether a trigger has held. */

bool spur_feeder_catch_up(struct recorder *recorder, int64_t calm_ns);
bool spur_feeder_finish(struct recorder *recorder);

/* The earlier of the next feeding, if one is due at all, and a time that may be 0 for never. */
int64_t spur_feeder_next_ns(const struct recorder *recorder, int64_t due_ns);

#endif
