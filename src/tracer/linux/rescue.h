/*
 * How the span that set off a snapshot gets into it, even if its events have been overwritten.
 *
 * The program takes a free offer in the session's header, copies both events into room from the
 * class table, and marks it as ready. The recorder collects the offers just before it copies the
 * rings. It writes each event that the copy of its ring lacks as a packet of its own, in the stream
 * RESCUED_STREAMS after that ring's. The ring's stream still counts it as overwritten.
 */
#ifndef SPUR_TRACER_LINUX_RESCUE_H
#define SPUR_TRACER_LINUX_RESCUE_H

#include "tracer/linux/session.h"

/* Where and when an event was recorded. */
struct rescue_origin {
    uint64_t time_ns;
    uint32_t ring_index;
    struct ring_owner owner;
    uint32_t process_instance;
};

struct rescued_event {
    struct rescue_origin origin;
    uint32_t size_bytes;
    char *data; /* with its header */
};

/* Takes a begin and an end. It is safe in signal handlers, and keeps errno. */
void spur_rescue_offer(const struct session *session, const struct ring_event events[2],
                       const struct rescue_origin origins[2]);

/* Returns how many there are, in order of time. Free the data of each. */
size_t spur_rescue_collect(const struct session *session,
                           struct rescued_event events[2 * SESSION_RESCUE_OFFERS]);

#endif
