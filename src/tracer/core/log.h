/* What a log statement's format and source text say about its values. */
#ifndef SPUR_TRACER_CORE_LOG_H
#define SPUR_TRACER_CORE_LOG_H

#include "tracer/core/classes.h"

enum {
    LOG_NO_PRECISION = -1,
    LOG_NAME_BYTES = 96,
    LOG_FIELD_NAME_BYTES = 32,
};

struct log_texts {
    uint16_t arguments; /* a bit for each pointer that is printed as a string */
    uint16_t pointers;
    bool has_precision;
    struct log_precision {
        int32_t bytes;    /* or LOG_NO_PRECISION */
        int32_t argument; /* that gives it instead, or LOG_NO_PRECISION */
    } precisions[SPUR_MOST_FIELDS];
};

/* For `count` values, with a bit in `pointers` for each that is one. */
void spur_log_scan_format(const char *format, uint32_t pointers, int32_t count,
                          struct log_texts *texts);
void spur_log_find_texts(const struct spur_site_class *declaration, struct log_texts *texts);

struct log_names {
    char event[LOG_NAME_BYTES];
    char fields[SPUR_MOST_FIELDS][LOG_FIELD_NAME_BYTES];
};

/*
 * Completes a copy of the declaration. The event is "log:FUNCTION". A field is named after its
 * argument, as order_id for order->id, or else by its position, as arg0.
 */
void spur_log_describe(const struct spur_site_source *source, uint16_t text_arguments,
                       struct class_description *class, struct log_names *names);

#endif
