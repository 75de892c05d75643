/* What one pass over a trace learns for the viewer. Others may look at it while it is being made.
 */
#ifndef SPUR_VIEWER_SUMMARY_H
#define SPUR_VIEWER_SUMMARY_H

#include "query/state/rules.h"
#include "query/tally.h"
#include "viewer/grid.h"
#include "viewer/placing.h"
#include "viewer/span_store.h"

enum {
    STREAM_LANES = 16, /* further streams share them */
    MOST_GAPS = 2000,
    GAP_TEXT_BYTES = 240,
    MOST_WARNINGS = 12, /* the last stands for all further ones */
    WARNING_BYTES = 512,
};

/* A loss, or damage. Past the limit they are only counted. */
struct gap {
    struct time_range times;
    uint32_t stream_lane;
    uint32_t is_damage;
    char text[GAP_TEXT_BYTES];
};

struct summary_totals {
    struct tally tally;
    uint64_t span_count; /* the store also has the open ones, and the stays of the state */
    uint64_t unmatched_count;
    uint64_t doubtful_count;
    struct time_range times; /* of the records; it ends before it begins if there are none */
    int64_t reached_ns;
    uint32_t stream_lanes[STREAM_LANES];
    uint32_t goes_back; /* some event has an earlier time than the one before it */
    uint32_t warning_count;
    char warnings[MOST_WARNINGS][WARNING_BYTES]; /* of the passes */
};

struct trace_summary {
    struct roster roster;
    pthread_mutex_t mutex; /* guards all below */
    atomic_int waiting_count;
    struct summary_totals totals;
    struct grid grid;
    struct span_store spans;
    VECTOR(struct gap) gaps;
};

void summary_lock(struct trace_summary *summary);
void summary_unlock(struct trace_summary *summary);

/* Under the lock. */
void summary_warn(struct trace_summary *summary, const char *message);

enum summary_parts {
    SUMMARY_RECORDS = 1, /* with the losses */
    SUMMARY_SPANS = 2,   /* which takes a selection that folds */
    SUMMARY_BOTH = 3,    /* then a folded span stands for two records */
};

bool summary_add_events(struct trace_summary *summary, struct placing *placing,
                        const struct selection *selection, enum summary_parts parts,
                        unsigned threads, struct spur_error *error);

/* Adds a row for each path of the state that matches the glob, within the grid's range. */
bool summary_add_state(struct trace_summary *summary, const struct selection *selection,
                       const struct state_rules *rules, const char *glob, unsigned threads,
                       struct spur_error *error);

/* Appends the rest of it to the file of its spans. */
bool summary_save(struct trace_summary *summary, const uint8_t *stamp, struct spur_error *error);

/* Fills an empty one from the file of its spans. False if that is stale or unsound. */
bool summary_load(struct trace_summary *summary, const uint8_t *stamp);

#endif
