/* What the passes over a trace learn for the viewer. Others may look at it while it is being made.
 */
#ifndef SPUR_VIEWER_SUMMARY_H
#define SPUR_VIEWER_SUMMARY_H

#include "base/cache.h"
#include "query/tally.h"
#include "viewer/grid.h"
#include "viewer/roster.h"
#include "viewer/span_store.h"

enum {
    STREAM_LANES = 16, /* further streams share them */
    MOST_GAPS = 2000,
    MOST_OPEN_SPANS = 100000,
    GAP_TEXT_BYTES = 240,
    MOST_WARNINGS = 12, /* the last stands for all further ones */
    WARNING_BYTES = 512,
};

/* A loss, or damage. Past the limit they are only counted. */
struct gap {
    struct time_range times;
    uint32_t is_damage;
    uint64_t stream_key;      /* see stream_key(); 0 if it is of no stream */
    char stream[LABEL_BYTES]; /* its name */
    char text[GAP_TEXT_BYTES];
};

struct stream_lane {
    uint32_t lane; /* in the grid */
    uint32_t stream_count;
    char label[LABEL_BYTES]; /* the name of its first stream */
};

struct summary_totals {
    struct tally tally; /* without the inputs' own gaps */
    uint64_t span_count;
    uint64_t open_count;
    uint64_t unmatched_count;
    uint64_t doubtful_count;
    struct time_range times; /* of the records; it ends before it begins if there are none */
    uint32_t is_whole;
    struct stream_lane stream_lanes[STREAM_LANES];
    uint32_t goes_back; /* some event has an earlier time than the one before it */
    uint32_t warning_count;
    char warnings[MOST_WARNINGS][WARNING_BYTES]; /* of the passes */
};

typedef VECTOR(struct stored_span) stored_spans;

struct trace_summary {
    atomic_int user_count;
    struct roster roster;
    pthread_mutex_t mutex; /* guards all below */
    atomic_int waiting_count;
    struct summary_totals totals;
    struct grid grid;
    struct span_store spans;
    stored_spans open_spans; /* those that last to the end, which they have no duration for */
    VECTOR(struct gap) gaps;
    VECTOR(uint64_t) stream_keys; /* in the order in which the streams took the lanes */
};

/* Its store has no file yet. The caller is its first user. NULL without memory. */
struct trace_summary *summary_new(struct time_range range, uint64_t size_bytes);

/* The last user frees it. Accepts NULL. */
void summary_release(struct trace_summary *summary);

void summary_lock(struct trace_summary *summary);

/* For a pass: it lets the requests go first. */
void summary_lock_last(struct trace_summary *summary);
void summary_unlock(struct trace_summary *summary);

/* It is the same in every opening of the inputs, as a stream's index is not. */
uint64_t stream_key(const struct stream *stream);

/* Damage that has no times of its own is at its place among the events. */
struct gap gap_of_notice(const struct notice *notice, int64_t place_ns);

/* All these are for under the lock. */

void summary_warn(struct trace_summary *summary, const char *message);

bool summary_add_span(struct trace_summary *summary, struct stored_span span,
                      struct spur_error *error);

/* It must have no states yet. */
void summary_forget_spans(struct trace_summary *summary);

/* How long an open span lasts: until that time, or until its thread has ended. */
uint64_t summary_open_for(const struct trace_summary *summary, const struct stored_span *span,
                          int64_t end_ns);

/* As span_store_extract(), with the open spans, which last to the end of the grid. */
void summary_extract(const struct trace_summary *summary, struct span_wish wish,
                     struct span_extract *extract);

/* The cache */

/* Appends the rest of it to the file of its spans. */
bool summary_save(struct trace_summary *summary, const uint8_t *stamp, struct spur_error *error);

/* Fills an empty one from the file of its spans. False if that is stale or unsound. */
bool summary_load(struct trace_summary *summary, const uint8_t *stamp);

#endif
