/* For each name of spans, its slowest and a fair sample. Neither depends on the order of the spans.
 */
#ifndef SPUR_QUERY_WHY_SAMPLER_H
#define SPUR_QUERY_WHY_SAMPLER_H

#include "query/spans/slowest.h"

struct sampled_name {
    struct slowest slowest; /* by lots: the earliest of equals would share all that follows time */
    VECTOR(struct span) sample; /* once it is settled, the shortest first */
    uint64_t bar;               /* the complement of the highest lot that can still enter */
    uint64_t count;
};

struct sampler {
    struct span_sink sink;
    size_t slowest_count;
    size_t name_count;
    VECTOR(struct sampled_name) by_name;
    int64_t at_ns;         /* or SPUR_NO_TIME */
    struct slowest begun;  /* the longest of those that begin then */
    bool has_begun_others; /* that have no sure end */
};

void sampler_init(struct sampler *sampler, size_t slowest_count, int64_t at_ns);

/* After the pass. */
void sampler_settle(struct sampler *sampler);

void sampler_free(struct sampler *sampler);

#endif
