#include "base/output.h"

_Static_assert((int)COPY_BYTES <= (int)READ_SLACK_BYTES, "literals are read past their end");

COLD char *output_grow(struct buffer *buffer, const char *at, size_t more)
{
    buffer->size = (size_t)(at - buffer->data);
    return buffer_reserve(buffer, more) ? buffer->data + buffer->size : NULL;
}

struct literal literal_take(struct buffer *buffer, struct arena *arena)
{
    struct literal literal = {NULL, buffer->size};
    if (!buffer->failed)
        literal.text = arena_copy(arena, buffer->data, buffer->size);
    buffer->size = 0;
    return literal;
}
