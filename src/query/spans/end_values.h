/* The values that a span keeps of its end, as bytes that may be moved to a file and back. */
#ifndef SPUR_QUERY_SPANS_END_VALUES_H
#define SPUR_QUERY_SPANS_END_VALUES_H

#include <pthread.h>

#include "model/place.h"

/* Holds structures and arrays, which stay in memory. A zeroed one is empty and ready. */
struct end_store {
    pthread_mutex_t mutex;
    struct arena arena;
};

/* Appends their size in 8 bytes, and then the values at those places. False without memory. */
bool end_values_pack(struct end_store *store, const struct place *places, size_t count,
                     const struct spur_value *context, const struct spur_value *frame,
                     struct buffer *out);

static inline uint64_t end_values_size(const char *packed)
{
    uint64_t size_bytes;
    memcpy(&size_bytes, packed, sizeof size_bytes);
    return size_bytes;
}

/* Makes them values again, where they lie. */
const struct spur_value *end_values_unpack(void *packed, size_t count);

#endif
