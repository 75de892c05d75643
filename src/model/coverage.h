/*
 * Whose switches a recording of Linux has. In a recording of one command every switch may fit the
 * one before, and yet threads outside it may have run in between.
 */
#ifndef SPUR_MODEL_COVERAGE_H
#define SPUR_MODEL_COVERAGE_H

#include "model/source.h"

enum {
    IDLE_THREAD = 0 /* on every CPU */
};

enum coverage {
    COVERS_ALL,
    COVERS_FOLLOWED,   /* those to and from some threads, as ftrace keeps them */
    COVERS_DEPARTURES, /* only those from some threads, as perf and LTTng keep them */
};

/* What is known of one thread. */
struct thread_coverage {
    bool is_followed;
    bool has_departed;
};

/* What a trace's switches have shown. Zero it first. */
struct coverage_survey {
    int64_t command; /* the process that Spur started, or 0 */
    uint64_t switch_count;
    uint64_t mismatch_count; /* for the caller to count: switches that do not fit the one before */
    bool saw_idle_end;
    bool saw_outsiders_switch;
};

/* The process whose threads alone may have been followed, or 0. */
int64_t coverage_command(const struct trace *trace);

/* The same, for a format that can say it only beside each switch. 0 for any other class. */
int64_t coverage_command_of_class(const struct event_class *class);

void coverage_take_switch(struct coverage_survey *survey, const struct trace *trace,
                          int64_t from_number, struct thread_coverage *from, int64_t to_number,
                          struct thread_coverage *to);

enum coverage coverage_judge(const struct coverage_survey *survey);

/* Whether the recording would tell if the thread left its CPU. */
static inline bool coverage_includes(enum coverage coverage, struct thread_coverage thread)
{
    return coverage == COVERS_ALL ||
           (coverage == COVERS_FOLLOWED ? thread.is_followed : thread.has_departed);
}

#endif
