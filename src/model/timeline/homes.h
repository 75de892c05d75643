/*
 * The process of each thread, for the kernel's events, which name only the thread. They begin
 * before the program's own events tell it, and a track cannot move, so a pass finds it first.
 */
#ifndef SPUR_MODEL_TIMELINE_HOMES_H
#define SPUR_MODEL_TIMELINE_HOMES_H

#include "model/decoding.h"
#include "model/timeline/rows.h"

/* A zeroed one is empty and ready. */
struct homes {
    struct table processes; /* by trace and thread */
    struct decoding decoding;
};

/* For the first pass, which keeps a thread's first process. False without memory. */
bool homes_survey(struct homes *homes, const struct event *event);

/* Fills in a process that is not told, with NO_ROW_OWNER if it is not known either. */
void homes_complete(struct homes *homes, struct row_owner *owner);

void homes_free(struct homes *homes);

#endif
