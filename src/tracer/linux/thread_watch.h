/*
 * The recorder's side of thread_log.h. A process that is killed, or still runs, has left no note
 * of its threads' last names. So the recorder reads them in /proc: soon after a new thread's first
 * event, at most once a second while it is awake anyway, and for each snapshot and at the end.
 */
#ifndef SPUR_TRACER_LINUX_THREAD_WATCH_H
#define SPUR_TRACER_LINUX_THREAD_WATCH_H

#include "tracer/linux/recorder.h"

/* Returns when it has more to do, or 0. */
int64_t spur_thread_watch_keep(struct recorder *recorder, bool writes);

/* Makes the recorder's table as complete as it can be. */
void spur_thread_watch_catch_up(struct recorder *recorder);

#endif
