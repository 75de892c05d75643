/* What a wake-up is due to: a thread, or an interrupt of the disk, a timer or the network. */
#ifndef SPUR_QUERY_SCHEDULE_WAKERS_H
#define SPUR_QUERY_SCHEDULE_WAKERS_H

#include "query/spans/pairing.h"

enum {
    DEEPEST_INTERRUPT = 6
};

/* What a CPU is in the middle of. */
struct cpu_context {
    const struct paired_stream *stream;
    uint64_t gap_count; /* of that stream, when this was true */
    uint32_t depth;
    bool has_switched;      /* since the last gap, so its thread is known */
    bool has_ended_request; /* of a disk, in this interrupt or this turn of its thread */
    int64_t request_ns;
    int64_t device_ns; /* when a device last interrupted it */
    struct {
        enum interrupt_level level;
        enum cause_kind cause;
        const char *handler;
    } interrupts[DEEPEST_INTERRUPT];
};

/* Which kinds of event the inputs have shown. */
struct wakers {
    bool has_interrupts, has_timers;
    const struct trace *latest_trace;
    bool has_soft_exits, has_handlers; /* that trace */
};

struct schedule;
struct scheduled_thread;

static inline void cpu_context_switch(struct cpu_context *context,
                                      const struct paired_stream *stream)
{
    context->stream = stream;
    context->gap_count = stream->gap_count;
    context->depth = 0;
    context->has_switched = true;
    context->has_ended_request = false;
}

static inline void cpu_context_enter(struct cpu_context *context, enum interrupt_level level,
                                     enum cause_kind cause, const char *handler)
{
    context->depth -= context->depth == DEEPEST_INTERRUPT;
    context->interrupts[context->depth].level = level;
    context->interrupts[context->depth].cause = cause;
    context->interrupts[context->depth++].handler = handler;
}

/* Whether the trace would tell when a soft interrupt ends. */
bool wakers_see_soft_exits(struct wakers *wakers, const struct trace *trace);

/* For an interrupt's entry or exit, and the end of a disk's request. */
void wakers_take(struct wakers *wakers, struct cpu_context *context,
                 const struct paired_stream *stream, const struct span_record *record);

/* Sets the woken thread's source. `maker` is the thread that the event names as its own, or 0. */
void wakers_find(struct schedule *schedule, const struct pairing *pairing,
                 const struct paired_stream *stream, const struct span_record *record,
                 uint32_t maker, struct scheduled_thread *woken);

#endif
