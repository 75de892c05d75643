/*
 * The children that members have forked, in a recording for SPUR_OUTPUT. Its recorder is not their
 * ancestor, and one that calls exec is no member until the new program has joined. By this list the
 * recording knows to wait for it.
 */
#ifndef SPUR_TRACER_LINUX_FORKS_H
#define SPUR_TRACER_LINUX_FORKS_H

#include "tracer/linux/session.h"

/* For the child. Safe in signal handlers, but may change errno. */
void spur_forks_add_self(struct session_header *header);

/* Returns one that still runs, other than the caller, or 0. A daemon has a session of its own. */
int32_t spur_forks_find(const struct session_header *header, bool wants_daemon);

#endif
