/* A store, as a trace. */
#ifndef SPUR_IMPORT_STORED_TRACE_H
#define SPUR_IMPORT_STORED_TRACE_H

#include <stdatomic.h>

#include "import/store.h"

struct stored_stream {
    struct stream stream;
    struct packet packet; /* for all its events */
    const struct store_part *parts;
    atomic_bool *is_checked; /* for each part */
};

struct stored_trace {
    struct trace trace;
    struct data_file data;
    struct clock clock;
    struct clock *clocks[1];
    struct store_file *file;
    int64_t origin_ns; /* with the user's shift */
    int64_t tick_zero_ns;
    struct spur_value (*threads)[3]; /* the process, the thread and its name */
    bool names_threads;
    struct enumerations enumerations;
    const struct event_class **classes; /* by the store's numbers */
    struct arena arena;
};

static inline int64_t stored_time(const struct stored_trace *trace, int64_t time_ns)
{
    int64_t sum;
    if (UNLIKELY(__builtin_add_overflow(time_ns, trace->origin_ns, &sum)))
        sum = time_ns < 0 ? INT64_MIN : INT64_MAX;
    return MAX(sum, SPUR_NO_TIME + 1);
}

/* It points into the key. NULL without memory. */
struct event_class *stored_class_new(const struct stored_trace *trace, struct literal key,
                                     struct arena *arena);

struct scanner *stored_scanner_open(const struct stream *stream,
                                    const struct scan_request *request);

#endif
