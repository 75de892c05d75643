/* What a public reader is made of. */
#ifndef SPUR_API_READER_H
#define SPUR_API_READER_H

#include "base/stopping.h"
#include "model/decoding.h"
#include "model/tracks.h"
#include "query/prefetch.h"
#include "query/query.h"

/* There is one for each reader, which stands for its present event. */
struct spur_event {
    const struct event *event;
    const struct frame *frame; /* NULL until it is decoded */
};

struct spur_reader {
    struct spur_event current;
    const struct event *const *next;
    const struct event *const *end;
    const struct notice *notice; /* due after those */
    struct frame **frames;       /* by class, made on first use */
    struct arena own_frames;     /* for a class that only the present event has */
    struct decoding decoding;
    struct spur_thread thread; /* of the present event */
    struct prefetch *prefetch;
    struct inputs inputs;
    size_t own_class_count; /* the inputs' class_index_count before any selection */
    struct query query;
    struct time_range range; /* the query's */
    struct selection selection;
    struct spur_reader_options options;
    unsigned threads;
    struct watch watch; /* until it has been opened */
    bool has_checked_names;
    struct arena arena;              /* for what lasts as long as the reader */
    struct spur_error opening_fault; /* the first of each; a code of 0 means none */
    struct spur_error reading_fault;
    struct spur_error decoding_fault;
};

_Static_assert(offsetof(struct spur_reader, current) == 0, "an event leads to its reader");

/* A reader is opened in these two steps, and its query may be changed between them. */
struct spur_reader *reader_new(const struct spur_reader_options *options, struct spur_error *error);
bool reader_select(struct spur_reader *reader, const char *const *paths, size_t path_count,
                   struct spur_error *error);

/* Tells the caller, and keeps the first fault. */
void reader_deliver(const struct spur_reader *reader, const struct notice *notice,
                    struct spur_error *first);

/* The same while it opens. It empties the list. */
void reader_deliver_all(struct spur_reader *reader, struct notices *notices);

/* Warns once of names that nothing has; with no schema, call it after reading. False without
 * memory. */
bool reader_check_names(struct spur_reader *reader);

static inline struct stopping reader_stopping(const struct spur_reader *reader)
{
    return (struct stopping){reader->options.should_stop, .user = reader->options.user};
}

/* For what has no end at which to report damage, but to fail. */
static inline bool reader_fails_at_damage(const struct spur_reader *reader)
{
    return !reader->options.on_notice || reader->query.is_strict;
}

/* Fills the reader's query from its options. */
bool reader_fill_query(struct spur_reader *reader, struct spur_error *error);

/* Its texts are the track's. */
struct spur_thread thread_of_track(const struct track *track, int64_t time_ns);

#endif
