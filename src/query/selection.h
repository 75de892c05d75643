/* Which events are wanted. */
#ifndef SPUR_QUERY_SELECTION_H
#define SPUR_QUERY_SELECTION_H

#include "query/expression/probe.h"
#include "query/follow/window.h"
#include "query/inputs.h"
#include "query/watch.h"

#define NO_LIMIT UINT64_MAX

/* Any thread may call it, about once for each class. */
typedef bool class_judge(void *context, const struct event_class *class);

/* Lets one merge go on where another ended. */
struct resumption {
    int64_t previous_time_ns;
    uint64_t previous_ticks;
    uint64_t given_events;
    bool went_back; /* a merge began before the end of the one before */
};

/* An event passes each of these in turn. */
struct selection {
    struct inputs *inputs;
    const struct stream_window *windows; /* one for each stream; or NULL */
    struct resumption *resumption;       /* or NULL; a merge updates it */
    struct folding *folding;             /* or NULL */
    bool is_within_another;              /* which owns the folding and the streams' ranges */
    bool keeps_records;                  /* the folding only tells threads */
    bool spares_threads; /* it derives no event only to add a thread that the event tells itself */
    struct shard shard;  /* zeroed for all */
    struct time_range range;          /* any but ALL_TIME leaves out streams with no clock */
    struct time_range *stream_ranges; /* further bounds, one for each stream; or NULL */
    VECTOR(const char *) patterns;    /* of names; with none, all classes are wanted */
    bool takes_begin_names;           /* as an expression does, for those */
    class_judge *judge;               /* or NULL */
    void *judge_context;
    _Atomic uint8_t *verdicts; /* by class index: what those two say, once asked */
    struct probe *filter;      /* or NULL */
    uint64_t limit;            /* on the number of events, in merged order */
    bool is_thorough;          /* as in a scan_request */
    bool stops_at_fault;       /* the first error, in merged order, is the last thing given */
    bool tells_edges;          /* a merge gives the losses of query/edges.h too */
    bool is_read_back;         /* from the output that it goes to */
    bool merges_traces;        /* there, into one */
    bool mixes_machines;       /* there, so that their CPUs and threads cannot be told apart */
    struct watch *watch;       /* or NULL */
};

static inline struct selection selection_of_all(struct inputs *inputs)
{
    return (struct selection){.inputs = inputs, .range = ALL_TIME, .limit = NO_LIMIT};
}

static inline struct time_range selection_range(const struct selection *selection, size_t stream)
{
    return selection->stream_ranges
               ? ranges_intersect(selection->range, selection->stream_ranges[stream])
               : selection->range;
}

/* Warns if no name can match the glob. */
void selection_check_pattern(const struct selection *selection, const char *pattern,
                             struct notices *notices);

/* The same for its own globs where an input has no schema. Call it after reading. */
void selection_check_late_patterns(const struct selection *selection, struct notices *notices);

/* Warns of each of its patterns that has the name of a begin or an end, and so selects no span. */
void selection_check_span_patterns(const struct selection *selection, struct notices *notices);

/* Whether the expression tests for a name that no event has, unless its folding makes spans. */
bool selection_needs_spans_for(const struct selection *selection, const struct expression *filter);

/* These fail without memory. What they are given must outlast the selection. */

/* Adds the classes whose names match a glob, and warns if none can. */
bool selection_add_names(struct selection *selection, const char *pattern, struct notices *notices);
bool selection_judge_classes(struct selection *selection, class_judge *judge, void *context);
bool selection_set_filter(struct selection *selection, const struct expression *const *filter);

/* Keeps, for each trace, the time in which all its streams were active. */
bool selection_intersect_streams(struct selection *selection, struct notices *notices);

enum verdict {
    NOT_ASKED,
    UNWANTED,
    WANTED,
};

bool selection_ask_about(const struct selection *selection, const struct event_class *class);

static inline bool selection_wants_class(const struct selection *selection,
                                         const struct event_class *class)
{
    if (!selection->verdicts)
        return true;
    enum verdict verdict =
        atomic_load_explicit(&selection->verdicts[class->index], memory_order_relaxed);
    return LIKELY(verdict != NOT_ASKED) ? verdict == WANTED : selection_ask_about(selection, class);
}

/* Whether the names and the filter let an event pass: 1 or 0, or -1 with the error. */
static ALWAYS_INLINE int selection_judge_event(const struct selection *selection,
                                               struct probing *probing, const struct event *event,
                                               struct spur_error *error)
{
    if (!selection_wants_class(selection, event->class))
        return 0;
    if (!selection->filter)
        return 1;
    const struct class_probe *class = probe_class(selection->filter, probing, event->class);
    if (UNLIKELY(!class))
        return fail_memory(error) - 1;
    if (class->is_never_true)
        return 0;
    return LIKELY(probe_decode(class, probing, event, error))
               ? probe_is_true(class->bindings, probing, event)
               : -1;
}

/* Whether it gives the inputs' events just as they are. */
bool selection_is_all(const struct selection *selection);

/* Tells the watch that the inputs will be read once more. */
void selection_expect_pass(const struct selection *selection);

/* Warns as expression_check() does. False without memory. */
bool selection_check_expression(const struct selection *selection,
                                const struct expression *expression, struct notices *notices);

void selection_free(struct selection *selection);

#endif
