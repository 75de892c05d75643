/* Finds an event's row, name and duration, decoding nothing else. */
#ifndef SPUR_VIEWER_PLACING_H
#define SPUR_VIEWER_PLACING_H

#include "query/selection.h"
#include "viewer/roster.h"

enum {
    RECENT_ROW_BITS = 8
};

/* Shared by all threads. */
struct placing {
    const struct inputs *inputs;
    struct roster *roster;
    struct class_cache classes;
};

/* One for each thread. Zero it first, and free its probing. */
struct placer {
    struct probing probing;
    struct recent_row {
        const struct stream *stream;
        int64_t process, thread, substream;
        int32_t row;
    } recent[1 << RECENT_ROW_BITS];
};

struct placed {
    int32_t name;
    int32_t row;      /* of its records */
    int32_t span_row; /* which differs where only the scheduler's events tell the thread */
    bool is_span;
    uint64_t duration_ns;
};

/* False without memory; free its classes all the same. */
bool placing_init(struct placing *placing, const struct inputs *inputs, struct roster *roster);

/* An event that cannot be decoded goes to its stream's row. False without memory. */
bool placing_place(struct placing *placing, struct placer *placer, const struct event *event,
                   struct placed *placed);

#endif
