/* The event path of a traced process. */
#ifndef SPUR_TRACER_LINUX_WRITER_H
#define SPUR_TRACER_LINUX_WRITER_H

#include "tracer/linux/session.h"

/* Call it once, before any site is turned on. The session must last. Fails with errno. */
bool spur_writer_start(const struct session *session);

#endif
