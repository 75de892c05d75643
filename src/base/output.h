/*
 * Writing text through a bare pointer into a buffer, so that the pointer stays in a register.
 * Writers take the pointer and return its new place, or NULL when memory ran out.
 */
#ifndef SPUR_BASE_OUTPUT_H
#define SPUR_BASE_OUTPUT_H

#include "base/arena.h"
#include "base/buffer.h"

/* Copies move this much at a time, and so may write past their end. */
enum {
    COPY_BYTES = 32
};

char *output_grow(struct buffer *buffer, const char *at, size_t more);

static inline char *output_start(struct buffer *buffer)
{
    return buffer_reserve(buffer, 1) ? buffer->data + buffer->size : NULL;
}

/* Makes room for more bytes at `at`, and for a copy to overshoot them. */
static ALWAYS_INLINE char *output_room(struct buffer *buffer, char *at, size_t more)
{
    more += COPY_BYTES;
    return LIKELY((size_t)(buffer->data + buffer->capacity - at) >= more)
               ? at
               : output_grow(buffer, at, more);
}

static inline bool output_finish(struct buffer *buffer, const char *at)
{
    if (at)
        buffer->size = (size_t)(at - buffer->data);
    return at != NULL;
}

/* Text that is followed by COPY_BYTES of readable memory, as all in an arena is. */
struct literal {
    const char *text;
    size_t size;
};

static ALWAYS_INLINE char *put_literal(char *out, struct literal literal)
{
    memcpy(out, literal.text, COPY_BYTES);
    for (size_t done = COPY_BYTES; UNLIKELY(done < literal.size); done += COPY_BYTES)
        memcpy(out + done, literal.text + done, COPY_BYTES);
    return out + literal.size;
}

#define PUT(out, constant) \
    ((char *)memcpy(out, constant, sizeof(constant) - 1) + sizeof(constant) - 1)

/* Moves what a buffer holds into the arena, and empties it. The text is NULL without memory. */
struct literal literal_take(struct buffer *buffer, struct arena *arena);

#endif
