/* Merges the selected events of all streams by time. Each stream keeps its own order. */
#ifndef SPUR_QUERY_MERGE_H
#define SPUR_QUERY_MERGE_H

#include "model/printer.h"
#include "query/selection.h"

enum {
    SLICE_EVENTS = 1024,
    PREFETCH_EVENTS = 12, /* a slice's array may be read this far past its end */
};

/*
 * Slices point into batches. Those that a slice used up are handed over with it, and may go back
 * once it and all slices before it are done with.
 */
struct merged {
    struct slice slice;
    struct batch *used_up;
    const struct event *storage[SLICE_EVENTS + PREFETCH_EVENTS];
};

struct merge;

/* The selection must outlast it. NULL without memory. */
struct merge *merge_open(const struct selection *selection, unsigned threads);

/* For one thread at a time. With SCAN_BATCH the slice may still be empty. */
enum scan_status merge_next(struct merge *merge, struct merged *out);

/* Any thread may call these two at any time. */
void merge_release(struct merge *merge, struct merged *done);
/* Reads one batch that the merge will need. False if there was none to read. */
bool merge_read_ahead(struct merge *merge);

/* After SCAN_END: how many events lay in the selected time, whether they were kept or not. */
uint64_t merge_count_read(struct merge *merge);

/* Accepts NULL. Release every slice first. */
void merge_close(struct merge *merge);

#endif
