/*
 * The clock of a recording: the machine's CLOCK_BOOTTIME, which runs on while it is suspended. A
 * time namespace shifts what a process reads of it, so each process takes its own shift off.
 *
 * Nothing tells a process that it has entered a namespace. But none shifts the date, so the process
 * notices when the date no longer fits its clock, and then finds out why.
 *
 * All of this is safe in signal handlers, and may change errno.
 */
#ifndef SPUR_TRACER_LINUX_CLOCK_H
#define SPUR_TRACER_LINUX_CLOCK_H

#include "tracer/linux/system.h"

/* What two clocks that no namespace shifts read when the recording's clock read 0. */
struct clock_origin {
    int64_t date_ns;    /* CLOCK_REALTIME */
    int64_t jiffies_ns; /* times(), which is coarse, but stays as it is when the date is set */
};

extern _Atomic int64_t spur_clock_shift_ns __attribute__((visibility("hidden")));

static inline int64_t spur_clock_now_ns(void)
{
    return spur_clock_ns(CLOCK_BOOTTIME) -
           atomic_load_explicit(&spur_clock_shift_ns, memory_order_relaxed);
}

/* For a recorder. */
struct clock_origin spur_clock_start(void);

/* For a process that joins it. */
void spur_clock_join(struct clock_origin origin);

/* Makes no system call unless the process has changed its namespace, or the date has been set. */
void spur_clock_check(void);

/* Whether the clock is ahead of CLOCK_MONOTONIC, which stands still during a suspend. */
bool spur_clock_has_slept(void);

#endif
