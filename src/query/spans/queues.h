/*
 * The half of a pass that one thread at a time does: it hands each stream's records to the pairing,
 * in an order that gives the same result as merging them all, and keeps account of the notices.
 */
#ifndef SPUR_QUERY_SPANS_QUEUES_H
#define SPUR_QUERY_SPANS_QUEUES_H

#include "query/spans/pairing.h"

/* All that comes before it in merged order has been read. */
struct horizon {
    int64_t time_ns;
    size_t stream;
};

#define LAST_HORIZON ((struct horizon){INT64_MAX, SIZE_MAX})

struct queues {
    struct pairing pairing;
    struct queue *items; /* one for each stream */
    size_t count;
    struct table traces;            /* what is known of each, by its name */
    VECTOR(struct queue *) waiting; /* those that have blocks */
    VECTOR(struct queue *) merged;  /* a heap */
    struct record_block *spent;     /* for the caller to take back */
    struct time_range range;        /* around those of all streams */
    bool is_ordered;                /* the selection ends at a place in merged order */
    bool has_stopped_at_fault;
};

/* All that give a truth fail with the pairing's error. Free it all the same. */
bool queues_init(struct queues *queues, const struct pass_request *request,
                 struct pass_result *result, struct spur_error *error);

/* Takes a stream's next blocks, which are linked in order. */
bool queues_accept(struct queues *queues, size_t stream, struct record_block *blocks);

bool queues_advance(struct queues *queues, struct horizon horizon);

/* Whether nothing from that time on can change the result. */
bool queues_have_all(const struct queues *queues, int64_t time_ns);

bool queues_finish(struct queues *queues);
void queues_free(struct queues *queues);

#endif
