/* The part of a timeline's work that is done on all threads. Its page has an entry for each event.
 */
#ifndef SPUR_MODEL_TIMELINE_ENTRIES_H
#define SPUR_MODEL_TIMELINE_ENTRIES_H

#include "model/standing.h"
#include "model/timeline/timeline.h"

enum {
    MOST_COUNTERS_AN_EVENT = 8
};

struct count {
    uint32_t field; /* its position in the payload */
    struct spur_value value;
};

/* After it come its scheduling, if it has any, its counts, the thread's name and the arguments. */
struct entry {
    const struct event_class *class;
    struct standing standing;
    int64_t time_ns;
    uint32_t size_bytes; /* with all that follows, and padding */
    uint32_t arguments_size;
    uint8_t count_count;
    uint8_t thread_name_size;
    bool has_scheduling;
    bool is_of_first_stream;
};

/* For timeline->plans, with the timeline as its context. */
class_compiler entries_compile_plan;

struct printer *entries_open_printer(struct exporter *timeline);

#endif
