/* An event that has been read. It is made of Python's own values, and needs no trace any more. */
#ifndef SPURTRACE_EVENTS_H
#define SPURTRACE_EVENTS_H

#include "calls.h"

/* The items of the tuple that the events of one class share. */
enum layout_item {
    LAYOUT_NAME,
    LAYOUT_LEVEL,
    LAYOUT_TRACE,
    LAYOUT_INDEX,   /* a dictionary of the values' positions. Fields hide contexts */
    LAYOUT_CONTEXT, /* such a one for all the contexts */
    LAYOUT_SCOPES,  /* and one for each scope, or None */
    LAYOUT_FIELDS = LAYOUT_SCOPES + SPUR_SCOPE_PAYLOAD,
    LAYOUT_ITEMS,
};

struct event {
    PyVarObject base;
    PyObject *layout, *stream;
    PyObject *duration, *message; /* or NULL */
    int64_t time_ns;
    uint64_t ticks;
    int64_t owners[SPUR_OWNER_CPU + 1]; /* INT64_MIN where unknown */
    PyObject *values[];
};

#endif
