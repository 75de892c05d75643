#include "query/prefetch.h"

#include "base/threads.h"

enum {
    RING_SLICES = 32,
    /* A short read, such as one after a seek, is over before a thread would pay off. */
    SLICES_BEFORE_THREAD = 16,
};

struct prefetch {
    struct merge *merge;
    unsigned wanted_threads; /* beside the caller's */
    unsigned thread_count;
    pthread_t threads[MOST_THREADS]; /* the first merges, and the rest read for it */

    pthread_mutex_t mutex;
    pthread_cond_t changed;  /* only one side waits at a time */
    pthread_cond_t advanced; /* the merge has, and so may have room for more batches */
    uint64_t filled;         /* slices, all counted from the start */
    uint64_t taken;          /* the last one taken is still in use */
    enum scan_status status;
    bool is_closing;
    struct merged ring[RING_SLICES];
};

static void *fill_ring(void *argument)
{
    struct prefetch *prefetch = argument;
    lock_eagerly(&prefetch->mutex);
    while (prefetch->status == SCAN_BATCH && !prefetch->is_closing) {
        if (prefetch->filled - prefetch->taken == RING_SLICES - 1) {
            pthread_cond_wait(&prefetch->changed, &prefetch->mutex);
            continue;
        }
        struct merged *slot = &prefetch->ring[prefetch->filled % RING_SLICES];
        pthread_mutex_unlock(&prefetch->mutex);
        enum scan_status status = merge_next(prefetch->merge, slot);
        lock_eagerly(&prefetch->mutex);
        prefetch->status = status;
        prefetch->filled += status == SCAN_BATCH;
        pthread_cond_signal(&prefetch->changed);
        pthread_cond_signal(&prefetch->advanced);
    }
    pthread_mutex_unlock(&prefetch->mutex);
    return NULL;
}

static void *read_ahead(void *argument)
{
    struct prefetch *prefetch = argument;
    lock_eagerly(&prefetch->mutex);
    while (prefetch->status == SCAN_BATCH && !prefetch->is_closing) {
        pthread_mutex_unlock(&prefetch->mutex);
        bool helped = merge_read_ahead(prefetch->merge);
        lock_eagerly(&prefetch->mutex);
        if (!helped && !prefetch->is_closing)
            pthread_cond_wait(&prefetch->advanced, &prefetch->mutex);
    }
    pthread_mutex_unlock(&prefetch->mutex);
    return NULL;
}

static void start_threads(struct prefetch *prefetch)
{
    unsigned *count = &prefetch->thread_count;
    while (*count < prefetch->wanted_threads &&
           thread_start(&prefetch->threads[*count], *count ? read_ahead : fill_ring, prefetch))
        ++*count;
    prefetch->wanted_threads = 0;
}

struct prefetch *prefetch_open(const struct selection *selection, unsigned threads)
{
    struct prefetch *prefetch = calloc(1, sizeof *prefetch);
    if (!prefetch)
        return NULL;
    prefetch->wanted_threads = MIN(MAX(threads, 1u), (unsigned)MOST_THREADS) - 1;
    pthread_mutex_init(&prefetch->mutex, NULL);
    pthread_cond_init(&prefetch->changed, NULL);
    pthread_cond_init(&prefetch->advanced, NULL);
    prefetch->merge = merge_open(selection, threads);
    if (!prefetch->merge) {
        prefetch_close(prefetch);
        return NULL;
    }
    return prefetch;
}

/* Returns whether one more slice was taken. */
static bool await_slice(struct prefetch *prefetch)
{
    lock_eagerly(&prefetch->mutex);
    while (prefetch->filled == prefetch->taken && prefetch->status == SCAN_BATCH) {
        pthread_mutex_unlock(&prefetch->mutex);
        bool helped = merge_read_ahead(prefetch->merge);
        lock_eagerly(&prefetch->mutex);
        if (!helped && prefetch->filled == prefetch->taken && prefetch->status == SCAN_BATCH)
            pthread_cond_wait(&prefetch->changed, &prefetch->mutex);
    }
    bool has_slice = prefetch->filled > prefetch->taken;
    prefetch->taken += has_slice;
    /* Waking the other thread costs this one a system call, so let work pile up for it first. */
    if (prefetch->filled - prefetch->taken <= RING_SLICES / 2)
        pthread_cond_signal(&prefetch->changed);
    pthread_mutex_unlock(&prefetch->mutex);
    return has_slice;
}

enum scan_status prefetch_next(struct prefetch *prefetch, const struct slice **slice)
{
    uint64_t number = prefetch->taken;
    if (number > 0)
        merge_release(prefetch->merge, &prefetch->ring[(number - 1) % RING_SLICES]);
    if (number == SLICES_BEFORE_THREAD)
        start_threads(prefetch);
    struct merged *slot = &prefetch->ring[number % RING_SLICES];
    *slice = &slot->slice;
    if (prefetch->thread_count)
        return await_slice(prefetch) ? SCAN_BATCH : prefetch->status;
    if (prefetch->status == SCAN_BATCH)
        prefetch->status = merge_next(prefetch->merge, slot);
    prefetch->filled = prefetch->taken += prefetch->status == SCAN_BATCH;
    return prefetch->status;
}

uint64_t prefetch_count_read(struct prefetch *prefetch)
{
    return merge_count_read(prefetch->merge);
}

void prefetch_close(struct prefetch *prefetch)
{
    if (!prefetch)
        return;
    if (prefetch->thread_count) {
        pthread_mutex_lock(&prefetch->mutex);
        prefetch->is_closing = true;
        pthread_cond_signal(&prefetch->changed);
        pthread_cond_broadcast(&prefetch->advanced);
        pthread_mutex_unlock(&prefetch->mutex);
    }
    for (unsigned i = 0; i < prefetch->thread_count; i++)
        pthread_join(prefetch->threads[i], NULL);
    for (size_t i = 0; i < RING_SLICES; i++)
        merge_release(prefetch->merge, &prefetch->ring[i]);
    merge_close(prefetch->merge);
    pthread_mutex_destroy(&prefetch->mutex);
    pthread_cond_destroy(&prefetch->changed);
    pthread_cond_destroy(&prefetch->advanced);
    free(prefetch);
}
