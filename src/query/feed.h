/* A scanner that gives only the selected events. */
#ifndef SPUR_QUERY_FEED_H
#define SPUR_QUERY_FEED_H

#include "query/selection.h"
#include "query/sequence.h"
#include "query/spans/folding.h"

struct feed {
    struct scanner *scanner;
    struct time_range range;
    const struct selection *selection;
    const struct stream *stream;
    struct folding *folding; /* or NULL */
    size_t part;             /* the first of the scanner's */
    size_t end_part;
    bool is_selective;
    bool keeps_all;
    bool deals_events;    /* to the shards, since the scanner cannot deal packets */
    int64_t reached_ns;   /* the time of the latest event read, kept or not */
    uint64_t read_events; /* within the range, kept or not */
    uint64_t dealt;       /* of the part */
    bool stamps_sequence; /* may be set once it is open */
    struct sequence sequence;
    struct probing probing;
    struct folder folder;
};

/* These two fail without memory. */
bool feed_open(struct feed *feed, const struct selection *selection, size_t stream,
               size_t first_part, size_t end_part);
/* Gives all that the selection's windows have of one part. */
bool feed_open_unselected(struct feed *feed, const struct selection *selection, size_t stream,
                          size_t part, bool folds);

/* Clears the batch first. */
enum scan_status feed_read(struct feed *feed, struct batch *batch);

/* Accepts one that is zeroed or closed. */
void feed_close(struct feed *feed);

#endif
