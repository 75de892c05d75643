/* Tells a change from noise. docs/why.md states the method. */
#include <math.h>

#include "query/diff/diff.h"

enum {
    LARGEST_SAMPLE = 20000,
    FEWEST_VALUES = 5, /* on a side, or past a percentile, to say anything of it */
};

/* The share of false alarms, of which the test of the tail gets a part. */
#define MOST_CHANCE 0.028
#define TAIL_PART 0.1
#define MOST_CHANCE_OF_RUNS 0.05
#define MOST_CHANCE_OF_RUNS_AGAIN 0.005
#define MOST_CHANCE_OF_RULE 0.01
#define MOST_CHANCE_OF_ODD_TAIL 0.002
#define MOST_CHANCE_OF_ODD_STALLS 0.02
#define LEAST_CHANGE 0.05
#define LEAST_TAIL_CHANGE 0.1
#define WIDEST_SAME 0.2
#define WIDEST_SAME_MEAN 1.0 /* one span of a heavy tail may well move it by half */

static const double shares[FIGURES] = {
    [FIGURE_P50] = 0.5, [FIGURE_P90] = 0.9, [FIGURE_P99] = 0.99, [FIGURE_P999] = 0.999};

static double figure_of(const struct summary *summary, enum diff_figure figure)
{
    return figure == FIGURE_COUNT   ? (double)summary->count
           : figure == FIGURE_TOTAL ? summary->sum
           : figure == FIGURE_MEAN  ? summary->mean
           : !summary->count        ? NAN
                                    : filter_to_double(figure == FIGURE_MIN ? &summary->lowest
                                                       : figure == FIGURE_MAX
                                                           ? &summary->highest
                                                           : &summary->percentiles[figure - FIGURE_P50]);
}

static double change_between(double base, double new)
{
    return new == base ? 0 : (new - base) / fabs(base);
}

double diff_change(const struct diff_row *row, enum diff_figure figure)
{
    return change_between(row->sides[BASE].figures[figure], row->sides[NEW].figures[figure]);
}

/* One-sided: of a side's having so many of that share of both sides' highest values. */
static double chance_of_tail(const struct diff_row *row, double share, enum side_of_contrast side)
{
    const struct sample base = row->sides[BASE].sample, new = row->sides[NEW].sample;
    size_t left[2] = {base.count, new.count}, all = base.count + new.count;
    while (left[BASE] + left[NEW] > all - (size_t)round(share * (double)all)) {
        double highest = fmax(left[BASE] ? base.numbers[left[BASE] - 1] : -INFINITY,
                              left[NEW] ? new.numbers[left[NEW] - 1] : -INFINITY);
        while (left[BASE] && base.numbers[left[BASE] - 1] == highest)
            left[BASE]--;
        while (left[NEW] && new.numbers[left[NEW] - 1] == highest)
            left[NEW]--;
    }
    size_t own_count = row->sides[side].sample.count;
    return chance_of_share(own_count - left[side], all - left[BASE] - left[NEW], own_count, all);
}

/* The spans of one run share its luck, so they are no evidence of what another run would give. */
static bool runs_agree(const struct diff_row *row, enum diff_figure figure, double most_chance,
                       bool *has_memory)
{
    size_t base_count = row->sides[BASE].runs.count,
           count = base_count + row->sides[NEW].runs.count;
    double *numbers = count > 2 ? calloc(count, sizeof *numbers) : NULL;
    *has_memory &= numbers || count <= 2;
    for (size_t i = 0; numbers && i < count; i++)
        numbers[i] = asinh(figure_of(i < base_count ? &row->sides[BASE].runs.items[i]
                                                    : &row->sides[NEW].runs.items[i - base_count],
                                     figure));
    bool agree = !numbers || chance_of_means((struct sample){numbers, base_count},
                                             (struct sample){numbers + base_count,
                                                             count - base_count}) <= most_chance;
    free(numbers);
    return agree;
}

/* Whether the medians are close, with about 95% confidence. */
static bool are_close(const struct diff_row *row)
{
    double bounds[2][2];
    for (enum side_of_contrast side = BASE; side <= NEW; side++) {
        struct sample sample = row->sides[side].sample;
        bounds[side][0] = sample_quantile(sample, 0.5 - 0.7 / sqrt((double)sample.count));
        bounds[side][1] = sample_quantile(sample, 0.5 + 0.7 / sqrt((double)sample.count));
    }
    double lowest = change_between(bounds[BASE][1], bounds[NEW][0]),
           highest = change_between(bounds[BASE][0], bounds[NEW][1]);
    return (MIN(row->sides[BASE].sample.count, row->sides[NEW].sample.count) >= FEWEST_VALUES ||
            (diff_change(row, FIGURE_MIN) == 0 && diff_change(row, FIGURE_MAX) == 0)) &&
           lowest > -WIDEST_SAME && highest < WIDEST_SAME;
}

