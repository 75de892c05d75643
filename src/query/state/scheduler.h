/*
 * Keeps what runs on each CPU, and each thread's status, as far as the scheduler's events show it.
 *
 * An event makes claims about the time after it, which only the next sighting of that CPU or thread
 * can bear out. So a first pass judges them. If any fails, a second pass over the same events
 * writes "unknown" in its place.
 */
#ifndef SPUR_QUERY_STATE_SCHEDULER_H
#define SPUR_QUERY_STATE_SCHEDULER_H

#include "base/table.h"
#include "model/coverage.h"
#include "model/meaning.h"
#include "query/state/tree.h"

/* What the scheduler takes from the events of a class. */
struct scheduler_class {
    struct meaning meaning;
    struct place cpu;
};

/* Zero it first. Running out of memory sets `failed`. */
struct scheduler {
    struct state_tree *tree; /* NULL while it only judges */
    bool failed;
    bool has_open_gap; /* events of some CPU are missing just now */
    bool is_rtos, has_wakeups;
    struct table cpus;
    struct table threads;
    VECTOR(struct thread *) thread_list; /* in an order that is the same in every run */
    struct arena arena;
    struct buffer value;
    uint64_t claim_count;

    /* What the first pass finds. */
    bool has_judged;
    VECTOR(uint64_t) refuted; /* a bit for each claim */
    enum coverage coverage;
    struct coverage_survey survey;
};

/* False if the scheduler has no use for the class's events. */
bool scheduler_class_of(const struct event_class *class, struct scheduler_class *out);

void scheduler_take(struct scheduler *scheduler, const struct scheduler_class *class,
                    const struct event *event, const struct spur_value *frame);

/* Events of the stream are missing from here on. */
void scheduler_lose(struct scheduler *scheduler, const struct stream *stream);

/* Ends the first pass. True if a second is needed, for which it is then ready. */
bool scheduler_judge(struct scheduler *scheduler);

void scheduler_free(struct scheduler *scheduler);

#endif
