/* Makes a trace from what a crash left. The buffers describe themselves, so no binary is needed. */
#ifndef SPUR_RECORD_RECOVERY_H
#define SPUR_RECORD_RECOVERY_H

#include "base/error.h"
#include "tracer/linux/transcript.h"

/*
 * The source is the directory of a recorder that was killed, a session's file, or any image of a
 * traced process's memory. It says what it wrote. Once a trace is whole, the session's file is
 * removed, unless a process still writes to it. If it fails, it may still have written something.
 */
bool recovery_run(const char *source, const char *directory, transcript_speaker *say,
                  struct spur_error *error);

/* Ends a session whose recorder was killed, and deletes its buffers. */
bool recovery_discard(const char *id, struct spur_error *error);

#endif
