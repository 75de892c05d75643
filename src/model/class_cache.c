#include "model/class_cache.h"

bool class_cache_init(struct class_cache *cache, size_t class_index_count, class_compiler *compile,
                      void *context)
{
    *cache = (struct class_cache){
        .compile = compile, .context = context, .mutex = PTHREAD_MUTEX_INITIALIZER};
    cache->entries = calloc(class_index_count, sizeof *cache->entries);
    return cache->entries != NULL;
}

void class_cache_free(struct class_cache *cache)
{
    free((void *)cache->entries);
    arena_free(&cache->arena);
}

const void *class_cache_fill(struct class_cache *cache, const struct event_class *class,
                             struct arena *own_arena)
{
    bool is_own = class->index == OWN_CLASS_INDEX;
    pthread_mutex_lock(&cache->mutex);
    const void *entry = atomic_load_explicit(&cache->entries[class->index], memory_order_relaxed);
    if (!entry)
        entry = cache->compile(cache->context, class, is_own ? own_arena : &cache->arena);
    if (!is_own)
        atomic_store_explicit(&cache->entries[class->index], entry, memory_order_release);
    pthread_mutex_unlock(&cache->mutex);
    return entry;
}
