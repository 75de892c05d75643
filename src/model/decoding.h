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

/* Decodes into values from `first` on, for which there must be room. Frees the event before. */
static ALWAYS_INLINE bool decoding_run(struct decoding *decoding, const struct event *event,
                                       size_t first, struct spur_error *error)
{
    if (decoding->arena.next != decoding->arena_start) {
        arena_reset(&decoding->arena);
        decoding->arena_start = decoding->arena.next;
    }
    return event->class->decode(event, decoding->values + first, &decoding->arena, error);
}

/* The same, with the packet's context put first, so that all three contexts lie in a row. */
static ALWAYS_INLINE bool decoding_run_joined(struct decoding *decoding, const struct event *event,
                                              struct spur_error *error)
{
    uint32_t count = scope_size(event->class, SCOPE_PACKET_CONTEXT);
    for (uint32_t i = 0; i < count; i++)
        decoding->values[i] = event->packet->context[i];
    return decoding_run(decoding, event, count, error);
}

/* Makes the structure of those three contexts, and room to decode the class so. False without
 * memory. */
bool decoding_prepare_joined(struct decoding *decoding, const struct event_class *class,
                             struct arena *arena, struct spur_type *context);

void decoding_free(struct decoding *decoding);

#endif
