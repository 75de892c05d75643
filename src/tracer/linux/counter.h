/* Performance counters, which count what the calling thread does in user space. */
#ifndef SPUR_TRACER_LINUX_COUNTER_H
#define SPUR_TRACER_LINUX_COUNTER_H

#include "tracer/linux/settings.h"

/* Takes FIRST_COUNTER or a later context. Returns a descriptor, or -1 with errno. */
int spur_counter_open(enum context context);

#endif
