/* A stretch of a stream that may begin and end inside parts. */
#ifndef SPUR_QUERY_FOLLOW_WINDOW_H
#define SPUR_QUERY_FOLLOW_WINDOW_H

#include "model/source.h"

/* Counted apart, since the notices at a growing file's end come and go. */
struct item_counts {
    uint64_t events;
    uint64_t notices;
};

/* After that many items of a part. */
struct stream_position {
    size_t part;
    struct item_counts items;
};

struct stream_window {
    struct stream_position begin;
    struct stream_position end;
    /* Files have gone since they were read, so its first counts of losses include what was read. */
    bool is_outrun;
};

/* As stream.open, for what lies in both the request and the window. */
struct scanner *window_open_scanner(const struct stream_window *window, const struct stream *stream,
                                    const struct scan_request *request);

#endif
