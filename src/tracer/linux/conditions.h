/*
 * A class's filter and trigger, as the recorder compiles them into the session's class table for
 * the traced program to evaluate (see filter.h).
 */
#ifndef SPUR_TRACER_LINUX_CONDITIONS_H
#define SPUR_TRACER_LINUX_CONDITIONS_H

#include <stdint.h>

/* What a class entry's `conditions` may hold in place of the offset of a struct conditions. */
enum {
    CONDITIONS_UNKNOWN, /* if the session has any, the class's events must wait for them */
    CONDITIONS_NONE,
    CONDITIONS_NEVER,
    CONDITIONS_FAILED, /* its events are lost */
};

/* Offsets count from the structure's start. Those of the operations are 0 if there are none. */
struct conditions {
    uint64_t size_bytes;
    struct condition {
        uint32_t ops_offset;
        uint32_t pool_offset;
        /* It only tests numbers and texts of the payload against constants, and joins those tests.
         */
        uint64_t is_simple;
    } filter, trigger;
    /* Of both events of a span. The begin's trigger needs the duration: see timed_spans.h. */
    uint64_t is_timed;
};

enum value_source {
    SOURCE_WORDS,       /* a scalar, at a byte of the payload's words */
    SOURCE_FIXED_POINT, /* the same, to be divided */
    SOURCE_ELEMENT,     /* of an insert */
    SOURCE_STRING,      /* an insert with no NUL in it */
    SOURCE_TEXT,        /* an insert, as far as its first NUL */
    SOURCE_CONTEXT,     /* an enum context */
    SOURCE_PROCESS,
    SOURCE_THREAD,
    SOURCE_RING_CPU,
    SOURCE_DURATION,
};

/* The argument of a FILTER_LOAD. */
union value_address {
    uint64_t argument;
    struct {
        uint8_t source;
        uint8_t scalar;
        uint8_t insert;
        uint8_t fraction_bits;
        uint32_t position;
    };
};

#endif
