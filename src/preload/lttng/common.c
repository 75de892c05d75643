/*
 * What programs built with _LGPL_SOURCE, and LTTng's helpers, take from liblttng-ust-common without
 * linking to it. No list of probes is ever freed, so nobody waits for these readers.
 */
#include <lttng/urcu/static/urcu-ust.h>

#include "preload/preload.h"

#pragma GCC visibility push(default)

#undef lttng_ust_urcu_has_sys_membarrier
EXPORTED int lttng_ust_urcu_has_sys_membarrier = 1;
EXPORTED struct lttng_ust_urcu_gp lttng_ust_urcu_gp = {LTTNG_UST_URCU_GP_COUNT};
EXPORTED THREAD_OWN struct lttng_ust_urcu_reader *lttng_ust_urcu_reader;

EXPORTED void lttng_ust_urcu_register(void)
{
    static THREAD_OWN struct lttng_ust_urcu_reader reader;
    lttng_ust_urcu_reader = &reader;
}

/* LTTng guards its own descriptors against a program that closes them all. Spur keeps none. */
int lttng_ust_add_fd_to_tracker(int fd);
int lttng_ust_add_fd_to_tracker(int fd)
{
    return fd;
}

#pragma GCC visibility pop
