/* Memory that is handed out in pieces and freed all at once. A zeroed arena is empty and ready. */
#ifndef SPUR_BASE_ARENA_H
#define SPUR_BASE_ARENA_H

#include "base/compiler.h"

/* Text in an arena may be read this far past its end, as word-at-a-time loops do. */
enum {
    READ_SLACK_BYTES = 64
};

/* In place of "", which has no such room. */
extern const char empty_text[READ_SLACK_BYTES];

struct arena {
    char *next;
    size_t free_bytes;
    struct arena_block *blocks; /* newest first */
};

void *arena_take_slow(struct arena *arena, size_t size);

/* Returns uninitialised memory aligned to 8 bytes, or NULL. A size of 0 is not a failure. */
static inline void *arena_take(struct arena *arena, size_t size)
{
    if (UNLIKELY(size >= arena->free_bytes))
        return arena_take_slow(arena, size);
    void *piece = arena->next;
    size = (size + 7) & ~(size_t)7;
    arena->next += size;
    arena->free_bytes -= size;
    return piece;
}

/* These return NULL when memory runs out. */
void *arena_zeroed(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_string(struct arena *arena, const char *text, size_t size); /* adds the NUL */
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

#define ARENA_NEW(arena, type) ((type *)arena_zeroed(arena, 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zeroed(arena, count, sizeof(type)))

/* Of all its blocks. */
size_t arena_size(const struct arena *arena);

/* Forgets every piece, but keeps the newest block for reuse. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

#endif
