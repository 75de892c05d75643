#include "formats/ctf/reader/clock_faults.h"

enum {
    FURTHEST_MOVE = 64,
    MOST_RATE_DIGITS = 5,
    LONGEST_PAUSE = 8, /* before a wrap, in the widest gaps that were seen */
};

static uint128_t ticks_of_wraps(const struct unwrapping *unwrapping, uint64_t count,
                                uint64_t rate_hz)
{
    return ((uint128_t)count << 32) * unwrapping->clock_hz / rate_hz;
}

/* A slow counter can be scaled to only some values. */
static bool gives_recent_readings(const struct unwrapping *unwrapping, uint64_t rate_hz)
{
    for (size_t i = 0; i < RECENT_READINGS; i++) {
        uint128_t rest = (uint128_t)unwrapping->recent_ticks[i] * rate_hz % unwrapping->clock_hz;
        if (MIN(rest, unwrapping->clock_hz - rest) >= rate_hz)
            return false;
    }
    return true;
}

/* Rates are round numbers. Rank 0 is the highest power of two up to most_hz; others count digits.
 */
static uint64_t round_rate(uint64_t most_hz, int rank)
{
    if (!rank)
        return UINT64_C(1) << (63 - __builtin_clzll(most_hz));
    uint64_t unit = 1, limit = 1;
    while (rank--)
        limit *= 10;
    while (most_hz / unit >= limit)
        unit *= 10;
    return most_hz / unit * unit;
}

/* The roundest rate at which the counter would have wrapped soon after its last reading. */
static uint64_t find_rate(const struct unwrapping *unwrapping, uint64_t before, uint64_t after)
{
    uint64_t most_hz = (uint64_t)MAX(ticks_of_wraps(unwrapping, 1, before), 1);
    uint128_t latest_wrap = before + (uint128_t)MAX(unwrapping->widest_gap, after) * LONGEST_PAUSE;
    for (int is_strict = 1; is_strict >= 0; is_strict--)
        for (int rank = 0; rank <= MOST_RATE_DIGITS; rank++) {
            uint64_t rate_hz = round_rate(most_hz, rank);
            if (ticks_of_wraps(unwrapping, 1, rate_hz) <= latest_wrap &&
                (!is_strict || gives_recent_readings(unwrapping, rate_hz)))
                return rate_hz;
        }
    return most_hz;
}

static void add_wrap(struct unwrapping *unwrapping, uint64_t before, uint64_t after)
{
    if (!unwrapping->may_be_scaled || (before >> 32 == 0 && !unwrapping->counter_hz)) {
        unwrapping->added_ticks += (before - after + UINT32_MAX - UINT32_MAX / 16) >> 32 << 32;
        return;
    }
    if (!unwrapping->counter_hz || ticks_of_wraps(unwrapping, 1, unwrapping->counter_hz) < before)
        unwrapping->counter_hz = find_rate(unwrapping, before, after);
    /* A wrap need not be whole ticks, and its fractions must not add up. */
    uint64_t count = unwrapping->wrap_count++;
    unwrapping->added_ticks +=
        (uint64_t)(ticks_of_wraps(unwrapping, count + 1, unwrapping->counter_hz) -
                   ticks_of_wraps(unwrapping, count, unwrapping->counter_hz));
}

void clock_unwrap(struct unwrapping *unwrapping, struct event *events, size_t count,
                  uint64_t highest_ticks)
{
    for (struct event *event = events; event < events + count; event++) {
        if (!event->class)
            continue;
        uint64_t latest = unwrapping->recent_ticks[unwrapping->count % RECENT_READINGS];
        if (looks_like_unwidened_wrap(latest, event->ticks))
            add_wrap(unwrapping, latest, event->ticks);
        else if (unwrapping->count && event->ticks > latest)
            unwrapping->widest_gap = MAX(unwrapping->widest_gap, event->ticks - latest);
        unwrapping->recent_ticks[++unwrapping->count % RECENT_READINGS] = event->ticks;
        event->ticks += MIN(unwrapping->added_ticks, highest_ticks - event->ticks);
    }
}

void clock_restore_order(struct event *events, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct event moved = events[i];
        size_t place = i;
        for (; moved.class && place > 0 && i - place < FURTHEST_MOVE && events[place - 1].class &&
               events[place - 1].ticks > moved.ticks;
             place--)
            events[place] = events[place - 1];
        events[place] = moved;
    }
}
