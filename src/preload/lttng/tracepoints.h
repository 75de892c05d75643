/*
 * Stands in for liblttng-ust-tracepoint.so.1: it joins a program's call sites to the probes of
 * their providers, whichever comes first.
 */
#ifndef SPUR_PRELOAD_LTTNG_TRACEPOINTS_H
#define SPUR_PRELOAD_LTTNG_TRACEPOINTS_H

#include <lttng/tracepoint-types.h>

#include "preload/preload.h"

/* What a provider gives for one event. It is never freed, since a thread may be on its way through.
 */
struct offer {
    struct offer *next;
    const void *owner;
    const char *provider_name;
    const char *event_name;
    const char *signature;
    struct lttng_ust_tracepoint_probe probes[2]; /* the second ends the list */
};

EXPORTED void spur_lttng_offer(struct offer *offer);
EXPORTED void spur_lttng_withdraw(const void *owner);

#endif
