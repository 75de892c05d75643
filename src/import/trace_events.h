/*
 * What Chrome's JSON and Perfetto's track events share: an event has a phase, a letter that says
 * whether it is a span, a mark of one, a counter's value or an instant. This also undoes what
 * Spur's own timelines do to an event.
 */
#ifndef SPUR_IMPORT_TRACE_EVENTS_H
#define SPUR_IMPORT_TRACE_EVENTS_H

#include "import/import.h"

/* Set the import, and zero the rest. */
struct trace_events {
    struct import *import;
    bool is_own_export; /* so its counters and hand-overs only repeat what its events say */
    int64_t loss_process;
    bool has_told_thread;
    int64_t told_thread;
    struct {
        int64_t begin_ns;
        uint64_t count;
        bool of_packets;
    } open_loss;
};

/* What an event has besides the draft. A text that is absent has no size. */
struct trace_event {
    char phase;
    bool has_duration;
    bool is_id_local; /* to its process */
    struct literal category;
    struct literal id, id_scope;
    uint64_t track; /* 0 for that of the draft's thread */
    struct literal track_name;
    uint32_t writer, gaps; /* as in a slice_mark */
};

static ALWAYS_INLINE void trace_event_clear(struct trace_event *event)
{
    event->phase = '\0';
    event->has_duration = event->is_id_local = false;
    event->category.size = event->id.size = event->id_scope.size = event->track_name.size = 0;
    event->track = event->writer = event->gaps = 0;
}

static inline void trace_events_begin(struct trace_events *events)
{
    draft_clear(&events->import->draft);
    events->has_told_thread = false;
}

/* Names the latest value of the draft's fields. */
void trace_events_name_argument(struct trace_events *events, struct literal name);

bool trace_events_name_process(struct trace_events *events, int64_t process, struct literal name);

/* Gives a thread of Spur's own timeline back what its made-up numbers stand for. */
void trace_events_describe_thread(struct trace_events *events, uint32_t row, struct literal text);

/* Takes the draft. */
bool trace_events_add(struct trace_events *events, const struct trace_event *event);

#endif
