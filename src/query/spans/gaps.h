/* The times in which events may be missing. A zeroed set is empty and ready. */
#ifndef SPUR_QUERY_SPANS_GAPS_H
#define SPUR_QUERY_SPANS_GAPS_H

#include "model/source.h"

struct gap_set {
    VECTOR(struct time_range) ranges; /* in order, and apart */
    /* Some stream is damaged from then on, up to a time that is not known yet. */
    VECTOR(int64_t) unended_ns;
};

/* These two fail without memory. An end of INT64_MAX may be lowered by gap_set_end(). */
bool gap_set_add(struct gap_set *set, struct time_range gap);
bool gap_set_end(struct gap_set *set, struct time_range gap);

bool gap_set_search(const struct gap_set *set, struct time_range range);

static inline bool gap_set_meets(const struct gap_set *set, struct time_range range)
{
    return UNLIKELY(set->ranges.count || set->unended_ns.count) && gap_set_search(set, range);
}

/* Up to when, from its begin, nothing of the range is missing. */
int64_t gap_set_whole_until(const struct gap_set *set, struct time_range range);

void gap_set_free(struct gap_set *set);

#endif
