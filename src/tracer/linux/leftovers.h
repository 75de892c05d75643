/* Buffers that killed recorders have left in /dev/shm, and that take the room of new ones. */
#ifndef SPUR_TRACER_LINUX_LEFTOVERS_H
#define SPUR_TRACER_LINUX_LEFTOVERS_H

#include "tracer/linux/session.h"

/* Says how much they hold and how to clear them, if that is more than is free. Keeps errno. */
bool spur_leftovers_describe(char text[SESSION_LINE_BYTES]);

#endif
