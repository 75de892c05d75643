#include "tracer/core/timebase.h"

enum {
    BASELINES_PER_REACH = 4,
    /* Short enough to follow a clock that is being slewed. */
    FULL_BASELINE_NS = 16 * 1000 * 1000,
    /* Past this the machine may have slept, with only one of the two running. */
    STALE_BASELINE_TICKS = 1 << 30,
    STALE_BASELINE_NS = 1 << 30,
};

static void measure_scale(struct timebase *base, const struct clock_reading *now)
{
    uint64_t baseline_ns = now->time_ns - base->reference_ns;
    uint64_t baseline_ticks = now->time_ticks - base->reference_ticks;
    bool usable = base->reference_ns && baseline_ticks && baseline_ticks < STALE_BASELINE_TICKS &&
                  baseline_ns < STALE_BASELINE_NS;
    uint64_t reach_ns = baseline_ns / BASELINES_PER_REACH;
    if (usable && reach_ns >= base->reach_ns) {
        base->scale = (baseline_ns << TIMEBASE_SCALE_BITS) / baseline_ticks;
        base->reach_ns =
            reach_ns < TIMEBASE_LONGEST_REACH_NS ? reach_ns : TIMEBASE_LONGEST_REACH_NS;
    }
    if (!usable || baseline_ns >= FULL_BASELINE_NS) {
        base->reference_ns = now->time_ns;
        base->reference_ticks = now->time_ticks;
    }
}

void spur_timebase_renew(struct timebase *base, const struct clock_reading *now)
{
    base->start_ns = now->time_ns;
    base->start_ticks = now->time_ticks;
    base->span_ticks = 0;
    if (!now->has_ticks)
        return;
    measure_scale(base, now);
    if (base->scale)
        base->span_ticks = ((uint64_t)base->reach_ns << TIMEBASE_SCALE_BITS) / base->scale;
}
