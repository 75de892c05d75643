/*
 * Follows inputs that grow, in rounds. Each round takes a census, opens the inputs afresh as far as
 * that says, and plans a window for each stream, which any query can then read. So new streams and
 * classes need nothing special. Bookmarks spare a round the packets that earlier ones have given.
 *
 * A window ends before the first event past its writer's mark, since an earlier event of another
 * stream may still come, and before faults that nothing follows, since more data may mend them.
 */
#ifndef SPUR_QUERY_FOLLOW_ROUNDS_H
#define SPUR_QUERY_FOLLOW_ROUNDS_H

#include "query/follow/census.h"
#include "query/selection.h"

/* A time that some writer had reached, and when that was seen. */
struct sighting {
    int64_t mark_ns;
    int64_t seen_ns;
};

/* Zero it first. */
struct rounds {
    bool gives_all;    /* in the next round, and not only what is new */
    bool lists_events; /* so each merge goes on from the one before */
    struct census census;
    struct resumption resumption;
    struct table streams; /* that earlier rounds have met */
    struct sighting sighting;
    int64_t awaited_ns; /* up to here no writer is waited for any more */
    bool has_begun;

    /* Of the latest round. */
    bool has_news;
    /* With gives_all, a window on what is new in each stream; NULL if that is not known. */
    struct stream_window *news;
    bool holds_events; /* for other writers, and only for a moment; so plan again soon */
    bool holds_fault;  /* at the end of a file, which its writer may yet mend */
    /* Where such a fault is more than a writer's unfinished work, if it lasts; or NULL. */
    const char *damaged_path;
    int64_t settled_ns; /* the earliest mark, or SPUR_NO_TIME if a writer gives none */
};

/* Says whether the files may still grow. It comes between the census and the opening. */
void rounds_prepare(struct rounds *rounds, struct input_request *request, bool is_last);

/* Gives the selection its windows, and counts them as read. False without memory. */
bool rounds_plan(struct rounds *rounds, struct selection *selection, bool is_last,
                 struct notices *notices);

/* Lets the traces rest that have nothing more to give. It ends a round. False without memory. */
bool rounds_rest(struct rounds *rounds, const struct input_request *request,
                 const struct selection *selection);

void rounds_free(struct rounds *rounds);

#endif
