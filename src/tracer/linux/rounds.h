/*
 * The rounds of a live trace. Each writes all that the rings hold, and moves the mark.
 *
 * The mark stays some way behind the clock, since an event gets its time before it is committed,
 * and its thread may be descheduled between the two.
 *
 * Rounds stop when they have found nothing for a while. The recorder first sets `awaits_event`, and
 * makes one more round. An event that this misses is the first for longer than a timebase holds, so
 * it takes a general move, which clears the flag and rings the doorbell. Ordinary moves pay
 * nothing.
 */
#ifndef SPUR_TRACER_LINUX_ROUNDS_H
#define SPUR_TRACER_LINUX_ROUNDS_H

#include "tracer/linux/recorder.h"

/* Makes a round if one is due. Returns the time of the next, or 0 if none is. */
int64_t spur_rounds_keep(struct recorder *recorder);

#endif
