/* All the traces of one command or reader. */
#ifndef SPUR_QUERY_INPUTS_H
#define SPUR_QUERY_INPUTS_H

#include "query/discovery.h"

enum {
    MOST_STREAMS = 1 << 20
};

/* Zero it first. */
struct inputs {
    trace_list traces;
    VECTOR(struct stream *) streams; /* in the order that their events of one instant take */
    size_t class_index_count;        /* every class's index is below it */
    /*
     * The errors and losses that were met on opening. Nothing tells which events they hide, so
     * every selection gives them all, after its events.
     */
    struct notices gaps;
    bool has_read_dumps; /* see state_dumps.h */
    struct unpacking unpacking;
    struct arena arena;
};

/* What cannot be opened becomes a notice, so there may be no traces. It fails only for want of
 * memory or at a limit. */
bool inputs_open(struct inputs *inputs, const struct input_request *request,
                 struct notices *notices, struct spur_error *error);

/* Warns if merging by time would compare clocks that have nothing in common. */
void inputs_check_clocks(const struct inputs *inputs, struct notices *notices);

/* Warns of files that have grown or gone since they were opened. Scanners report those that shrank.
 */
void inputs_check_files(const struct inputs *inputs, struct notices *notices);

/*
 * Reads events where packets do not tell a stream's start or, if with_ends, its end. An end that
 * stays SPUR_NO_TIME is that of a stream with no clock or no events. False without memory.
 */
bool inputs_measure(struct inputs *inputs, bool with_ends);

/* The time of the first event that can be read, or else of the first packet. False without memory.
 */
bool inputs_find_start(struct inputs *inputs, int64_t *start_ns);

/* Whether some input has no schema, so that its classes appear only as events are read. */
static inline bool inputs_have_late_classes(const struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->traces.count; i++)
        if (inputs->traces.items[i]->classes_to_come)
            return true;
    return false;
}

/* Whether it has a scheduler's switches, or says that it is a kernel's. */
bool trace_is_of_kernel(const struct trace *trace);

/* Whether a kernel's events tell of the threads of some input. */
static inline bool inputs_have_scheduler(const struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->traces.count; i++)
        if (inputs->traces.items[i]->has_switches || inputs->traces.items[i]->kernel)
            return true;
    return false;
}

/* From the earliest start to the latest end that is known; else SPUR_NO_TIME. */
struct time_range streams_range(struct stream *const *streams, size_t count);

/* 0 for streams that only their paths tell apart. */
int streams_compare(const struct stream *a, const struct stream *b);

void inputs_close(struct inputs *inputs);

/* Makes the losses and damage among the notices, from that one on, count in every answer. */
void inputs_keep_gaps(struct inputs *inputs, const struct notices *notices, size_t first);

#endif
