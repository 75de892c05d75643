#include "tracer/linux/counter.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/linux/system.h"

int spur_counter_open(enum context context)
{
    static const uint8_t configs[CONTEXT_COUNT] = {
        [CONTEXT_CYCLES] = PERF_COUNT_HW_CPU_CYCLES,
        [CONTEXT_INSTRUCTIONS] = PERF_COUNT_HW_INSTRUCTIONS,
        [CONTEXT_CACHE_MISSES] = PERF_COUNT_HW_CACHE_MISSES,
        [CONTEXT_BRANCH_MISSES] = PERF_COUNT_HW_BRANCH_MISSES,
        [CONTEXT_PAGE_FAULTS] = PERF_COUNT_SW_PAGE_FAULTS,
        [CONTEXT_TASK_CLOCK] = PERF_COUNT_SW_TASK_CLOCK,
    };
    struct perf_event_attr attributes = {
        .type = context >= CONTEXT_PAGE_FAULTS ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE,
        .size = sizeof attributes,
        .config = configs[context],
        /* It then counts all the time, or else cannot be read. */
        .pinned = true,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    return spur_avoid_standard_streams(
        syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
}
