/* LTTng-UST includes this several times over. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench

#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_provider.h"

#if !defined(SPUR_BENCH_LTTNG_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define SPUR_BENCH_LTTNG_PROVIDER_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(bench, pair, LTTNG_UST_TP_ARGS(uint32_t, small, uint64_t, large),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, small, small)
                                                   lttng_ust_field_integer(uint64_t, large, large)))

#endif

#include <lttng/tracepoint-event.h>
