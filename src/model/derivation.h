/* What the pairing of spans has found out about an event. Events of derived classes point to one.
 */
#ifndef SPUR_MODEL_DERIVATION_H
#define SPUR_MODEL_DERIVATION_H

#include "model/event.h"

enum fate {
    FATE_NONE,     /* it is no record of a span, or an end that has no begin */
    FATE_PAIRED,   /* it is a whole span now */
    FATE_OPEN,     /* a begin that has no end */
    FATE_DOUBTFUL, /* a loss lies between it and its seeming partner */
    FATE_HELD,     /* a switch, whose thread is known to have run for the duration */
};

/* What a record that has not paired tells an output. */
enum unpaired_part {
    UNPAIRED_NAME, /* of its span */
    UNPAIRED_PHASE,
    UNPAIRED_DOUBT, /* as in SPAN_DOUBT_CONTEXT, or null if it is unmatched */
    UNPAIRED_PARTS,
};

struct derivation {
    uint64_t position; /* that the event had */
    union {
        uint64_t duration_ns;
        uint64_t doubt; /* with FATE_DOUBTFUL */
    };
    struct track *track;     /* its thread, or else its CPU or stream */
    struct track *end_track; /* where a span ended, or to which a switch went; else NULL */
    const struct spur_value *end_values;
    const char *span_name; /* of an open one, and for an unpaired class */
    enum fate fate;
    /* Whether it has a place among its thread's or task's spans. One that is paired by a key has
     * none, nor has one that ended on another thread and is no task. */
    bool nests;
    bool is_end; /* for an unpaired class */
};

/* NULL unless the class is derived. */
static inline const struct derivation *event_derivation(const struct event *event)
{
    return event->class->is_derived ? event->derived : NULL;
}

/* Whether it was made of two events. */
static inline bool event_is_folded(const struct event *event)
{
    return event->class->is_derived && event_derivation(event)->fate == FATE_PAIRED;
}

#endif
