/*
 * Finds the times of damage that has none of its own. It lasts from one event of its stream to the
 * next, which an output would no longer show once it has merged streams or left events out.
 */
#ifndef SPUR_QUERY_GAP_TIMES_H
#define SPUR_QUERY_GAP_TIMES_H

#include "base/table.h"
#include "model/source.h"

/* A zeroed one is empty and ready. */
struct gap_times {
    struct table streams;
    struct batch *batch;
};

/*
 * Widens a gap whose begin is its place in the stream. With no next event it lasts as long as the
 * trace, and is_last. Its end stays as it is if the stream has no such damage. False without
 * memory.
 */
bool gap_times_find(struct gap_times *times, const struct stream *stream, struct time_range *gap,
                    bool *is_last);

void gap_times_free(struct gap_times *times);

#endif
