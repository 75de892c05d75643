/*
 * Turns a cheap counter's ticks into the nanoseconds of a dearer clock.
 *
 * A timebase is a straight line through one reading of both, and holds for half a millisecond at
 * most. An event after that reads the real clock and draws the next line, so errors never add up.
 * The slope comes from earlier readings, and a line reaches only a quarter as far as they lay
 * apart. That needs no calibration: the first lines are just very short.
 *
 * A strict line is for events that must keep their order with the kernel's. It is far shorter, and
 * if its end misses the clock, the slope is measured anew.
 */
#ifndef SPUR_TRACER_CORE_TIMEBASE_H
#define SPUR_TRACER_CORE_TIMEBASE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    TIMEBASE_SCALE_BITS = 32,
    TIMEBASE_LONGEST_REACH_NS = 500 * 1000,
    TIMEBASE_STRICT_REACH_NS = 10 * 1000,
    TIMEBASE_STRICT_MISS_NS = 30,
};

struct clock_reading {
    uint64_t time_ns;
    uint64_t time_ticks;
    bool has_ticks; /* false if the counter is unfit, or was not read at the same moment */
    bool is_strict;
};

/* A zeroed one is valid, and holds for no time at all. */
struct timebase {
    uint64_t start_ticks;
    uint64_t start_ns;
    uint64_t scale; /* nanoseconds a tick, with TIMEBASE_SCALE_BITS of fraction */
    uint64_t span_ticks;
};

/* What the scale is measured by. A zeroed one knows nothing yet. */
struct baseline {
    uint64_t start_ticks;
    uint64_t start_ns;
    uint64_t reach_ns; /* how far the scale can be trusted */
};

/* Returns false if the timebase does not hold at that moment. */
static inline bool timebase_convert(const struct timebase *base, uint64_t time_ticks,
                                    uint64_t *time_ns)
{
    uint64_t elapsed_ticks = time_ticks - base->start_ticks;
    *time_ns = base->start_ns + (elapsed_ticks * base->scale >> TIMEBASE_SCALE_BITS);
    return elapsed_ticks < base->span_ticks;
}

void spur_timebase_renew(struct timebase *base, struct baseline *baseline,
                         const struct clock_reading *now);

#endif
