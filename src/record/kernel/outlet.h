/*
 * The recorder as the only writer of a ring (see tracer/core/ring.h), for events that have their
 * times already. Traced programs can reach the ring, so no store goes by what it says unchecked.
 */
#ifndef SPUR_RECORD_KERNEL_OUTLET_H
#define SPUR_RECORD_KERNEL_OUTLET_H

#include "tracer/linux/recorder.h"

struct outlet {
    struct recorder *recorder;
    struct ring *ring; /* NULL if it could not be opened */
    uint32_t group;
    uint32_t room_bytes; /* of a whole slot */
    uint32_t alignment_mask;
    bool is_damaged;

    /* Our own copies of the ring's state. */
    uint64_t cursor;
    uint64_t latest_ns;
    struct ring_window window;
};

struct outlet_event {
    uint32_t id;
    uint32_t thread_id;
    uint64_t time_ns;
    const char *payload;
    size_t payload_bytes;
};

/* Open it before the first event happens: no time in a ring is earlier than the ring. */
bool outlet_open(struct outlet *outlet, struct recorder *recorder, uint32_t group,
                 struct ring_owner owner, bool is_private);

/* Returns false, having done nothing, if the ring is full. What it can never hold is lost. */
bool outlet_write(struct outlet *outlet, const struct outlet_event *event);

static inline void outlet_lose(struct outlet *outlet, uint64_t count)
{
    outlet->ring->lost += count;
}

void outlet_close(struct outlet *outlet);

#endif
