/* For a pass that cares only about some times: drops the records of spans that cannot bear on
 * those. */
#ifndef SPUR_QUERY_SPANS_THINNING_H
#define SPUR_QUERY_SPANS_THINNING_H

#include "query/spans/gaps.h"
#include "query/spans/records.h"

enum {
    THINNED_THREADS = 1024
};

/* For one thread. Zero it first. Records are counted from 1, and 0 is none. */
struct thinner {
    uint32_t stretch; /* counts the times that lie between those of the focus */
    struct thinned_thread {
        uint32_t track, stretch;
        uint32_t latest_call, latest_begin;
    } threads[THINNED_THREADS];
    VECTOR(uint32_t) earlier_begins; /* by record */
};

/* Takes a block with no extras, from a record on. False without memory. */
bool thinner_apply(struct thinner *thinner, const struct gap_set *focus, struct record_block *block,
                   size_t first);

void thinner_free(struct thinner *thinner);

#endif
