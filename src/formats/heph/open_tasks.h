/* Heph's substreams belong to a stream, so a task's spans must stay in one for as long as they
 * nest. */
#ifndef SPUR_FORMATS_HEPH_OPEN_TASKS_H
#define SPUR_FORMATS_HEPH_OPEN_TASKS_H

#include "formats/heph/counters.h"

/* Zero it first. */
struct open_tasks {
    struct table by_number;
    size_t sweep_count; /* at which those that have ended are dropped */
};

/*
 * Spans come in start order. If the task has one open, the owner's stream becomes that one's. False
 * without memory.
 */
bool open_tasks_place(struct open_tasks *tasks, const struct trace *trace, uint64_t substream,
                      struct time_range span, struct stream_owner *owner);

void open_tasks_free(struct open_tasks *tasks);

#endif
