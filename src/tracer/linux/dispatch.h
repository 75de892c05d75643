/* The way of an event that has no shortcut: to each session in turn, by that session's plan. */
#ifndef SPUR_TRACER_LINUX_DISPATCH_H
#define SPUR_TRACER_LINUX_DISPATCH_H

#include "tracer/core/payload.h"

#define ALL_SESSIONS UINT32_MAX

/*
 * Returns which of those sessions wanted it. Only the events of a span use the last argument. Safe
 * in signal handlers, and keeps errno.
 */
uint32_t spur_dispatch(struct spur_site *site, const struct payload *payload, uint32_t sessions,
                       uint32_t span_id);

/* The same for all sessions, and a payload with no inserts. */
void spur_dispatch_words(struct spur_site *site, const uint64_t *words, size_t size_bytes);

#endif
