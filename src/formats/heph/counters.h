/* The streams of a file being written: their IDs, and the counters whose gaps show losses. */
#ifndef SPUR_FORMATS_HEPH_COUNTERS_H
#define SPUR_FORMATS_HEPH_COUNTERS_H

#include "base/table.h"
#include "model/source.h"

/* Zero it first. */
struct counters {
    struct table streams; /* by what tells them apart in the source */
    struct table taken_ids;
    uint32_t spare_id;
    uint64_t unshown_losses;
    bool has_gaps;
    bool changed_ids;
};

struct stream_count {
    uint32_t id;
    uint32_t counter;
};

/* Both are false without memory. stream_id_end is as in struct notice. */
bool counters_count_event(struct counters *counters, const struct stream *source,
                          uint64_t stream_id_end, struct stream_count *count);
bool counters_add_loss(struct counters *counters, const struct notice *loss);

void counters_free(struct counters *counters);

#endif
