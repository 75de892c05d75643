/* Bytes and arrays that grow. Zeroed ones are empty and ready. */
#ifndef SPUR_BASE_BUFFER_H
#define SPUR_BASE_BUFFER_H

#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

/* Running out of memory sets failed, which stays set, so that a run of appends needs one check. */
struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Makes room for more bytes after the present ones. */
bool buffer_reserve(struct buffer *buffer, size_t more);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_free(struct buffer *buffer);

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size && (LIKELY(size <= buffer->capacity - buffer->size) || buffer_reserve(buffer, size))) {
        memcpy(buffer->data + buffer->size, data, size);
        buffer->size += size;
    }
}

static inline void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

bool vector_grow(void *items_pointer, size_t *capacity, size_t item_bytes);

/* Appends an item. False when memory runs out. The vector is evaluated more than once. */
#define VECTOR_PUSH(vector, ...)                                                   \
    (((vector)->count < (vector)->capacity ||                                      \
      vector_grow(&(vector)->items, &(vector)->capacity, sizeof *(vector)->items)) \
         ? ((vector)->items[(vector)->count++] = (__VA_ARGS__), true)              \
         : false)

#define VECTOR_FREE(vector) \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* qsort, which may not be given the NULL of an empty vector. */
#define VECTOR_SORT(vector, compare)                                                             \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare) \
                     : (void)0)

#endif
