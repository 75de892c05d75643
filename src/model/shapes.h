/*
 * Classes for formats that have no schema. Each event spells out its name and its members' names.
 * The first few thousand different shapes become classes of the trace, so that what is compiled for
 * them is reused. Any further event carries a class of its own, in its batch.
 */
#ifndef SPUR_MODEL_SHAPES_H
#define SPUR_MODEL_SHAPES_H

#include <pthread.h>

#include "base/table.h"
#include "model/source.h"

/* Which of the values after the payload an event has, in this order. */
enum shape_extra {
    WITH_DURATION = 1,
    WITH_MESSAGE = 2,
    WITH_ANNEX = 4,
    /* These add no value, but make it a record of a span. */
    AS_BEGIN = 8,
    AS_END = 16,
};

/* One for each scanner. Zero it first, and free its buffer at the end. */
struct shape {
    struct buffer key;
    uint32_t counts[2]; /* of the context and the fields */
};

/* Names are UTF-8, and a zero byte in one becomes U+FFFD. */
void shape_start(struct shape *shape, const char *name, size_t size, int level, unsigned extras);

/* All of the context comes before the fields. The type must outlast the trace; &any_type does. */
void shape_add_context(struct shape *shape, const char *name, size_t size,
                       const struct spur_type *type);
void shape_add_field(struct shape *shape, const char *name, size_t size,
                     const struct spur_type *type);

struct shapes {
    pthread_mutex_t mutex;
    struct trace *trace;
    struct table known;
    struct arena arena;
    size_t kept_bytes;
    /* What its classes get. It copies event.values; a format may replace it, to put off work. */
    bool (*decode)(const struct event *event, struct spur_value *frame, struct arena *arena,
                   struct spur_error *error);
};

/* Takes charge of the trace's classes. False without memory; free it all the same. */
bool shapes_init(struct shapes *shapes, struct trace *trace);
void shapes_free(struct shapes *shapes);

/*
 * Returns the class, or NULL without memory. Any thread may call it. Events of the class have their
 * values ready, at event.values: the context, the fields, then the extras.
 */
const struct event_class *shapes_find(struct shapes *shapes, const struct shape *shape,
                                      struct arena *batch_arena);

#endif
