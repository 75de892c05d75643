/* Counts the selected events in groups, and sums up a number of each. */
#ifndef SPUR_QUERY_STATS_STATS_H
#define SPUR_QUERY_STATS_STATS_H

#include "query/stats/distribution.h"
#include "query/tally.h"

enum {
    MOST_COLUMNS = 40,
    COLUMN_RING = 64, /* a power of two that is no smaller */
};

struct stats_request {
    const struct selection *selection;
    const struct expression *const *keys; /* at least one */
    size_t key_count;
    const struct expression *measure; /* or NULL */
    bool charts_groups;               /* besides the total */
    unsigned threads;
    bool may_resume; /* the result keeps what it needs to take in more events, its distributions too
                      */
};

struct group {
    uint64_t count;
    uint64_t *columns; /* see stats_column; NULL if it has no chart */
    struct group_measure *measure;
    const char *key; /* tells it from all others, whatever the inputs */
    size_t key_size;
    const char *json;    /* an object of its keys, each named by its expression */
    const char *texts[]; /* its keys as people read them; they may hold any character */
};

struct group_measure {
    struct distribution distribution;
    struct summary summary;
    uint64_t *bin_counts;
};

/* Zero it first. */
struct stats {
    VECTOR(struct group *) groups; /* the largest first */
    struct group *total;           /* it has no keys */
    struct tally tally;
    struct tally gathered;   /* the same, but not for the caller to change */
    struct time_range times; /* of the first and the last event; SPUR_NO_TIME if none has a time */
    unsigned column_shift;   /* a column is 2^shift nanoseconds, and starts at a multiple of that */
    struct bins bins;
    struct stats_worker *workers;
    size_t worker_count;
    struct arena arena; /* of the total */
};

/*
 * Adds to a result that is zeroed or may resume. Notices are as from tally_events. False without
 * memory; free the result all the same.
 */
bool stats_gather(const struct stats_request *request, struct stats *stats,
                  struct notices *notices);

/* Leaves it zeroed. */
void stats_free(struct stats *stats);

static inline unsigned stats_column_count(const struct stats *stats)
{
    return stats->times.begin_ns == SPUR_NO_TIME
               ? 0
               : (unsigned)((stats->times.end_ns >> stats->column_shift) -
                            (stats->times.begin_ns >> stats->column_shift)) +
                     1;
}

static inline uint64_t stats_column(const struct stats *stats, const struct group *group,
                                    unsigned column)
{
    return group->columns[((uint64_t)(stats->times.begin_ns >> stats->column_shift) + column) %
                          COLUMN_RING];
}

#endif
