#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char empty_text[READ_SLACK_BYTES];

enum {
    FIRST_BLOCK_BYTES = 1024,
    LARGEST_BLOCK_BYTES = 1 << 20,
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    char data[];
};

static void use_block(struct arena *arena, struct arena_block *block)
{
    arena->blocks = block;
    arena->next = block->data;
    arena->free_bytes = block->size;
}

void *arena_take_slow(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size_t usual = arena->blocks ? MIN(arena->blocks->size * 2, (size_t)LARGEST_BLOCK_BYTES)
                                 : FIRST_BLOCK_BYTES;
    size_t block_bytes = MAX(usual, (size + 8) & ~(size_t)7);
    struct arena_block *block = malloc(sizeof *block + block_bytes + READ_SLACK_BYTES);
    if (!block)
        return NULL;
    block->older = arena->blocks;
    block->size = block_bytes;
    use_block(arena, block);
    return arena_take(arena, size);
}

size_t arena_size(const struct arena *arena)
{
    size_t size = 0;
    for (const struct arena_block *block = arena->blocks; block; block = block->older)
        size += block->size;
    return size;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        return NULL;
    void *piece = arena_take(arena, total);
    return piece ? memset(piece, 0, total) : NULL;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *piece = arena_take(arena, size);
    return piece && size ? memcpy(piece, data, size) : piece;
}

char *arena_string(struct arena *arena, const char *text, size_t size)
{
    char *copy = arena_take(arena, size + 1);
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = size < 0 ? NULL : arena_take(arena, (size_t)size + 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)size + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

static void free_blocks(struct arena_block *block)
{
    while (block) {
        struct arena_block *older = block->older;
        free(block);
        block = older;
    }
}

void arena_reset(struct arena *arena)
{
    struct arena_block *newest = arena->blocks;
    if (!newest)
        return;
    if (UNLIKELY(newest->size > LARGEST_BLOCK_BYTES)) {
        arena_free(arena);
        return;
    }
    free_blocks(newest->older);
    newest->older = NULL;
    use_block(arena, newest);
}

void arena_free(struct arena *arena)
{
    free_blocks(arena->blocks);
    *arena = (struct arena){0};
}