/* A few stalls scatter their own side so widely that Student's test would excuse them. */
static bool has_mean_past_scatter(const struct diff_row *row, double least_change)
{
    double difference =
        row->sides[NEW].figures[FIGURE_MEAN] - row->sides[BASE].figures[FIGURE_MEAN];
    return fabs(diff_change(row, FIGURE_MEAN)) >= least_change &&
           chance_of_mean_by_first(row->sides[BASE].sample, row->sides[NEW].sample, difference) /
                   2 <=
               MOST_CHANCE_OF_RULE;
}

/* As a rule on the mean would find. */
static bool has_odd_mean(const struct diff_row *row)
{
    const struct sample base = row->sides[BASE].sample, new = row->sides[NEW].sample;
    return (fabs(diff_change(row, FIGURE_MEAN)) >= WIDEST_SAME && base.count + new.count > 2 &&
            chance_of_means(base, new) / 2 <= MOST_CHANCE_OF_RULE) ||
           has_mean_past_scatter(row, WIDEST_SAME_MEAN);
}

/* One-sided: of a side's having so many values well above all of the other's. It counts them all,
 * since a sample may miss them. */
static double chance_of_stalls(const struct diff_row *row, enum side_of_contrast side)
{
    const struct diff_side *own = &row->sides[side], *other = &row->sides[side == NEW ? BASE : NEW];
    double highest = other->figures[FIGURE_MAX];
    struct bins bins = {
        2, {-INFINITY, nextafter(highest + fabs(highest) * LEAST_TAIL_CHANGE, INFINITY), INFINITY}};
    uint64_t counts[2];
    if (!isfinite(bins.edges[1]))
        return 1;
    distribution_count_bins(&own->values, &bins, counts);
    return chance_of_share(counts[1], counts[1], own->summary.count,
                           own->summary.count + other->summary.count);
}

/* The first test that is passed names the figure, but a slower tail counts for more than a faster
 * middle. */
static void weigh(struct diff_row *row, enum diff_figure figure, enum diff_verdict verdict,
                  double chance)
{
    bool is_news = row->chance <= MOST_CHANCE ? chance <= MOST_CHANCE && verdict < row->verdict
                                              : chance < row->chance;
    if (is_news) {
        row->figure = figure;
        row->verdict = verdict;
    }
    row->chance = fmin(row->chance, chance);
    row->odd_figures |= (unsigned)(chance <= MOST_CHANCE) << figure;
}

/* Luck may have moved one figure, beside another that has really changed. */
static bool is_borne_out(struct diff_row *row, bool *has_memory)
{
    if (runs_agree(row, row->figure, MOST_CHANCE_OF_RUNS, has_memory))
        return true;
    /* The mean comes last, since it says least about what has moved. */
    static const enum diff_figure figures[] = {FIGURE_P50, FIGURE_P90, FIGURE_P99, FIGURE_P999,
                                               FIGURE_MEAN};
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        enum diff_figure figure = figures[i];
        if (row->odd_figures >> figure & 1 &&
            runs_agree(row, figure, MOST_CHANCE_OF_RUNS_AGAIN, has_memory)) {
            row->figure = figure;
            row->verdict = diff_change(row, figure) > 0 ? VERDICT_SLOWER : VERDICT_FASTER;
            return true;
        }
    }
    return false;
}

/* Without the highest and the lowest hundredth. */
static double inner_mean(struct sample sample)
{
    size_t outer = (sample.count + 99) / 100;
    double sum = 0;
    for (size_t i = outer; i + outer < sample.count; i++)
        sum += sample.numbers[i];
    return sample.count > 2 * outer ? sum / (double)(sample.count - 2 * outer) : 0;
}

static void test(struct diff_row *row)
{
    static const struct {
        enum diff_figure figure;
        double share;
    } tails[] = {{FIGURE_P90, 0.15}, {FIGURE_P99, 0.04},   {FIGURE_P99, 0.02},
                 {FIGURE_P99, 0.01}, {FIGURE_P999, 0.005}, {FIGURE_P999, 0.001}};
    double score = rank_score(row->sides[BASE].sample, row->sides[NEW].sample);
    if (diff_change(row, FIGURE_P50) * copysign(1, score) >= LEAST_CHANGE)
        weigh(row, FIGURE_P50, score > 0 ? VERDICT_SLOWER : VERDICT_FASTER,
              chance_of_score(score) / (1 - TAIL_PART));
    /* With the test of stalls. */
    const size_t tail_count = COUNT_OF(tails) + 1;
    for (size_t i = 0; i < COUNT_OF(tails); i++) {
        double change = diff_change(row, tails[i].figure);
        double chance = fabs(change) >= LEAST_TAIL_CHANGE
                            ? chance_of_tail(row, tails[i].share, change > 0 ? NEW : BASE)
                            : 1;
        row->has_odd_tail |= chance <= MOST_CHANCE_OF_ODD_TAIL;
        weigh(row, tails[i].figure, change > 0 ? VERDICT_SLOWER : VERDICT_FASTER,
              chance * 2 * (double)tail_count / TAIL_PART);
    }
    /* A handful of stalls proves no change, but where they double p99 it is not the same either. */
    row->has_odd_tail |= diff_change(row, FIGURE_P99) >= 1 &&
                         chance_of_stalls(row, NEW) <= MOST_CHANCE_OF_ODD_STALLS;
    double shift = diff_change(row, FIGURE_MEAN);
    if (fabs(shift) >= LEAST_TAIL_CHANGE)
        weigh(row, FIGURE_MEAN, shift > 0 ? VERDICT_SLOWER : VERDICT_FASTER,
              chance_of_stalls(row, shift > 0 ? NEW : BASE) * 2 * (double)tail_count / TAIL_PART);
    /* Many spans may have moved between the percentiles. */
    double inner_change =
        change_between(inner_mean(row->sides[BASE].sample), inner_mean(row->sides[NEW].sample));
    if (fmin(diff_change(row, FIGURE_MEAN) * copysign(1, score),
             inner_change * copysign(1, score)) >= LEAST_TAIL_CHANGE)
        weigh(row, FIGURE_MEAN, score > 0 ? VERDICT_SLOWER : VERDICT_FASTER,
              chance_of_score(score) / (1 - TAIL_PART));
}

