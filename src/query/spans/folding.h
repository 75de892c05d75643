/*
 * Folds the two events of each span into one that has a duration, and tells events their threads.
 * A span takes its begin's place and fields. A first pass pairs them; a begin or an end that finds
 * no sure partner stays as it is.
 */
#ifndef SPUR_QUERY_SPANS_FOLDING_H
#define SPUR_QUERY_SPANS_FOLDING_H

#include "query/selection.h"
#include "query/spans/end_values.h"
#include "query/spans/span_classes.h"
#include "query/spans/span_index.h"
#include "query/tally.h"

struct span_sink;

/* The numbers of names and tracks, kept from one folding to the next. Zero it first. */
struct span_memory {
    struct span_names names;
    struct track_table tracks;
};

void span_memory_free(struct span_memory *memory);

struct folding {
    struct span_memory *memory; /* which gets the names and tracks back; or NULL */
    struct span_classes classes;
    struct span_names names;
    struct track_table tracks;
    struct end_store end_store;
    struct span_index index;
    struct table surveys; /* of coverage, by trace; with tells_fates */
    bool is_paired;
    int64_t reached_ns; /* once it is: by the events, which no span outlasts; or SPUR_NO_TIME */
    struct pairing_counts counts;
    bool ends_have_fields; /* which a folded event does not show */
};

/* As span_classes_init(). `memory` may be NULL. NULL without memory. */
struct folding *folding_new_with(struct inputs *inputs, const struct span_rules *rules,
                                 struct span_memory *memory);

static inline struct folding *folding_new(struct inputs *inputs, const struct span_rules *rules)
{
    return folding_new_with(inputs, rules, NULL);
}

/* Accepts NULL. */
void folding_free(struct folding *folding);

/*
 * The first pass, which must come before any feed. Of the selection it uses the inputs, the
 * windows, the ranges and the watch. It reads only as far around the range as its spans reach. The
 * sink, which may be NULL, gets the spans that never end.
 */
bool folding_pair(struct folding *folding, const struct selection *selection, unsigned threads,
                  struct span_sink *open_spans, struct notices *warnings, struct spur_error *error);

/* Says so if pairs were left out for a loss between their records. */
void folding_warn_of_doubt(const struct folding *folding, struct notices *warnings);

/* Once it has paired. */
static inline bool folding_changes_events(const struct folding *folding)
{
    return folding->index.streams || folding->classes.rules.tells_threads;
}

static inline bool selection_derives_events(const struct selection *selection)
{
    const struct folding *folding = selection->folding;
    return folding && (selection->spares_threads ? folding->index.streams != NULL
                                                 : folding_changes_events(folding));
}

/* One for each feed. Zero it first. */
struct folder {
    bool keeps_records, spares_threads; /* as in a selection */
    struct index_cursor cursor;
    struct decoding decoding;
    struct track_finder *finder; /* made when it is needed */
    VECTOR(struct event) events;
};

#define NO_PART SIZE_MAX

/*
 * Returns whether the part has to be read whole, since its events are known by their places. After
 * NO_PART nothing is folded.
 */
bool folding_begin_part(struct folding *folding, struct folder *folder, size_t stream, size_t part);

/* Takes each batch of the part in turn. False without memory. */
bool folding_apply(struct folding *folding, struct folder *folder, struct batch *batch);

/* Folds one begin without the index, into the span of that name. What it makes is in the arena. */
bool folding_fold_event(struct folding *folding, struct folder *folder, struct event *event,
                        uint32_t name, struct derivation derivation, struct arena *arena);

void folder_free(struct folder *folder);

#endif
