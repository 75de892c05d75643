/*
 * Folds the two events of each span into one that has a duration. It takes the begin's place and
 * fields. A first pass pairs them; a begin or an end that finds no partner stays as it is.
 */
#ifndef SPUR_QUERY_SPANS_FOLDING_H
#define SPUR_QUERY_SPANS_FOLDING_H

#include "query/selection.h"
#include "query/spans/ledger.h"
#include "query/spans/roles.h"

/* Of the selected time. */
struct pairing_counts {
    uint64_t unmatched_begins;
    uint64_t unmatched_ends;
    uint64_t across_losses; /* paired, but events were lost meanwhile, so perhaps wrongly */
    bool ends_have_fields;  /* which a folded event does not show */
};

/* A class's part in spans. */
struct span_class {
    struct span_role role;
    struct place owner[OWNER_PARTS];
    const struct event_class *decoder; /* of the above */
    const struct event_class *folded;  /* of a begin whose name needs no number */
};

struct folding {
    struct span_rules rules;
    size_t first_index; /* of the folded classes */
    struct class_cache classes;
    struct table numbered; /* folded classes whose names have numbers; under the cache's mutex */
    struct ledger ledger;
    struct pairing_counts counts;
};

/*
 * Adds to the inputs' class_index_count, so it comes before all that is sized by that. What the
 * rules point to must outlast it. NULL without memory.
 */
struct folding *folding_new(struct inputs *inputs, const struct span_rules *rules);

/* Accepts NULL. */
void folding_free(struct folding *folding);

/* The first pass. Of the selection it uses the inputs, the range and the watch. */
bool folding_pair(struct folding *folding, const struct selection *selection, unsigned threads,
                  struct notices *warnings, struct spur_error *error);

static inline bool folding_touches(const struct folding *folding, const struct stream *stream)
{
    return ledger_count(&folding->ledger, stream->index) > 0;
}

/* Takes each batch of a stream in turn, from its start. False without memory. */
bool folding_apply(struct folding *folding, struct ledger_cursor *cursor, struct batch *batch);

/* Whether folding made the class. */
bool class_is_folded(const struct event_class *class);

#endif
