/* Reads the events of some spans again, by their places. */
#ifndef SPUR_QUERY_SPANS_REVISIT_H
#define SPUR_QUERY_SPANS_REVISIT_H

#include "query/spans/pass.h"

struct revisitor {
    /* Gets the folded event of the span at that index. False without memory. */
    bool (*visit)(struct revisitor *revisitor, size_t index, const struct event *event,
                  unsigned worker);
    /* These two are those of the pass that gave the spans. */
    const struct selection *selection;
    bool are_folded;
    unsigned threads;
};

/* For qsort(), of anything that starts with a span. */
int spans_compare_places(const void *a, const void *b);

/* The items start with their spans, and are in order of place. False without memory. */
bool spans_revisit(struct revisitor *revisitor, const void *items, size_t count, size_t item_bytes);

#endif
