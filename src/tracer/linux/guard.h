/* Keeps a recorder alive when its session's file is truncated. */
#ifndef SPUR_TRACER_LINUX_GUARD_H
#define SPUR_TRACER_LINUX_GUARD_H

#include "tracer/linux/system.h"

/* It takes SIGBUS over, so call it only in the recorder's own process, before it starts threads. */
void spur_guard_begin(int session_fd, uint64_t size_bytes);

/* Whether part of the file has been missing since then. */
bool spur_guard_saw_cut(void);

#endif
