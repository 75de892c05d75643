/*
 * Many numbers, and their summary. Up to EXACT_VALUES of them are kept, and percentiles are exact.
 * Past that they are counted in buckets of one part in 1024, whose middles are off by at most one
 * part in 2048. The result does not depend on the order in which numbers are added or joined.
 */
#ifndef SPUR_QUERY_STATS_DISTRIBUTION_H
#define SPUR_QUERY_STATS_DISTRIBUTION_H

#include "query/stats/exact_sum.h"
#include "query/stats/kept_values.h"
#include "tracer/core/filter.h"

enum {
    EXACT_VALUES = 1000000,
    PERCENTILES = 4,
    MOST_BINS = 24,
};

#define BUCKET_ERROR (1.0 / 2048)

/* "p50" and so on, for headings and JSON keys. */
extern const char *const percentile_names[PERCENTILES];

/* A zeroed one is empty and ready. */
struct distribution {
    uint64_t count;
    int128_t integer_sum;
    struct exact_sum *float_sum; /* NULL while all are integers */
    struct filter_value lowest;
    struct filter_value highest;
    struct kept_values values; /* as.u64 of each: doubles if holds_floats */
    bool holds_floats;
    uint64_t **pages; /* of buckets, by sign and exponent; instead of the values */
};

/* Takes a number that is not NaN. These two fail without memory. */
bool distribution_add(struct distribution *distribution, const struct filter_value *number);
bool distribution_join(struct distribution *distribution, const struct distribution *other);

/* The same as adding it, and quicker. */
bool distribution_add_unsigned(struct distribution *distribution, uint64_t number);

void distribution_free(struct distribution *distribution);

/* Bin i is from edges[i] up to, but not with, edges[i + 1]. The outer two also take what is beyond.
 */
struct bins {
    unsigned count;
    double edges[MOST_BINS + 1];
};

/* Round edges: in steps of 1, 2, 5 where the numbers are positive and far apart, else evenly. */
struct bins bins_for(const struct distribution *distribution);

/* All but the count are missing values or 0 if there were no numbers. */
struct summary {
    uint64_t count;
    bool is_exact; /* the percentiles and the bins; the rest always is */
    bool is_integer;
    int128_t integer_sum;
    double sum;
    double mean;
    struct filter_value lowest;
    struct filter_value percentiles[PERCENTILES]; /* by nearest rank */
    struct filter_value highest;
};

/* It reorders the values. */
struct summary distribution_sum_up(struct distribution *distribution);

/* Gives `count` of its numbers, at most all, in order and at even steps of rank. False without
 * memory. */
bool distribution_spread(const struct distribution *distribution, double *numbers, size_t count);

/* Fills counts, which has room for the bins. */
void distribution_count_bins(const struct distribution *distribution, const struct bins *bins,
                             uint64_t *counts);

#endif
