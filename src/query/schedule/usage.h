/* How the threads, processes and CPUs spent the selected time. */
#ifndef SPUR_QUERY_SCHEDULE_USAGE_H
#define SPUR_QUERY_SCHEDULE_USAGE_H

#include "query/schedule/schedule.h"

struct usage_row {
    const char *trace_name, *name; /* they last as long as the folding; the name may be NULL */
    int64_t thread, process;       /* the process is NO_NUMBER_TOLD if it is not known */
    uint64_t thread_count;
    uint64_t times_ns[THREAD_STATES];
    uint64_t switch_count, preemption_count;
    struct summary latencies;
    uint32_t track;
};

struct cpu_row {
    const struct track *track;
    const struct scheduled_cpu *figures;
};

/* Zero it first. */
struct usage {
    VECTOR(struct usage_row) threads, processes; /* those that ran longest first */
    VECTOR(struct cpu_row) cpus;
    struct tally tally;
    struct schedule schedule;
};

/* The selection needs a folding that tells threads. Free the result even if this fails. */
bool usage_gather(const struct selection *selection, unsigned threads, struct usage *usage,
                  struct notices *notices, struct spur_error *error);

void usage_free(struct usage *usage);

#endif
