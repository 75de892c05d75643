#include "query/stats/significance.h"

#include <math.h>

double sample_quantile(struct sample sample, double share)
{
    double rank = ceil(share * (double)sample.count - 1e-9);
    return sample.numbers[(size_t)fmin(fmax(rank, 1), (double)sample.count) - 1];
}

double rank_score(struct sample first, struct sample second)
{
    double wins = 0, ties = 0, m = (double)first.count, n = (double)second.count;
    for (size_t i = 0, k = 0; i < first.count || k < second.count;) {
        double number =
            k == second.count || (i < first.count && first.numbers[i] < second.numbers[k])
                ? first.numbers[i]
                : second.numbers[k];
        size_t below = i, earlier = k;
        while (i < first.count && first.numbers[i] == number)
            i++;
        while (k < second.count && second.numbers[k] == number)
            k++;
        double equals = (double)(i - below + k - earlier);
        wins += (double)(k - earlier) * (double)(below + i) / 2;
        ties += equals * (equals * equals - 1);
    }
    double variance = m * n / 12 * (m + n + 1 - ties / ((m + n) * (m + n - 1)));
    return variance > 1e-6 * m * n ? (wins - m * n / 2) / sqrt(variance) : 0;
}

double chance_of_score(double score)
{
    return erfc(fabs(score) / M_SQRT2);
}

static double log_of_choices(size_t all, size_t chosen)
{
    int sign;
    return lgamma_r((double)all + 1, &sign) - lgamma_r((double)chosen + 1, &sign) -
           lgamma_r((double)(all - chosen) + 1, &sign);
}

double chance_of_share(size_t hits, size_t drawn, size_t marked, size_t all)
{
    double chance = 0;
    for (; hits <= MIN(drawn, marked); hits++)
        if (drawn - hits <= all - marked)
            chance += exp(log_of_choices(marked, hits) +
                          log_of_choices(all - marked, drawn - hits) - log_of_choices(all, drawn));
    return fmin(chance, 1);
}

/* The closed form for whole degrees of freedom. */
static double chance_of_t(double t, size_t freedom)
{
    double angle = atan(fabs(t) / sqrt((double)freedom)), square = cos(angle) * cos(angle);
    double term = freedom % 2 ? cos(angle) : 1, sum = freedom > 1 ? term : 0;
    for (size_t k = 2 + freedom % 2; k + 2 <= freedom; k += 2)
        sum += term *= square * (double)(k - 1) / (double)k;
    return 1 - (freedom % 2 ? (angle + sin(angle) * sum) * M_2_PI : sin(angle) * sum);
}

double chance_of_means(struct sample first, struct sample second)
{
    const struct sample sides[] = {first, second};
    double means[2] = {0}, squares = 0;
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < sides[side].count; i++)
            means[side] += sides[side].numbers[i] / (double)sides[side].count;
        for (size_t i = 0; i < sides[side].count; i++)
            squares += pow(sides[side].numbers[i] - means[side], 2);
    }
    size_t freedom = first.count + second.count - 2;
    double error =
        sqrt(squares / (double)freedom * (1 / (double)first.count + 1 / (double)second.count));
    return error > 0 ? chance_of_t((means[1] - means[0]) / error, freedom) : means[0] == means[1];
}

double chance_of_mean_by_first(struct sample first, struct sample second, double difference)
{
    double mean = 0, squares = 0;
    for (size_t i = 0; i < first.count; i++)
        mean += first.numbers[i] / (double)first.count;
    for (size_t i = 0; i < first.count; i++)
        squares += pow(first.numbers[i] - mean, 2);
    double error = sqrt(squares / (double)(first.count - 1) *
                        (1 / (double)first.count + 1 / (double)second.count));
    return first.count < 2 ? 1
           : error > 0     ? chance_of_t(difference / error, first.count - 1)
                           : !difference;
}
