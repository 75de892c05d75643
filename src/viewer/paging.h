/*
 * Reads events in the order of the table. An event's place there is a time and how many events of
 * that time come before it, so no event needs a number, and a page costs the same anywhere.
 */
#ifndef SPUR_VIEWER_PAGING_H
#define SPUR_VIEWER_PAGING_H

#include "viewer/request.h"

struct table_place {
    int64_t time_ns; /* SPUR_NO_TIME for the very first event, and for all that have no time */
    uint64_t skip;
};

/* Set the first two members and zero the rest. */
struct paging {
    /* False without memory. */
    bool (*take)(struct paging *paging, const struct event *event, struct notices *faults);
    bool wants_threads;
    struct table_place place; /* of the latest event */
    bool has_place;
    uint64_t count; /* of the events that were taken before */
    struct time_range range;
    uint64_t limit;
    bool is_past_range;
};

/* Gives `take` the first events of `where` whose places are in the range. */
bool paging_read(struct paging *paging, struct request *request, struct time_range range,
                 uint64_t limit);

/* Appends the members "time" and "skip". */
void json_put_place(struct buffer *out, struct table_place place);

#endif
