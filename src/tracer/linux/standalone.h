/* Recording for SPUR_OUTPUT, where no "spur record" is at hand. */
#ifndef SPUR_TRACER_LINUX_STANDALONE_H
#define SPUR_TRACER_LINUX_STANDALONE_H

#include "tracer/linux/session.h"

#define OUTPUT_VARIABLE "SPUR_OUTPUT"

/* Joins the recording that is writing to the directory, or else starts one. Reports failure. */
bool spur_standalone_join(struct session *session, const char *directory);

/* For a member that exits. If it is the last, this returns when the trace is complete. */
void spur_standalone_leave(struct session *session);

/* Prints "spur: ..." on standard error: the tracer has no caller to tell. */
SPUR_PRINTF(1, 2) void spur_report(const char *format, ...);

#endif