static bool sum_up(struct diff_side *side, size_t run_count)
{
    side->summary = distribution_sum_up(&side->values);
    for (enum diff_figure figure = 0; figure < FIGURES; figure++)
        side->figures[figure] =
            figure_of(&side->summary, figure) / (figure <= FIGURE_TOTAL ? (double)run_count : 1);
    side->sample.count = MIN(side->summary.count, (uint64_t)LARGEST_SAMPLE);
    return (side->sample.numbers = calloc(side->sample.count + 1, sizeof(double))) &&
           distribution_spread(&side->values, side->sample.numbers, side->sample.count);
}

static int compare_chances(const void *a, const void *b)
{
    return COMPARE((*(struct diff_row *const *)a)->chance, (*(struct diff_row *const *)b)->chance);
}

static int compare_rows(const void *a, const void *b)
{
    const struct diff_row *left = *(struct diff_row *const *)a,
                          *right = *(struct diff_row *const *)b;
    int order = COMPARE(left->verdict, right->verdict);
    order = order ? order
                  : COMPARE(fabs(right->sides[NEW].figures[FIGURE_TOTAL] -
                                 right->sides[BASE].figures[FIGURE_TOTAL]),
                            fabs(left->sides[NEW].figures[FIGURE_TOTAL] -
                                 left->sides[BASE].figures[FIGURE_TOTAL]));
    order = order ? order : strcmp(left->name, right->name);
    return order || !left->json ? order : strcmp(left->json, right->json);
}

bool diff_judge(struct diff *diff)
{
    size_t tested_count = 0, changed_count = 0;
    bool has_memory = true;
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = diff->rows.items[i];
        if (!sum_up(&row->sides[BASE], diff->run_counts[BASE]) ||
            !sum_up(&row->sides[NEW], diff->run_counts[NEW]))
            return false;
        row->chance = 1;
        row->figure = FIGURE_P50;
        row->verdict = !row->sides[BASE].summary.count  ? VERDICT_NEW
                       : !row->sides[NEW].summary.count ? VERDICT_GONE
                                                        : VERDICT_SAME;
        tested_count += row->verdict == VERDICT_SAME;
        if (row->verdict == VERDICT_SAME)
            test(row);
    }
    /* Benjamini and Hochberg's steps, since among many names some differ by luck. */
    VECTOR_SORT(&diff->rows, compare_chances);
    for (size_t rank = 1; rank <= tested_count; rank++)
        if (diff->rows.items[rank - 1]->chance <= MOST_CHANCE * (double)rank / (double)tested_count)
            changed_count = rank;
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = diff->rows.items[i];
        if (row->verdict != VERDICT_NEW && row->verdict != VERDICT_GONE &&
            (i >= changed_count || !is_borne_out(row, &has_memory)))
            row->verdict = row->chance > MOST_CHANCE && !row->has_odd_tail && !has_odd_mean(row) &&
                                   are_close(row)
                               ? VERDICT_SAME
                               : VERDICT_UNSURE;
    }
    VECTOR_SORT(&diff->rows, compare_rows);
    return has_memory;
}

bool diff_is_noise(const struct diff_row *row, enum diff_figure figure)
{
    if (row->verdict != VERDICT_SAME || figure < FIGURE_MEAN || figure == FIGURE_MAX)
        return false;
    const struct sample base = row->sides[BASE].sample, new = row->sides[NEW].sample;
    double beyond = 1 - shares[figure];
    enum side_of_contrast higher = diff_change(row, figure) > 0 ? NEW : BASE;
    if ((double)MIN(base.count, new.count) * beyond < FEWEST_VALUES - 0.01 ||
        (figure == FIGURE_MEAN && has_mean_past_scatter(row, WIDEST_SAME)))
        return false;
    return (figure == FIGURE_MEAN
                ? chance_of_means(base, new) / 2
                : fmin(chance_of_tail(row, beyond, higher),
                       chance_of_tail(row, beyond / 2, higher))) > MOST_CHANCE_OF_RULE;
}
