/* The same event through LTTng-UST. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_provider.h"

#include "timing.h"

static inline void emit(uint32_t small, uint64_t large)
{
    lttng_ust_tracepoint(bench, pair, small, large);
}

int main(int argc, char **argv)
{
    return time_events(argc, argv, emit);
}
