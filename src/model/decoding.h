/* Space for one decoded event at a time. Zero it first. */
#ifndef SPUR_MODEL_DECODING_H
#define SPUR_MODEL_DECODING_H

#include "model/event.h"

struct decoding {
    struct spur_value *values;
    size_t capacity;
    struct arena arena;
    const char *arena_start; /* to tell cheaply that the arena was not used */
};

/* Makes room for count values, and loses the present ones. False without memory. */
bool decoding_reserve(struct decoding *decoding, size_t count);

/* The same for the frame of a class. */
bool decoding_fit(struct decoding *decoding, const struct event_class *class,
                  struct spur_error *error);

/* Frees the event before. The frame may be the decoding's own values, or any other. */
static ALWAYS_INLINE bool decoding_run(struct decoding *decoding, const struct event *event,
                                       struct spur_value *frame, struct spur_error *error)
{
    if (decoding->arena.next != decoding->arena_start) {
        arena_reset(&decoding->arena);
        decoding->arena_start = decoding->arena.next;
    }
    return event->class->decode(event, frame, &decoding->arena, error);
}

/* The same into the decoding's own values, by way of a class that class_narrow gave. */
static ALWAYS_INLINE bool decoding_run_as(struct decoding *decoding,
                                          const struct event_class *class,
                                          const struct event *event, struct spur_error *error)
{
    if (UNLIKELY(class->frame_size >= decoding->capacity) && !decoding_fit(decoding, class, error))
        return false;
    const struct event narrowed = {
        event->time_ns, event->ticks, class, event->packet, {event->position}};
    return decoding_run(decoding, &narrowed, decoding->values, error);
}

/* As decoding_run, with the packet's context put first, so that all three contexts lie in a row. */
static ALWAYS_INLINE bool decoding_run_joined(struct decoding *decoding, const struct event *event,
                                              struct spur_error *error)
{
    uint32_t count = scope_size(event->class, SCOPE_PACKET_CONTEXT);
    for (uint32_t i = 0; i < count; i++)
        decoding->values[i] = event->packet->context[i];
    return decoding_run(decoding, event, decoding->values + count, error);
}

/* The same, and it makes the room. */
static ALWAYS_INLINE bool decoding_run_whole(struct decoding *decoding, const struct event *event,
                                             struct spur_error *error)
{
    size_t count = scope_size(event->class, SCOPE_PACKET_CONTEXT) + event->class->frame_size;
    if (UNLIKELY(count >= decoding->capacity) && !decoding_reserve(decoding, count + 1))
        return fail_memory(error);
    return decoding_run_joined(decoding, event, error);
}

/* The structure of those three contexts. NULL without memory. */
const struct spur_type *class_join_contexts(const struct event_class *class, struct arena *arena);

void decoding_free(struct decoding *decoding);

#endif
