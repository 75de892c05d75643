/* A sum of doubles that is rounded only once, so that the order of its terms does not matter. */
#ifndef SPUR_QUERY_STATS_EXACT_SUM_H
#define SPUR_QUERY_STATS_EXACT_SUM_H

#include "base/compiler.h"

enum {
    SUM_LIMBS = 70 /* of 32 bits: from 2^-1074 to past 2^64 times the largest double */
};

/* A zeroed one is 0. */
struct exact_sum {
    int64_t limbs[SUM_LIMBS];
    uint32_t uncarried; /* terms since the limbs were last brought back to 32 bits */
    double infinities;
};

void exact_sum_add(struct exact_sum *sum, double term);
void exact_sum_add_integer(struct exact_sum *sum, int128_t term);
void exact_sum_join(struct exact_sum *sum, const struct exact_sum *other);
long double exact_sum_value(struct exact_sum *sum);

#endif
