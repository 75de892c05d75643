#include "tracer/linux/feeder.h"

#include "tracer/linux/drain.h"

/* Gives up when the rings stay full, as they do while a collector is away. */
static bool feed_and_drain(struct recorder *recorder, struct feeding *feeding)
{
    struct feeder *feeder = recorder->feeder;
    bool was_stuck = false;
    for (enum feed_result result; (result = feeder->feed(feeder, feeding)) != FED_ALL;) {
        if (was_stuck && result == FED_NOTHING)
            return false;
        was_stuck = result == FED_NOTHING;
        spur_recorder_compile(recorder);
        spur_drain_rings(recorder, DRAIN_CLOSED);
    }
    feeder->fed_ns = feeding->until_ns;
    return true;
}

bool spur_feeder_catch_up(struct recorder *recorder, int64_t calm_ns)
{
    if (!recorder->feeder)
        return false;
    struct feeding feeding = {.until_ns = spur_clock_now_ns(), .calm_ns = calm_ns};
    feed_and_drain(recorder, &feeding);
    return feeding.was_triggered;
}

bool spur_feeder_finish(struct recorder *recorder)
{
    struct feeder *feeder = recorder->feeder;
    if (!feeder)
        return false;
    struct feeding feeding = {.until_ns = INT64_MAX, .calm_ns = INT64_MAX};
    feeder->halt(feeder);
    feeding.drops = !feed_and_drain(recorder, &feeding);
    if (feeding.drops)
        feed_and_drain(recorder, &feeding);
    feeder->settle(feeder);
    return feeding.was_triggered;
}

int64_t spur_feeder_next_ns(const struct recorder *recorder, int64_t due_ns)
{
    if (!recorder->feeder || recorder->feeder->rest(recorder->feeder))
        return due_ns;
    int64_t next_ns = spur_clock_now_ns() + recorder->feeder->pause_ns;
    return due_ns && due_ns < next_ns ? due_ns : next_ns;
}
