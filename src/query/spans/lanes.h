/*
 * The half of a pass that one thread at a time does: it hands each stream's records to the pairing,
 * in an order that gives the same result as merging them all, and keeps account of the notices.
 */
#ifndef SPUR_QUERY_SPANS_LANES_H
#define SPUR_QUERY_SPANS_LANES_H

#include "query/spans/pairing.h"

/* All that comes before it in merged order has been read. */
struct horizon {
    int64_t time_ns;
    size_t stream;
};

#define LAST_HORIZON ((struct horizon){INT64_MAX, SIZE_MAX})

struct lanes {
    struct pairing pairing;
    struct lane *items; /* one for each stream */
    size_t count;
    struct table traces;           /* what is known of each, by its name */
    VECTOR(struct lane *) waiting; /* those that have blocks */
    VECTOR(struct lane *) merged;  /* a heap */
    struct record_block *spent;    /* for the caller to take back */
    struct time_range range;       /* around those of all streams */
    bool is_ordered;               /* the selection ends at a place in merged order */
    bool has_stopped_at_fault;
};

/* All that give a truth fail with the pairing's error. Free it all the same. */
bool lanes_init(struct lanes *lanes, const struct pass_request *request, struct pass_result *result,
                struct spur_error *error);

/* Takes a stream's next blocks, which are linked in order. */
bool lanes_accept(struct lanes *lanes, size_t stream, struct record_block *blocks);

bool lanes_advance(struct lanes *lanes, struct horizon horizon);

/* Whether nothing from that time on can change the result. */
bool lanes_have_all(const struct lanes *lanes, int64_t time_ns);

bool lanes_finish(struct lanes *lanes);
void lanes_free(struct lanes *lanes);

#endif
