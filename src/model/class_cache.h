/* Something that is compiled for each event class on first use, and shared by all threads. */
#ifndef SPUR_MODEL_CLASS_CACHE_H
#define SPUR_MODEL_CLASS_CACHE_H

#include <pthread.h>
#include <stdatomic.h>

#include "model/event.h"

/* Returns NULL without memory. It runs on one thread at a time. */
typedef const void *class_compiler(void *context, const struct event_class *class,
                                   struct arena *arena);

struct class_cache {
    const void *_Atomic *entries;
    class_compiler *compile;
    void *context;
    pthread_mutex_t mutex;
    struct arena arena;
};

/* False without memory; free it all the same. */
bool class_cache_init(struct class_cache *cache, size_t class_index_count, class_compiler *compile,
                      void *context);
void class_cache_free(struct class_cache *cache);

const void *class_cache_fill(struct class_cache *cache, const struct event_class *class,
                             struct arena *own_arena);

/* What is compiled for a class that only one event has goes into own_arena. NULL without memory. */
static inline const void *class_cache_get(struct class_cache *cache,
                                          const struct event_class *class, struct arena *own_arena)
{
    /* Pairs with the release in class_cache_fill. */
    const void *entry = atomic_load_explicit(&cache->entries[class->index], memory_order_acquire);
    return LIKELY(entry) ? entry : class_cache_fill(cache, class, own_arena);
}

#endif
