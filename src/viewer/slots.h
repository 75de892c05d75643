/*
 * The rows of tasks. A task holds a slot of its home for as long as some span of it is open, so a
 * million in a row need one. Tasks may come in the order of their begins, or of their ends.
 */
#ifndef SPUR_VIEWER_SLOTS_H
#define SPUR_VIEWER_SLOTS_H

#include "query/spans/pass.h"
#include "viewer/placing.h"

/* A zeroed one is empty and ready. */
struct slots {
    struct table held; /* by home and task */
    struct table homes;
};

/* The span's end is INT64_MAX if it is open. NO_NUMBER without memory. */
int32_t slots_find_row(struct slots *slots, struct placing *placing, const struct span *span,
                       int64_t end_ns);

/* Leaves it empty and ready. */
void slots_free(struct slots *slots);

#endif
