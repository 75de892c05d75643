#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

bool buffer_reserve(struct buffer *buffer, size_t more)
{
    if (buffer->data && more <= buffer->capacity - buffer->size)
        return true;
    size_t capacity = MAX(buffer->capacity * 2, buffer->size + more + 64);
    char *data = more > SIZE_MAX / 4 ? NULL : realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size < 0 || !buffer_reserve(buffer, (size_t)size + 1))
        return;
    va_start(arguments, format);
    vsnprintf(buffer->data + buffer->size, (size_t)size + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)size;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

bool vector_grow(void *items_pointer, size_t *capacity, size_t item_bytes)
{
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    size_t larger = *capacity ? *capacity * 2 : 8;
    items = reallocarray(items, larger, item_bytes);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = larger;
    return true;
}
