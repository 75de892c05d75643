#include "tracer/core/timebase.h"

enum {
    BASELINES_PER_REACH = 4,
    /* Short enough to follow a clock that is being slewed. */
    FULL_BASELINE_NS = 16 * 1000 * 1000,
    /* Past this the machine may have slept, with only one of the two running. */
    STALE_BASELINE_TICKS = 1 << 30,
    STALE_BASELINE_NS = 1 << 30,
};

static void measure_scale(struct timebase *base, struct baseline *baseline,
                          const struct clock_reading *now)
{
    uint64_t length_ns = now->time_ns - baseline->start_ns;
    uint64_t length_ticks = now->time_ticks - baseline->start_ticks;
    bool usable = baseline->start_ns && length_ticks && length_ticks < STALE_BASELINE_TICKS &&
                  length_ns < STALE_BASELINE_NS;
    uint64_t reach_ns = length_ns / BASELINES_PER_REACH;
    if (usable && reach_ns >= baseline->reach_ns) {
        base->scale = (length_ns << TIMEBASE_SCALE_BITS) / length_ticks;
        baseline->reach_ns =
            reach_ns < TIMEBASE_LONGEST_REACH_NS ? reach_ns : TIMEBASE_LONGEST_REACH_NS;
    }
    if (!usable || length_ns >= FULL_BASELINE_NS) {
        baseline->start_ns = now->time_ns;
        baseline->start_ticks = now->time_ticks;
    }
}

/* A line that ran out long ago is held only to the error that it had within its reach. */
static bool has_missed(const struct timebase *base, const struct clock_reading *now)
{
    uint64_t elapsed_ticks = now->time_ticks - base->start_ticks, time_ns;
    if (!base->span_ticks || now->time_ns - base->start_ns >= STALE_BASELINE_NS)
        return false;
    timebase_convert(base, now->time_ticks, &time_ns);
    uint64_t miss_ns = time_ns > now->time_ns ? time_ns - now->time_ns : now->time_ns - time_ns;
    uint64_t spans = elapsed_ticks > base->span_ticks ? elapsed_ticks / base->span_ticks : 1;
    return miss_ns / spans > TIMEBASE_STRICT_MISS_NS + (base->scale >> TIMEBASE_SCALE_BITS);
}

void spur_timebase_renew(struct timebase *base, struct baseline *baseline,
                         const struct clock_reading *now)
{
    if (now->has_ticks && now->is_strict && has_missed(base, now))
        *baseline = (struct baseline){0};
    base->start_ns = now->time_ns;
    base->start_ticks = now->time_ticks;
    base->span_ticks = 0;
    if (!now->has_ticks)
        return;
    measure_scale(base, baseline, now);
    uint64_t reach_ns = now->is_strict && baseline->reach_ns > TIMEBASE_STRICT_REACH_NS
                            ? TIMEBASE_STRICT_REACH_NS
                            : baseline->reach_ns;
    if (base->scale)
        base->span_ticks = (reach_ns << TIMEBASE_SCALE_BITS) / base->scale;
}
