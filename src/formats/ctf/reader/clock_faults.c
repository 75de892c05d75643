#include "formats/ctf/reader/clock_faults.h"

enum {
    FURTHEST_MOVE = 64
};

void clock_unwrap(struct unwrapping *unwrapping, struct event *events, size_t count,
                  uint64_t highest_ticks)
{
    for (struct event *event = events; event < events + count; event++) {
        if (!event->class)
            continue;
        if (looks_like_unwidened_wrap(unwrapping->latest_ticks, event->ticks))
            unwrapping->added_ticks +=
                (unwrapping->latest_ticks - event->ticks + UINT32_MAX - UINT32_MAX / 16) >>
                32 << 32;
        unwrapping->latest_ticks = event->ticks;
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
