/*
 * A run is some events of one class. It is decoded value by value and not event by event, so its
 * loops do not branch on the class.
 */
#ifndef SPUR_MODEL_RUN_H
#define SPUR_MODEL_RUN_H

#include "base/buffer.h"
#include "model/place.h"

enum series_form {
    SERIES_ABSENT,
    SERIES_NUMBERS, /* `words` are integers, or the bits of doubles */
    SERIES_TEXTS,   /* `words` are the sizes of what `pointers` point to */
    SERIES_LISTS,   /* likewise, and the elements are words as in SERIES_NUMBERS */
    SERIES_VALUES,  /* anything: each pointer is to a struct spur_value */
};

/* What the events of a run have at one place. */
struct series {
    enum series_form form;
    const struct spur_type *type; /* unless it has values */
    uint64_t *words;
    const void **pointers;
    uint8_t *nulls; /* a flag for each event, whose word is then 0; or NULL */
};

struct run {
    const struct event_class *class;
    size_t count;
    const struct event **events;
    uint32_t *positions; /* among the events that were sorted */
};

/* One for each thread. Zero it first. */
struct runs {
    VECTOR(struct run) list; /* in the order of their first events */
    struct arena arena;      /* for their series too */
    uint32_t *by_class;      /* 1 more than the position in the list */
    size_t class_index_count;
};

/* Both forget the earlier runs and keep each class's order. False without memory. */
bool runs_sort(struct runs *runs, const struct event *const *events, size_t count);

/* It passes over notices. */
bool runs_sort_batch(struct runs *runs, const struct event *events, size_t count);

void runs_free(struct runs *runs);

/*
 * Fills in a series for each place, by way of what class_narrow() gave for them. It fails if any
 * event does, and also if several events have too many values to hold at once. Runs of one event
 * then tell which.
 */
bool run_decode(const struct run *run, const struct event_class *decoder,
                const struct place *places, size_t place_count, struct series *series,
                struct arena *arena, struct spur_error *error);

/* Gives it room for that many events, with no nulls. False without memory. */
bool series_start(struct series *series, enum series_form form, const struct spur_type *type,
                  size_t count, struct arena *arena);

/* One event's value. A list's elements come from the arena, and without memory it is NULL. */
const struct spur_value *series_value(const struct series *series, size_t at,
                                      struct spur_value *room, struct arena *arena);

#endif
