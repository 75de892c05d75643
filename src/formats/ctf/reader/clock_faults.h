/* Two mistakes of small tracers that make a clock seem to jump, and what undoes them. */
#ifndef SPUR_FORMATS_CTF_READER_CLOCK_FAULTS_H
#define SPUR_FORMATS_CTF_READER_CLOCK_FAULTS_H

#include "model/event.h"

/* Narrower timestamps wrap so often that neither a swap nor a zero stands out. */
#define NARROWEST_JUDGED_MASK UINT16_MAX

#define UNWIDENED_WRAP_HINT                                                                      \
    "; it is likely a 32-bit counter that wrapped, stored in a 64-bit field, which --clock-fix " \
    "corrects"

/* A counter of 32 bits, stored as if it had 64, falls by much of 2^32 when it wraps. */
static inline bool looks_like_unwidened_wrap(uint64_t before_ticks, uint64_t after_ticks)
{
    return after_ticks >> 32 == 0 && before_ticks > after_ticks &&
           before_ticks - after_ticks > UINT32_MAX / 16;
}

/*
 * An interrupt that writes its event between another's reading of the clock and its writing makes a
 * narrow time step back a little, which reads as nearly a whole wrap forward.
 */
static inline bool looks_like_swap(uint64_t gap_ticks, uint64_t mask)
{
    return mask >= NARROWEST_JUDGED_MASK && mask != UINT64_MAX && gap_ticks <= mask &&
           gap_ticks > mask - mask / 32;
}

/* Zero it first. */
struct unwrapping {
    uint64_t added_ticks;
    uint64_t latest_ticks;
};

/* Adds the wraps that a 32-bit counter has made. It takes all of a stream's events in turn. */
void clock_unwrap(struct unwrapping *unwrapping, struct event *events, size_t count,
                  uint64_t highest_ticks);

/* Moves events that stand a few places after a later one to before it. */
void clock_restore_order(struct event *events, size_t count);

#endif
