/* The events of the traces that LTTng-UST records for the reading benchmark. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER server

#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "provider.h"

#if !defined(PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_ENUM(server, status, LTTNG_UST_TP_ENUM_VALUES(
    lttng_ust_field_enum_value("OK", 0)
    lttng_ust_field_enum_value("RETRY", 1)
    lttng_ust_field_enum_range("FAIL", 2, 3)))

LTTNG_UST_TRACEPOINT_EVENT(server, request,
    LTTNG_UST_TP_ARGS(uint64_t, id, const char *, path, uint32_t, size),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(uint64_t, id, id)
        lttng_ust_field_string(path, path)
        lttng_ust_field_integer(uint32_t, size, size)))

LTTNG_UST_TRACEPOINT_EVENT(server, reply,
    LTTNG_UST_TP_ARGS(uint64_t, id, int, status, double, load),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(uint64_t, id, id)
        lttng_ust_field_enum(server, status, int, status, status)
        lttng_ust_field_float(double, load, load)))

LTTNG_UST_TRACEPOINT_EVENT(server, samples,
    LTTNG_UST_TP_ARGS(const uint16_t *, values, uint32_t, count),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_sequence(uint16_t, values, values, uint32_t, count)))

LTTNG_UST_TRACEPOINT_EVENT(server, allocation,
    LTTNG_UST_TP_ARGS(uint64_t, address, int32_t, change),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer_hex(uint64_t, address, address)
        lttng_ust_field_integer(int32_t, change, change)))

LTTNG_UST_TRACEPOINT_EVENT(server, tick,
    LTTNG_UST_TP_ARGS(uint32_t, number, uint64_t, value),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(uint32_t, number, number)
        lttng_ust_field_integer(uint64_t, value, value)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
