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

/* Whose stream it is. Threads of different processes may have one number. */
struct stream_owner {
    uint64_t id_end; /* as stream_id_end in struct notice */
    int64_t process;
    int64_t instance;
};

/* Both are false without memory. */
bool counters_count_event(struct counters *counters, const struct stream *source,
                          struct stream_owner owner, struct stream_count *count);
bool counters_add_loss(struct counters *counters, const struct notice *loss);

void counters_free(struct counters *counters);

#endif
