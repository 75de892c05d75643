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
    bool draws_lots;   /* among equals, in place of taking the earliest */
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

/* As good as random, but the same in every pass. */
static ALWAYS_INLINE uint64_t span_lot(const struct span *span)
{
    return hash_word(hash_word((uint64_t)span->begin_ns) + span->duration_ns);
}

/* Whether it is among the first so many, which must be sorted. */
bool slowest_has(const struct slowest *slowest, size_t count, const struct span *span);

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
