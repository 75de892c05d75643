#include "model/clock.h"

#include "spur/spur.h"

#include <string.h>

static int128_t origin_ns(const struct clock *clock)
{
    return (int128_t)clock->offset_s * NS_PER_S + clock->shift_ns;
}

int128_t clock_to_ns(const struct clock *clock, uint64_t ticks)
{
    uint128_t total = (uint128_t)ticks + clock->offset_ticks;
    if (clock->frequency_hz != NS_PER_S)
        total = total * NS_PER_S / clock->frequency_hz;
    return origin_ns(clock) + (int128_t)total;
}

int64_t clock_to_ns_clamped(const struct clock *clock, uint64_t ticks)
{
    int128_t time_ns = clock_to_ns(clock, ticks);
    return (int64_t)MAX(MIN(time_ns, INT64_MAX), INT64_MIN + 1);
}

/* The least ticks whose time is above time_ns, or 2^64 if there are none. */
static uint128_t first_ticks_after(const struct clock *clock, int64_t time_ns)
{
    uint128_t low = 0, high = (uint128_t)UINT64_MAX + 1;
    while (low < high) {
        uint128_t middle = (low + high) / 2;
        if (clock_to_ns(clock, (uint64_t)middle) > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    return b ? greatest_common_divisor(b, a % b) : a;
}

void clock_scale_init(struct clock_scale *scale, const struct clock *clock)
{
    uint128_t first = first_ticks_after(clock, INT64_MIN);
    uint128_t end = first_ticks_after(clock, INT64_MAX);
    uint64_t divisor = greatest_common_divisor(NS_PER_S, clock->frequency_hz);
    *scale = (struct clock_scale){
        .clock = clock,
        .lowest_ticks = first < end ? (uint64_t)first : 1,
        .highest_ticks = first < end ? (uint64_t)(end - 1) : 0,
        .numerator = NS_PER_S / divisor,
        .denominator = clock->frequency_hz / divisor,
    };
    scale->reach_ticks = (UINT64_MAX - scale->denominator) / scale->numerator;
    clock_scale_rebase(scale, 0);
}

void clock_scale_rebase(struct clock_scale *scale, uint64_t ticks)
{
    uint128_t total = (uint128_t)ticks + scale->clock->offset_ticks;
    scale->base_ticks = ticks;
    scale->base_ns = (uint64_t)clock_to_ns(scale->clock, ticks);
    scale->base_remainder = (uint64_t)(total * scale->numerator % scale->denominator);
}

static int compare_part(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : !a - !b;
}

int identity_compare(const struct identity *a, const struct identity *b)
{
    int order = compare_part(a->name_space, b->name_space);
    order = order ? order : compare_part(a->name, b->name);
    return order ? order : compare_part(a->uid, b->uid);
}

bool clocks_comparable(const struct clock *a, const struct clock *b)
{
    return a == b || (a->from_epoch && b->from_epoch) ||
           (a->origin.uid && identity_compare(&a->origin, &b->origin) == 0) ||
           (a->identity.uid && identity_compare(&a->identity, &b->identity) == 0);
}

void json_add_time(struct buffer *out, const char *key, int64_t time_ns)
{
    if (time_ns == SPUR_NO_TIME)
        json_add_null(out, key);
    else
        json_add_integer(out, key, time_ns);
}
