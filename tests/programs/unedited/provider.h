/* Tracepoints of LTTng-UST with every kind of field. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER robot
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "provider.h"

#if !defined(PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define PROVIDER_H

#include <lttng/tracepoint.h>
#include <stdint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_ENUM(robot, mode, LTTNG_UST_TP_ENUM_VALUES(
    lttng_ust_field_enum_value("FAULT", -1)
    lttng_ust_field_enum_auto("IDLE")
    lttng_ust_field_enum_auto("ON \"DUTY\"")
    lttng_ust_field_enum_range("BUSY", 5, 100)))

LTTNG_UST_TRACEPOINT_EVENT(robot, numbers, LTTNG_UST_TP_ARGS(int64_t, n), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer(int8_t, i8, n)
    lttng_ust_field_integer(uint8_t, u8, n)
    lttng_ust_field_integer(int16_t, i16, n)
    lttng_ust_field_integer(uint16_t, u16, n)
    lttng_ust_field_integer(int32_t, i32, n)
    lttng_ust_field_integer(uint32_t, u32, n)
    lttng_ust_field_integer(int64_t, i64, n)
    lttng_ust_field_integer(uint64_t, u64, n)
    lttng_ust_field_integer_nowrite(int, hidden, n)
    lttng_ust_field_integer_hex(uint16_t, x16, n)
    lttng_ust_field_integer_hex(int32_t, signed_hex, n)
    lttng_ust_field_integer_hex(uint64_t, x64, n)
    lttng_ust_field_integer_network(uint16_t, port, n)
    lttng_ust_field_integer_network(int32_t, signed_network, n)
    lttng_ust_field_integer_network_hex(uint32_t, address, n)
    lttng_ust_field_float(float, single, (float)n / 4)
    lttng_ust_field_float(double, real, (double)n / 3)
    lttng_ust_field_enum(robot, mode, int, mode, n)
    lttng_ust_field_integer(int, string, n)
    lttng_ust_field_integer(int, _hidden, n)))
LTTNG_UST_TRACEPOINT_LOGLEVEL(robot, numbers, LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING)

LTTNG_UST_TRACEPOINT_EVENT(robot, lists,
    LTTNG_UST_TP_ARGS(const char *, text, const int32_t *, values, size_t, count),
    LTTNG_UST_TP_FIELDS(
    lttng_ust_field_string(whole, text)
    lttng_ust_field_array(int32_t, three, values, 3)
    lttng_ust_field_array_hex(uint8_t, bytes, values, 4)
    lttng_ust_field_array_network(int32_t, reversed, values, 2)
    lttng_ust_field_array_text(char, short_text, text ? text : "none", 4)
    lttng_ust_field_sequence(int32_t, some, values, size_t, count)
    lttng_ust_field_sequence_nowrite(int32_t, unseen, values, size_t, count)
    lttng_ust_field_sequence_hex(uint16_t, halves, values, uint16_t, count)
    lttng_ust_field_sequence_network(int32_t, network, values, unsigned, count)
    lttng_ust_field_sequence_text(char, part, text ? text : "none", uint8_t, count % 4)
    lttng_ust_field_integer(uint8_t, last, 7)))
LTTNG_UST_TRACEPOINT_LOGLEVEL(robot, lists, LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_MODULE)

LTTNG_UST_TRACEPOINT_EVENT_CLASS(robot, step, LTTNG_UST_TP_ARGS(int, n),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, n, n)))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(robot, step, robot, left, LTTNG_UST_TP_ARGS(int, n))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(robot, step, robot, right, LTTNG_UST_TP_ARGS(int, n))
LTTNG_UST_TRACEPOINT_EVENT(robot, empty, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
