/*
 * A program with a tracepoint of LTTng-UST's, and nothing of Spur's.
 *
 *     cc -I. -DLTTNG_UST_TRACEPOINT_CREATE_PROBES orders.c -llttng-ust -o orders
 *     spur record --lttng -o trace -- ./orders
 */
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "orders_provider.h"

int main(void)
{
    static const char *const items[] = {"apple", "bread", "cheese"};
    for (int i = 0; i < 100; i++)
        lttng_ust_tracepoint(shop, order, items[i % 3], 1 + i % 7);
    return 0;
}
