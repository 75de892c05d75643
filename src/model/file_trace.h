/* What the formats share whose trace is one file, with one stream and no schema. */
#ifndef SPUR_MODEL_FILE_TRACE_H
#define SPUR_MODEL_FILE_TRACE_H

#include "model/shapes.h"

/* A format's own trace starts with this. */
struct file_trace {
    struct trace trace;
    struct stream stream;
    struct data_file data;
    struct clock clock;   /* of nanoseconds; an event's time is its ticks, plus the shift */
    struct packet packet; /* for all its events */
    struct shapes shapes;
    struct arena arena;
    struct stream *streams[1];
    struct clock *clocks[1];
};

/*
 * Fills in all but trace.close and stream.open, with one part of an unknown range. False without
 * memory; free it all the same.
 */
bool file_trace_init(struct file_trace *trace, const char *format, const struct location *location);
void file_trace_free(struct file_trace *trace);

/* Reads up to size bytes from the start of a file, for `claims`. A failure gives 0. */
size_t file_trace_peek(const struct location *location, void *bytes, size_t size);

#endif
