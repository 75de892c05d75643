/* What a journal tells: the tree at a time, and the history of paths. */
#ifndef SPUR_QUERY_STATE_ANSWERS_H
#define SPUR_QUERY_STATE_ANSWERS_H

#include "query/state/journal.h"

/* A time for which a path kept one value. */
struct stay {
    const char *path;
    struct state_value value;
    int64_t begin_ns;
    int64_t end_ns;
};

/* All the stays of a path in one value. Only here can that be unknown. */
struct stay_total {
    const char *path;
    struct state_value value;
    uint64_t count;
    uint64_t total_ns;
    uint64_t path_ns; /* of all the path's values */
};

struct state_question {
    /* Only "*" and "?" are special. A path counts if it or one above it matches; all do for NULL.
     */
    const char *glob;
    struct time_range times;
    /* Or NULL. It gets each stay within the times as that ends. Returning false stops the work. */
    bool (*on_stay)(void *context, const struct stay *stay);
    void *context;
    bool wants_totals;
};

/* Zero it first. */
struct state_answer {
    VECTOR(struct stay) at_end;       /* by path; each with its true begin */
    VECTOR(struct stay_total) totals; /* by path, and then the longest first */
    struct arena arena;
};

/* A stop from on_stay is a failure with the code 0. Free the answer in any case. */
bool state_answer(struct journal *journal, const struct state_question *question,
                  struct state_answer *answer, struct spur_error *error);
void state_answer_free(struct state_answer *answer);

#endif
