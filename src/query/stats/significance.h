/* Tests of whether a difference could be chance. A chance is two-sided unless it says otherwise. */
#ifndef SPUR_QUERY_STATS_SIGNIFICANCE_H
#define SPUR_QUERY_STATS_SIGNIFICANCE_H

#include "base/compiler.h"

/* Its numbers are in rising order, and there is at least one. */
struct sample {
    double *numbers;
    size_t count;
};

/* By nearest rank. */
double sample_quantile(struct sample sample, double share);

/* Mann and Whitney's, with ties, as a standard normal score. It is positive if the second is
 * larger. */
double rank_score(struct sample first, struct sample second);

double chance_of_score(double score);

/* One-sided, as in Fisher's exact test: that at least `hits` of `drawn` are among the `marked` of
 * `all`. */
double chance_of_share(size_t hits, size_t drawn, size_t marked, size_t all);

/* Student's, with pooled variance, of two means. The numbers need no order, and are at least three.
 */
double chance_of_means(struct sample first, struct sample second);

/* That the second's mean is so far from the first's, if it scatters only as the first does. */
double chance_of_mean_by_first(struct sample first, struct sample second, double difference);

#endif
