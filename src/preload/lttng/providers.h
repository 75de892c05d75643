/*
 * Stands in for liblttng-ust.so.1. providers.c declares each event of a provider to the tracer, and
 * channel.c takes the fields as a probe writes them.
 */
#ifndef SPUR_PRELOAD_LTTNG_PROVIDERS_H
#define SPUR_PRELOAD_LTTNG_PROVIDERS_H

#include <lttng/ust-events.h>
#include <lttng/ust-ringbuffer-context.h>

#include "preload/lttng/tracepoints.h"

enum step_kind {
    STEP_NUMBER,
    STEP_STRING,
    STEP_LENGTH, /* of the sequence that follows, which tells its own */
    STEP_ARRAY,
    STEP_SEQUENCE,
};

/* What to make of one write of a probe. */
struct step {
    uint8_t kind;
    uint8_t size_bytes; /* of a number or an element; 0 for a float of 32 bits */
    bool is_reversed;
};

struct provided_event {
    struct lttng_ust_event_recorder recorder;
    struct lttng_ust_event_common common;
    struct offer offer;
    struct spur_dynamic_event *declared;
    size_t value_count;
    struct step steps[];
};

extern struct lttng_ust_channel_buffer channel;

/* The modules that are loaded, as the events of LTTng's state dump. Readers name addresses by them.
 */
void state_dump_emit(void);

#endif
