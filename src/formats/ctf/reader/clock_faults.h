/* Two mistakes of small tracers that make a clock seem to jump, and what undoes them. */
#ifndef SPUR_FORMATS_CTF_READER_CLOCK_FAULTS_H
#define SPUR_FORMATS_CTF_READER_CLOCK_FAULTS_H

#include "model/clock.h"
#include "model/event.h"

/* Narrower timestamps wrap so often that neither a swap nor a zero stands out. */
#define NARROWEST_JUDGED_MASK UINT16_MAX

#define UNWIDENED_WRAP_HINT                                                                      \
    "; it is likely a 32-bit counter that wrapped, stored in a 64-bit field, which --clock-fix " \
    "corrects"

enum {
    AGE_SHIFT = 25 /* so many doublings of a second */
};

/* By more than a year. No pause is so long, while bad bytes in a time nearly always make one. */
static inline bool is_ages_after(uint64_t later_ticks, uint64_t ticks, const struct clock *clock)
{
    return later_ticks > ticks && (later_ticks - ticks) >> AGE_SHIFT >= clock->frequency_hz;
}

/* Noise in place of a timestamp seldom gives so short a gap. */
static inline bool is_soon_after(uint64_t gap_ticks, uint64_t mask)
{
    return gap_ticks <= MIN(mask, UINT32_MAX) / 256;
}

/* A counter of 32 bits, stored as if it had 64, falls by much of 2^32 when it wraps, or by
 * more if it is scaled to a faster clock. */
static inline bool looks_like_unwidened_wrap(uint64_t before_ticks, uint64_t after_ticks)
{
    return (after_ticks >> 32 == 0 || after_ticks < before_ticks / 2) &&
           before_ticks > after_ticks && before_ticks - after_ticks > UINT32_MAX / 16;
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

enum {
    RECENT_READINGS = 16
};

/* Set the first two members, and zero the rest. */
struct unwrapping {
    uint64_t clock_hz;
    bool may_be_scaled;  /* its events hold whole readings, so none is past 2^32 by a carry */
    uint64_t counter_hz; /* once a wrap has shown that it is scaled */
    uint64_t wrap_count;
    uint64_t added_ticks;
    uint64_t widest_gap;
    uint64_t recent_ticks[RECENT_READINGS];
    uint64_t count;
};

/* Adds the wraps that a 32-bit counter has made. It takes all of a stream's events in turn. */
void clock_unwrap(struct unwrapping *unwrapping, struct event *events, size_t count,
                  uint64_t highest_ticks);

/* Moves events that stand a few places after a later one to before it. */
void clock_restore_order(struct event *events, size_t count);

#endif
