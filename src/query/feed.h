/* A scanner that gives only the selected events. */
#ifndef SPUR_QUERY_FEED_H
#define SPUR_QUERY_FEED_H

#include "query/selection.h"
#include "query/spans/ledger.h"

struct feed {
    struct scanner *scanner;
    struct time_range range;
    const struct selection *selection;
    const struct stream *stream;
    bool keeps_all;
    bool deals_events;    /* to the shards, since the scanner cannot deal packets */
    int64_t reached_ns;   /* the time of the latest event read, kept or not */
    uint64_t read_events; /* within the range, kept or not */
    uint64_t dealt;
    struct probing probing;
    struct ledger_cursor spans;
};

/* Into how many parts the reading of a stream can be cut. */
size_t feed_count_parts(const struct selection *selection, size_t stream);

/* The parts are numbered as feed_count_parts has them. False without memory. */
bool feed_open(struct feed *feed, const struct selection *selection, size_t stream,
               size_t first_part, size_t end_part);

/* Clears the batch first. */
enum scan_status feed_read(struct feed *feed, struct batch *batch);

/* Accepts one that is zeroed or closed. */
void feed_close(struct feed *feed);

#endif
