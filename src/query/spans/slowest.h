/* The longest spans. Only their places are kept, and their events are read again at the end. */
#ifndef SPUR_QUERY_SPANS_SLOWEST_H
#define SPUR_QUERY_SPANS_SLOWEST_H

#include "model/printer.h"
#include "query/spans/pass.h"

struct slow_span {
    struct span span;
    char *line; /* as printed, with its line feed */
    size_t size;
};

/* Set `wanted` and zero the rest. */
struct slowest {
    size_t wanted;
    uint64_t least_ns; /* that can still enter */
    VECTOR(struct slow_span)
    spans; /* once sorted or printed, the longest first, and of equals the earliest */
};

bool slowest_add(struct slowest *slowest, const struct span *span);

/* False without memory. */
static inline bool slowest_consider(struct slowest *slowest, const struct span *span)
{
    return LIKELY(span->duration_ns < slowest->least_ns) || slowest_add(slowest, span);
}

/* Of two spans, the longer comes first, and of equals the earlier. */
int slowest_compare(const void *a, const void *b);

/* Also leaves only as many as are wanted. */
void slowest_sort(struct slowest *slowest);

/* Whether all that have no line yet began in the latest pass. It sorts. */
bool slowest_can_print(struct slowest *slowest);

/* Takes what struct revisitor does. Faults go to the notices. False without memory. */
bool slowest_print(struct slowest *slowest, const struct selection *selection, bool are_folded,
                   struct printer *printer, struct notices *notices);

/* Leaves it empty and ready. */
void slowest_free(struct slowest *slowest);

#endif
