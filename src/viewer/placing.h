/* Finds an event's row, name and duration, decoding nothing else. */
#ifndef SPUR_VIEWER_PLACING_H
#define SPUR_VIEWER_PLACING_H

#include "model/standing.h"
#include "query/selection.h"
#include "viewer/roster.h"

/* Shared by all threads. */
struct placing {
    const struct inputs *inputs;
    struct track_table *tracks;
    struct roster *roster;
    struct class_cache classes;
};

/* One for each thread. Zero it first. */
struct placer {
    struct probing probing;
    struct track_finder finder;
    VECTOR(int32_t) rows; /* by track; NO_NUMBER where it has not asked */
};

struct placed {
    int32_t name; /* of the record */
    int32_t span_name;
    int32_t row;
    int32_t end_row; /* of the second record of a folded span; else NO_NUMBER */
    enum span_state state;
    uint64_t duration_ns;
    uint64_t task;
    const struct track *home; /* of its task, or NULL */
};

/* False without memory; free its classes all the same. */
bool placing_init(struct placing *placing, const struct inputs *inputs, struct track_table *tracks,
                  struct roster *roster);

/* An event that cannot be decoded goes to its stream's row. False without memory. */
bool placing_place(struct placing *placing, struct placer *placer, const struct event *event,
                   struct placed *placed);

/* The row of a slot of tasks, or NO_NUMBER without memory. */
int32_t placing_find_tasks(struct placing *placing, const struct track *home, uint32_t slot);

void placer_free(struct placer *placer);

#endif
