/* Takes the spans of a pass into a summary, each on a row and a lane where no other overlaps it. */
#ifndef SPUR_VIEWER_STACKING_H
#define SPUR_VIEWER_STACKING_H

#include "query/spans/folding.h"
#include "query/spans/pass.h"
#include "viewer/slots.h"
#include "viewer/summary.h"

struct stacked_name {
    int32_t number; /* in the roster; NO_NUMBER until it is needed */
    bool is_minor;
    bool never_returns;
};

/* It outlasts the inputs. Set the summary, and zero the rest. */
struct stacking {
    struct span_sink sink;
    struct trace_summary *summary;
    /* These are set for each pass. */
    struct folding *folding;
    struct placing *placing;
    struct spur_error *error;
    bool
        keeps_open; /* the pass before has found the open spans, and this one leaves them no room */

    struct placer placer;
    VECTOR(struct stacked_name) names; /* by the pass's numbers */
    struct lane_ends *rows;
    struct slots slots;
    VECTOR(struct span) of_tasks; /* that wait for their slots */
    VECTOR(struct span) open;
    uint64_t open_count;
    unsigned deepest_open;
};

/* It comes before the passes over each opening of the inputs. False without memory. */
bool stacking_begin(struct stacking *stacking, struct folding *folding, struct placing *placing,
                    struct spur_error *error);

/* Replaces the summary's open spans with those that the passes have told of. */
bool stacking_end(struct stacking *stacking);

void stacking_free(struct stacking *stacking);

#endif
