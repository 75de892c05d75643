#include "query/stats/distribution.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUCKET_BITS = 10,
    PAGE_BUCKETS = 1 << BUCKET_BITS,
    PAGES = 1 << 12,
    BITS_BELOW_BUCKET = 52 - BUCKET_BITS,
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
    EVEN_BINS = 16,
    FAR_APART = 20, /* the ratio of the highest to the lowest from which bins grow */
};

#define SIGN_BIT (UINT64_C(1) << 63)

const char *const percentile_names[PERCENTILES] = {"p50", "p90", "p99", "p99.9"};
/* In tenths of a percent. */
static const unsigned percentile_ranks[PERCENTILES] = {500, 900, 990, 999};

/* Bits that order as the numbers do. */
static uint64_t key_of_double(double number)
{
    uint64_t bits = filter_float(number).as.u64;
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static double double_of_key(uint64_t key)
{
    return (struct filter_value){.as.u64 = key & SIGN_BIT ? key ^ SIGN_BIT : ~key}.as.f64;
}

static struct filter_value kept_value(const struct distribution *d, uint64_t bits)
{
    enum filter_kind kind = d->holds_floats                  ? FILTER_FLOAT
                            : filter_is_negative(&d->lowest) ? FILTER_SIGNED
                                                             : FILTER_UNSIGNED;
    return (struct filter_value){.kind = kind, .as.u64 = bits};
}

static double kept_double(const struct distribution *d, uint64_t index)
{
    struct filter_value value = kept_value(d, d->values.items[index]);
    return filter_to_double(&value);
}

static ALWAYS_INLINE bool count_in_bucket(struct distribution *d, uint64_t bucket, uint64_t count)
{
    uint64_t **page = &d->pages[bucket / PAGE_BUCKETS];
    if (UNLIKELY(!*page) && !(*page = calloc(PAGE_BUCKETS, sizeof **page)))
        return false;
    (*page)[bucket % PAGE_BUCKETS] += count;
    return true;
}

static bool count_values(struct distribution *d, const struct distribution *from)
{
    bool counted = true;
    for (uint64_t i = 0; i < from->count && counted; i++)
        counted = count_in_bucket(d, key_of_double(kept_double(from, i)) >> BITS_BELOW_BUCKET, 1);
    return counted;
}

/* Makes room for more numbers, in buckets if they would be too many to keep. */
static NOINLINE bool make_room(struct distribution *d, uint64_t more)
{
    if (d->pages || d->count + more <= d->values.capacity)
        return true;
    if (d->count + more > EXACT_VALUES) {
        bool counted = (d->pages = calloc(PAGES, sizeof *d->pages)) && count_values(d, d);
        kept_values_free(&d->values);
        return counted;
    }
    return kept_values_grow(&d->values, (uint32_t)d->count, (uint32_t)(d->count + more),
                            EXACT_VALUES);
}

/* Of an integer and a float that are equal, the integer stands for both. */
static bool goes_before(const struct filter_value *a, const struct filter_value *b,
                        enum filter_order order)
{
    enum filter_order found = filter_order_numbers(a, b);
    return found == order || (found == FILTER_SAME && filter_is_integer(a));
}

/* The kept values become floats once no one kind of integer holds them all. */
static NOINLINE void widen(struct distribution *d, struct filter_value lowest,
                           struct filter_value highest, bool has_floats)
{
    if (d->count) {
        lowest = goes_before(&lowest, &d->lowest, FILTER_BELOW) ? lowest : d->lowest;
        highest = goes_before(&highest, &d->highest, FILTER_ABOVE) ? highest : d->highest;
    }
    has_floats |=
        filter_is_negative(&lowest) && highest.kind == FILTER_UNSIGNED && highest.as.i64 < 0;
    for (uint64_t i = 0; has_floats && !d->holds_floats && d->values.items && i < d->count; i++)
        d->values.items[i] = filter_float(kept_double(d, i)).as.u64;
    d->holds_floats |= has_floats;
    d->lowest = lowest;
    d->highest = highest;
}

static bool have_float_sum(struct distribution *d)
{
    return d->float_sum || (d->float_sum = calloc(1, sizeof *d->float_sum));
}

bool distribution_add(struct distribution *d, const struct filter_value *given)
{
    struct filter_value number = {.kind = given->kind, .as.u64 = given->as.u64};
    bool is_float = number.kind == FILTER_FLOAT;
    if (is_float) {
        if (!have_float_sum(d))
            return false;
        number.as.f64 += 0.0; /* so that -0 is 0 */
        exact_sum_add(d->float_sum, number.as.f64);
    } else {
        d->integer_sum +=
            number.kind == FILTER_SIGNED ? (int128_t)number.as.i64 : (int128_t)number.as.u64;
    }
    double rounded = filter_to_double(&number);
    bool is_inside =
        d->holds_floats
            ? rounded > filter_to_double(&d->lowest) && rounded < filter_to_double(&d->highest)
            : !is_float && d->count && filter_order_integers(&number, &d->lowest) != FILTER_BELOW &&
                  filter_order_integers(&number, &d->highest) != FILTER_ABOVE;
    if (!is_inside)
        widen(d, number, number, is_float);
    if (UNLIKELY(d->count == d->values.capacity) && !make_room(d, 1))
        return false;
    d->count++;
    if (d->pages)
        return count_in_bucket(d, key_of_double(rounded) >> BITS_BELOW_BUCKET, 1);
    d->values.items[d->count - 1] = d->holds_floats ? filter_float(rounded).as.u64 : number.as.u64;
    return true;
}

bool distribution_add_unsigned(struct distribution *d, uint64_t number)
{
    bool is_inside = d->lowest.kind == FILTER_UNSIGNED && !d->holds_floats &&
                     number >= d->lowest.as.u64 && number <= d->highest.as.u64 &&
                     number <= INT64_MAX;
    if (UNLIKELY(!is_inside || (!d->pages && d->count == d->values.capacity)))
        return distribution_add(d,
                                &(struct filter_value){.kind = FILTER_UNSIGNED, .as.u64 = number});
    d->integer_sum += number;
    d->count++;
    if (d->pages)
        return count_in_bucket(d, key_of_double((double)(int64_t)number) >> BITS_BELOW_BUCKET, 1);
    d->values.items[d->count - 1] = number;
    return true;
}

bool distribution_join(struct distribution *d, const struct distribution *other)
{
    if (other->count == 0)
        return true;
    if (other->float_sum && !have_float_sum(d))
        return false;
    if (other->float_sum)
        exact_sum_join(d->float_sum, other->float_sum);
    d->integer_sum += other->integer_sum;
    widen(d, other->lowest, other->highest, other->holds_floats);
    bool joined =
        make_room(d, other->count) && (!d->pages || other->pages || count_values(d, other));
    for (uint64_t i = 0; joined && !d->pages && i < other->count; i++)
        d->values.items[d->count + i] =
            d->holds_floats ? filter_float(kept_double(other, i)).as.u64 : other->values.items[i];
    for (uint64_t page = 0; d->pages && other->pages && page < PAGES; page++)
        for (uint64_t i = 0; joined && other->pages[page] && i < PAGE_BUCKETS; i++)
            joined = count_in_bucket(d, page * PAGE_BUCKETS + i, other->pages[page][i]);
    kept_values_rest(&other->values);
    kept_values_rest(&d->values);
    d->count += other->count;
    return joined;
}

void distribution_free(struct distribution *d)
{
    for (size_t i = 0; d->pages && i < PAGES; i++)
        free(d->pages[i]);
    free(d->pages);
    kept_values_free(&d->values);
    free(d->float_sum);
    *d = (struct distribution){0};
}

/*
 * Finds the keys of some ascending ranks, from 0, a digit at a time from the highest bit that
 * differs. It reorders.
 */
static void select_keys(uint64_t *keys, uint64_t count, const uint64_t *ranks, int wanted,
                        uint64_t *found)
{
    uint64_t differences = 0, first = keys[0];
    for (uint64_t i = 0; i < count; i++)
        differences |= keys[i] ^ first;
    for (int i = 0; i < wanted; i++)
        found[i] = first;
    if (!differences)
        return;
    uint32_t counts[DIGITS] = {0};
    int shift = MAX(64 - DIGIT_BITS - __builtin_clzll(differences), 0);
    for (uint64_t i = 0; i < count; i++)
        counts[keys[i] >> shift & (DIGITS - 1)]++;
    uint64_t digit = 0, passed = 0;
    for (int done = 0, taken; done < wanted; done += taken) {
        for (; ranks[done] >= passed + counts[digit]; digit++)
            passed += counts[digit];
        uint64_t own_ranks[PERCENTILES], kept = 0;
        for (taken = 0; done + taken < wanted && ranks[done + taken] < passed + counts[digit];
             taken++)
            own_ranks[taken] = ranks[done + taken] - passed;
        for (uint64_t i = 0; kept < counts[digit]; i++) {
            uint64_t key = keys[i];
            keys[i] = keys[kept];
            keys[kept] = key;
            kept += (key >> shift & (DIGITS - 1)) == digit;
        }
        select_keys(keys, kept, own_ranks, taken, found + done);
        keys += kept;
    }
}

static uint64_t nearest_rank(uint64_t count, unsigned tenths_of_percent)
{
    return (uint64_t)(((uint128_t)count * tenths_of_percent + 999) / 1000) - 1;
}

static void select_percentiles(struct distribution *d, struct filter_value *percentiles)
{
    uint64_t bias = kept_value(d, 0).kind == FILTER_SIGNED ? SIGN_BIT : 0, keys[PERCENTILES];
    bool are_keys = !d->holds_floats && !bias;
    for (uint64_t i = 0; i < d->count && !are_keys; i++)
        d->values.items[i] =
            d->holds_floats ? key_of_double(kept_double(d, i)) : d->values.items[i] ^ bias;
    uint64_t ranks[PERCENTILES];
    for (int i = 0; i < PERCENTILES; i++)
        ranks[i] = nearest_rank(d->count, percentile_ranks[i]);
    select_keys(d->values.items, d->count, ranks, PERCENTILES, keys);
    for (uint64_t i = 0; i < d->count && !are_keys; i++)
        d->values.items[i] = d->holds_floats
                                 ? filter_float(double_of_key(d->values.items[i])).as.u64
                                 : d->values.items[i] ^ bias;
    for (int i = 0; i < PERCENTILES; i++)
        percentiles[i] =
            d->holds_floats ? filter_float(double_of_key(keys[i])) : kept_value(d, keys[i] ^ bias);
    kept_values_rest(&d->values);
}

/* Its middle; or its one integer, or zero, if that is all it can hold. */
static struct filter_value bucket_value(const struct distribution *d, uint64_t bucket)
{
    double middle = double_of_key((2 * bucket + 1) << (BITS_BELOW_BUCKET - 1));
    if (isnan(middle) || fpclassify(middle) == FP_SUBNORMAL)
        middle = copysign(isnan(middle) ? INFINITY : 0, middle);
    struct filter_value value = filter_float(middle);
    if (filter_order_numbers(&value, &d->lowest) == FILTER_BELOW)
        return d->lowest;
    if (filter_order_numbers(&value, &d->highest) == FILTER_ABOVE)
        return d->highest;
    return d->holds_floats ? value : filter_integer(middle < 0, (uint64_t)fabs(middle));
}

static void estimate_percentiles(const struct distribution *d, struct filter_value *percentiles)
{
    uint64_t passed = 0;
    int next = 0;
    for (uint64_t page = 0; page < PAGES; page++)
        for (uint64_t i = 0; d->pages[page] && i < PAGE_BUCKETS; i++)
            for (passed += d->pages[page][i];
                 next < PERCENTILES && passed > nearest_rank(d->count, percentile_ranks[next]);)
                percentiles[next++] = bucket_value(d, page * PAGE_BUCKETS + i);
}

struct summary distribution_sum_up(struct distribution *d)
{
    struct summary summary = {d->count,       !d->pages,           !d->float_sum,
                              d->integer_sum, .lowest = d->lowest, .highest = d->highest};
    if (d->count == 0)
        return summary;
    long double sum = (long double)d->integer_sum;
    if (d->float_sum) {
        struct exact_sum both = *d->float_sum;
        exact_sum_add_integer(&both, d->integer_sum);
        sum = exact_sum_value(&both);
    }
    summary.sum = (double)sum;
    summary.mean = (double)(sum / (long double)d->count);
    if (d->pages)
        estimate_percentiles(d, summary.percentiles);
    else
        select_percentiles(d, summary.percentiles);
    return summary;
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static uint64_t rank_of_step(const struct distribution *d, size_t step, size_t count)
{
    return (uint64_t)((uint128_t)d->count * (2 * step + 1) / (2 * (uint128_t)count));
}

bool distribution_spread(const struct distribution *d, double *numbers, size_t count)
{
    size_t next = 0;
    for (uint64_t page = 0, passed = 0; d->pages && page < PAGES; page++)
        for (uint64_t i = 0; d->pages[page] && i < PAGE_BUCKETS; i++)
            for (passed += d->pages[page][i];
                 next < count && passed > rank_of_step(d, next, count);) {
                struct filter_value value = bucket_value(d, page * PAGE_BUCKETS + i);
                numbers[next++] = filter_to_double(&value);
            }
    double *all = next < count ? malloc(d->count * sizeof *all) : NULL;
    for (uint64_t i = 0; all && i < d->count; i++)
        all[i] = kept_double(d, i);
    kept_values_rest(&d->values);
    if (all)
        qsort(all, d->count, sizeof *all, compare_doubles);
    for (; all && next < count; next++)
        numbers[next] = all[rank_of_step(d, next, count)];
    free(all);
    return next == count;
}

/* The step-th of ..., 0.5, 1, 2, 5, 10, ..., where 1 is step 0. */
static double round_number(int step)
{
    int power = (int)floor(step / 3.0);
    double digit = (const double[]){1, 2, 5}[step - 3 * power];
    return power < 0 ? digit / pow(10, -power) : digit * pow(10, power);
}

/* The last step whose number is not above a positive one. */
static int step_of(double number)
{
    int step = 3 * (int)floor(log10(number)) - 1;
    while (round_number(step + 1) <= number)
        step++;
    return step;
}

struct bins bins_for(const struct distribution *d)
{
    const double vast = 1e300;
    struct bins bins = {0};
    if (d->count == 0)
        return bins;
    double low = fmax(fmin(filter_to_double(&d->lowest), vast), -vast),
           high = fmax(fmin(filter_to_double(&d->highest), vast), -vast);
    double least = low == 0 && !d->holds_floats ? 1 : low;
    if (least > 1 / vast && high / least > FAR_APART) {
        int first = step_of(least), last = step_of(high), stride = 1;
        if (last - first >= MOST_BINS - 1) {
            first = 3 * (int)floor(first / 3.0);
            stride = 3 * ((last - first) / 3 / (MOST_BINS - 1) + 1);
        }
        bins.count = low == 0;
        for (int step = first; step <= last; step += stride) {
            bins.edges[bins.count++] = round_number(step);
            bins.edges[bins.count] = round_number(step + stride);
        }
        return bins;
    }
    double narrowest = fmax(d->holds_floats ? 1 / vast : 1, fmax(fabs(low), fabs(high)) * 1e-14);
    double width = (high - low) / EVEN_BINS < narrowest && !d->holds_floats && narrowest == 1
                       ? 1
                       : round_number(step_of(fmax((high - low) / EVEN_BINS, narrowest)) + 1);
    double first = floor(low / width), scale = round(1 / width);
    do
        bins.edges[bins.count] =
            width < 1 ? (first + bins.count) / scale : (first + bins.count) * width;
    while (bins.edges[bins.count] <= high && bins.count < MOST_BINS && ++bins.count);
    return bins;
}

static unsigned find_bin(const struct bins *bins, double number)
{
    unsigned bin = 0;
    for (unsigned left = bins->count; left > 1; left -= left / 2)
        bin += bins->edges[bin + left / 2] <= number ? left / 2 : 0;
    return bin;
}

void distribution_count_bins(const struct distribution *d, const struct bins *bins,
                             uint64_t *counts)
{
    memset(counts, 0, bins->count * sizeof *counts);
    for (uint64_t i = 0; !d->pages && i < d->count; i++)
        counts[find_bin(bins, kept_double(d, i))]++;
    kept_values_rest(&d->values);
    for (uint64_t page = 0; d->pages && page < PAGES; page++)
        for (uint64_t i = 0; d->pages[page] && i < PAGE_BUCKETS; i++) {
            struct filter_value value = bucket_value(d, page * PAGE_BUCKETS + i);
            counts[find_bin(bins, filter_to_double(&value))] += d->pages[page][i];
        }
}
