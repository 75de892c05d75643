/*
 * Tasks: the spans that share a substream, whichever threads they begin and end on. A task holds
 * one of its home's slots only while a span of it is open, so a million in a row need one slot.
 */
#ifndef SPUR_MODEL_TASKS_H
#define SPUR_MODEL_TASKS_H

#include "model/tracks.h"

/* A thread that a task was seen on. */
struct task_visit {
    const struct track *track;
    int64_t time_ns;
};

struct task_span {
    const struct track *home; /* see task_home() */
    uint64_t number;
    struct task_visit begin;
    struct task_visit end; /* at INT64_MAX if it is open; its track is NULL if that is not known */
};

/* A zeroed one is empty and ready. */
struct tasks {
    /* Or NULL. Is told, perhaps much later, that a task went on in another thread. False stops. */
    bool (*on_hand_over)(struct tasks *tasks, struct task_visit from, struct task_visit to);
    struct table by_number;
    VECTOR(struct task *) all;
    size_t next_sweep;
    struct table homes;
};

/* Within which the numbers of the thread's tasks are unique. */
static inline const struct track *task_home(const struct track *thread, const struct trace *trace)
{
    return trace->has_tasks_per_thread ? thread : thread->process;
}

/* Takes spans in the order of their begins. Slots count from 0 in each home. */
bool tasks_place(struct tasks *tasks, const struct task_span *span, uint32_t *slot);

/* Tells the hand-overs that are left. */
bool tasks_finish(struct tasks *tasks);

void tasks_free(struct tasks *tasks);

#endif
