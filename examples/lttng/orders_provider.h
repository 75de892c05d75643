/* The tracepoint of orders.c, declared for LTTng-UST. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER shop
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "orders_provider.h"

#if !defined(ORDERS_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define ORDERS_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(shop, order, LTTNG_UST_TP_ARGS(const char *, item, int, amount),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_string(item, item)
        lttng_ust_field_integer(int, amount, amount)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
