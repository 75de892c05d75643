/* Finds each span's parent by containment. Spans come in order of start, and the longer first. */
#ifndef SPUR_QUERY_SPANS_NESTING_H
#define SPUR_QUERY_SPANS_NESTING_H

#include "base/buffer.h"
#include "base/table.h"

/* Spans nest only among those of one lane. */
struct lane_key {
    uint64_t trace;
    int64_t process;
    int64_t thread;
    int64_t substream;
};

struct nested_span {
    int64_t begin_ns;
    int64_t end_ns;
    void *tags[2];      /* the caller's */
    int64_t covered_ns; /* up to which its children so far reach */
    bool is_tidy;       /* all that were open when it began contain it */
};

/* A zeroed one is empty and ready. */
struct nesting {
    struct table by_key;
    VECTOR(struct nesting_lane *) lanes;
    struct nesting_lane *latest;
    size_t sweep_count; /* of lanes, at which those with no open span go */
};

struct nesting_result {
    struct nested_span *span;         /* for the caller to tag */
    const struct nested_span *parent; /* or NULL; both last until the next call */
    uint64_t newly_covered_ns;        /* of the parent */
};

/* False without memory. */
bool nesting_add(struct nesting *nesting, const struct lane_key *key, int64_t begin_ns,
                 uint64_t duration_ns, struct nesting_result *result);

void nesting_free(struct nesting *nesting);

#endif
