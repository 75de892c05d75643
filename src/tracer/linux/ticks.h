/* The processor's counter. Where there is none, the clock's own nanoseconds serve as ticks. */
#ifndef SPUR_TRACER_LINUX_TICKS_H
#define SPUR_TRACER_LINUX_TICKS_H

#include "tracer/core/hints.h"
#include "tracer/linux/clock.h"

/*
 * TICKS_CLOCK_SOURCE: the counter is fit for use if the kernel offers that.
 * ticks_of_a_reading(): how long a reading of the clock may take, and still be paired with ticks.
 */

#if defined(__x86_64__)

#define TICKS_CLOCK_SOURCE "tsc"

SPUR_HOT_INLINE uint64_t ticks_now(void)
{
    return __builtin_ia32_rdtsc();
}

/* The counter runs at about the processor's speed. */
static inline uint64_t ticks_of_a_reading(bool is_strict)
{
    return is_strict ? 160 : 500;
}

#elif defined(__aarch64__)

#define TICKS_CLOCK_SOURCE "arch_sys_counter"

/* Without the barrier, the counter may be read far ahead of the code before it. */
SPUR_HOT_INLINE uint64_t ticks_now(void)
{
    uint64_t ticks;
    __asm__ volatile("isb\n"
                     "mrs %0, cntvct_el0"
                     : "=r"(ticks)::"memory");
    return ticks;
}

/* The counter runs at anything from 1 MHz to 1 GHz, and small cores are slow to read it. */
static inline uint64_t ticks_of_a_reading(bool is_strict)
{
    uint64_t rate_hz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(rate_hz));
    return (rate_hz & UINT32_MAX) * (is_strict ? 100 : 1000) / SECOND_NS + 1;
}

#else

static inline uint64_t ticks_now(void)
{
    return spur_clock_ns(CLOCK_BOOTTIME);
}

static inline uint64_t ticks_of_a_reading(bool is_strict)
{
    return is_strict ? 100 : 500;
}

#endif

#endif
